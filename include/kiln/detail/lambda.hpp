#pragma once

#include <cstddef>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "kiln/detail/structure.hpp"
#include "kiln/detail/wrap.hpp"
#include "kiln/expression.hpp"

// The bridge between a user's generic lambda and the untyped tracer.

namespace kiln::detail {

/// A reference to a function from traced parameters to its results.
class Lambda {
 public:
  template <class F>
  Lambda(const F& function)
      : function_(&function), call_([](const void* f, std::span<const Handle> parameters) {
          return (*static_cast<const F*>(f))(parameters);
        }) {}

  std::vector<Handle> operator()(std::span<const Handle> parameters) const {
    return call_(function_, parameters);
  }

 private:
  const void* function_;
  std::vector<Handle> (*call_)(const void*, std::span<const Handle>);
};

/// A tuple as it is, and anything else as a tuple of one.
template <class X>
[[nodiscard]] decltype(auto) as_tuple(X&& x) {
  if constexpr (TupleLike<X>) {
    return std::forward<X>(x);
  } else {
    return std::forward_as_tuple(std::forward<X>(x));
  }
}

/// What a user's operator works on: tensors of the types `Ts`, as a tuple or else one alone.
template <bool is_tuple, class... Ts>
struct Operated {
  static constexpr std::size_t arity = sizeof...(Ts);

  [[nodiscard]] static auto wrap(std::span<const Handle> values) {
    if constexpr (is_tuple) {
      return wrap_all<Ts...>(values);
    } else {
      return detail::wrap<Ts...>(values[0]);
    }
  }

  /// The values in `x`, which has the same structure. C++ scalars take the types `Ts`.
  template <class X>
  [[nodiscard]] static std::vector<Handle> unwrap(const char* operation, X&& x) {
    const auto convert_all = [&]<class... Xs>(Xs&&... xs) -> std::vector<Handle> {
      if constexpr (sizeof...(Xs) != arity) {
        static_assert(sizeof...(Xs) == arity, "expected one value for each tensor of the tuple");
        return {};
      } else {
        static_assert(((promote({{dtype_of<Ts>}, operand_type<Xs>}) == dtype_of<Ts>) && ...),
                      "a lambda's results and an identity keep the tensors' types: use kl::astype");
        return {ops::convert(operation, term_of(std::forward<Xs>(xs)), dtype_of<Ts>)...};
      }
    };
    return std::apply(convert_all, as_tuple(std::forward<X>(x)));
  }

  /// `op(left, right)` on a list of parameters.
  template <class Op>
  [[nodiscard]] static auto combiner(const char* operation, Op& op) {
    return [operation, &op](std::span<const Handle> parameters) {
      auto left = wrap(parameters.first(arity));
      auto right = wrap(parameters.last(arity));
      return unwrap(operation, op(left, right));
    };
  }
};

template <class X>
struct operated_of {
  using type = Operated<false, element_t<dtype_in<X>>>;
};
template <template <class...> class Tuple, class... Xs>
  requires TupleLike<Tuple<Xs...>>
struct operated_of<Tuple<Xs...>> {
  static_assert(sizeof...(Xs) > 0, "the tuple needs at least one tensor");
  using type = Operated<true, element_t<dtype_in<Xs>>...>;
};

template <class X>
using operated_t = typename operated_of<std::remove_cvref_t<X>>::type;

/// A tensor, an expression, or a tuple of them.
template <class X>
concept Tensors = TensorLike<X> || TupleLike<X>;

}  // namespace kiln::detail
