#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <type_traits>
#include <utility>

#include "kiln/detail/term.hpp"
#include "kiln/tensor.hpp"

namespace kiln::detail {

template <class Result, Function function, class... Operands>
class Expression;

/// A tensor, an expression or a C++ scalar.
template <class X>
concept Operand = TensorLike<X> || Scalar<X>;

/// Operands of which at least one is not a C++ scalar.
template <class... Xs>
concept Operands = (TensorLike<Xs> || ...) && (Operand<Xs> && ...);

template <class X>
inline constexpr OperandType operand_type{find_dtype<std::remove_cvref_t<X>>(), true};
template <TensorLike X>
inline constexpr OperandType operand_type<X>{dtype_of<value_t<X>>};

/// The element type of a tensor, an expression or a scalar.
template <class X>
inline constexpr DType dtype_in = operand_type<X>.dtype;

/// The number of operations in an unnamed expression, and 0 for anything else.
template <class X>
inline constexpr int operation_count = 0;
template <class Result, Function function, class... Xs>
inline constexpr int operation_count<Expression<Result, function, Xs...>> =
    (1 + ... + operation_count<Xs>);

/// Whether `X` is an unnamed product that a `function` giving `T` may contract into an FMA.
template <Function function, class T, class X>
inline constexpr bool is_contractible = false;
template <Function function, class T, class A, class B>
inline constexpr bool
    is_contractible<function, T, Expression<Tensor<T>, Function::multiply, A, B>> =
        (function == Function::add || function == Function::subtract) && is_float(dtype_of<T>);

/// A larger temporary is recorded at once. Statements then share a few small types, and each
/// distinct type costs time to build.
inline constexpr int max_nested_operations = 1;

/// Whether an operand is held as it is. Any other is held as a `Term`.
template <Function function, class T, class X>
inline constexpr bool nests =
    is_contractible<function, T, X> ||
    (operation_count<X> > 0 && operation_count<X> <= max_nested_operations);

template <Operand X>
[[nodiscard]] Term term_of(X&& x) {
  if constexpr (TensorLike<X>) {
    return Term(handle_of(static_cast<X&&>(x)));
  } else {
    return Term(Number(x));
  }
}

/// Whether `X` is an unnamed selection.
template <class X>
inline constexpr bool is_selection = false;
template <class T, bool writes>
inline constexpr bool is_selection<Selection<T, writes>> = true;

template <bool nested, class X>
[[nodiscard]] decltype(auto) hold(X&& x) {
  if constexpr (nested) {
    return static_cast<X&&>(x);
  } else if constexpr (operation_count<X> > 0 || is_selection<X>) {
    return Term(or_empty(Access::maybe_masked(x), dtype_in<X>));
  } else {
    return term_of(static_cast<X&&>(x));
  }
}

/// The expression `function(xs...)`, with the types given.
template <Function function, DType operands, DType result, class... Xs>
[[nodiscard]] auto make_expression(Xs&&... xs) {
  using T = element_t<result>;
  using Result =
      Expression<Tensor<T>, function, std::conditional_t<nests<function, T, Xs>, Xs, Term>...>;
  return Result(Signature{operands, result},
                hold<nests<function, T, Xs>>(static_cast<Xs&&>(xs))...);
}

/// The expression `function(xs...)`, with the types that the function's rule gives.
template <Function function, class... Xs>
[[nodiscard]] auto elementwise(Xs&&... xs) {
  constexpr Signature types = signature(function, {operand_type<Xs>...});
  constexpr DType operands = accepted<rule_of(function).takes, types.operands>();
  return make_expression<function, operands, types.result>(static_cast<Xs&&>(xs)...);
}

/// What operators and element-wise functions return: an immutable value with a tensor's read-only
/// members, which converts to `Tensor<T>`. It owns its operands. Only temporaries nest: once it is
/// named and used, or copied, it stands for one node of the graph, which all its uses share.
/// Its first parameter is the whole `Tensor<T>` so that lookup finds the operators in `kiln`.
template <class T, Function function, class... Operands>
class Expression<Tensor<T>, function, Operands...>
    : public Readable<Expression<Tensor<T>, function, Operands...>, T> {
 public:
  Expression(Signature types, Operands&&... operands)
      : operands_(static_cast<Operands&&>(operands)...),
        application_(boost::hana::unpack(operands_, [types](auto&... held) {
          return Application({function, types}, outline(held)...);
        })) {
    if constexpr ((is_contractible<function, T, Operands> || ...)) application_.note_contraction();
  }
  Expression(const Expression& other) : application_(other.peek()) {}
  Expression(Expression&&) noexcept = default;
  ~Expression() = default;

  void operator=(const Expression&) = delete;  // immutable: declare `kl::Tensor r`, not `auto r`
  template <class X>
  void operator=(X&&) = delete;  // expressions are immutable: declare `kl::Tensor r`, not `auto r`

  /// The operands of a copy are empty.
  Expression() : application_(Handle()) {}

  /// An operand's shape, for which an unnamed expression is not recorded.
  template <class X>
  static Application::Outline outline(X& operand) {
    if constexpr (std::is_same_v<X, Term>) {
      return {&operand, nullptr};
    } else {
      return operand.application_.outline(dtype_of<value_t<X>>);
    }
  }

 private:
  friend Access;
  template <class, Function, class...>
  friend class Expression;

  template <class X>
  static Term& fold(X& operand) {
    if constexpr (std::is_same_v<X, Term>) {
      return operand;
    } else {
      operand.record();
      return operand.application_.result();
    }
  }

  /// Records the sum as an FMA, if operand number `side` is a product that nobody has seen.
  template <int side, class Product, class Other>
  bool contract(Product& product, Other& other) const {
    if constexpr (is_contractible<function, T, Product>) {
      if (application_.contracts() && !product.application_.is_recorded()) {
        boost::hana::unpack(product.operands_, [&](auto& a, auto& b) {
          application_.record_fma(side, product.application_, fold(a), fold(b), fold(other));
        });
        return true;
      }
    }
    return false;
  }

  /// Folds the operands, and then this, into nodes of the graph.
  void record() const {
    if (application_.is_recorded()) return;
    boost::hana::unpack(operands_, [this](auto& first, auto&... rest) {
      if constexpr ((is_contractible<function, T, Operands> || ...)) {
        if (contract<0>(first, rest...) || contract<1>(rest..., first)) return;
      }
      application_.record({&fold(first), &fold(rest)...});
    });
  }

  [[nodiscard]] const Handle& peek() const {
    return application_.publish(
        [](const void* self) { static_cast<const Expression*>(self)->record(); }, this);
  }
  [[nodiscard]] Handle&& maybe_masked() {
    record();
    return std::move(application_.result().value);
  }
  [[nodiscard]] Handle&& take() {
    record();
    if (application_.is_masked()) application_.compact();
    return std::move(application_.result().value);
  }

  mutable boost::hana::basic_tuple<Operands...> operands_;
  mutable Application application_;
};

}  // namespace kiln::detail
