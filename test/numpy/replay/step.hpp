#pragma once

#include <any>
#include <complex>
#include <cstdint>
#include <kiln/kiln.hpp>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// One line of a program, such as `v7 = sum v3 [0,2] 1`, and the way from its words to typed
// tensors.

namespace replay {

namespace kl = kiln;

// clang-format off
#define REPLAY_TYPES(X)                                                                         \
  X(bool, boolean, bools)                                                                       \
  X(std::int8_t, i8, integers) X(std::int16_t, i16, integers)                                   \
  X(std::int32_t, i32, integers) X(std::int64_t, i64, integers)                                 \
  X(std::uint8_t, u8, integers) X(std::uint16_t, u16, integers)                                 \
  X(std::uint32_t, u32, integers) X(std::uint64_t, u64, integers)                               \
  X(kl::float16, f16, floats) X(kl::bfloat16, bf16, floats)                                     \
  X(float, f32, floats) X(double, f64, floats)                                                  \
  X(std::complex<float>, c64, complexes) X(std::complex<double>, c128, complexes)
// clang-format on

enum class Type : std::uint8_t {
#define REPLAY_ENUMERATOR(T, name, kind) name,
  REPLAY_TYPES(REPLAY_ENUMERATOR)
#undef REPLAY_ENUMERATOR
};

std::string_view name_of(Type type);
Type type_named(std::string_view name);

/// Sets of element types. Operands of two kinds are promoted to the greater.
using Kinds = unsigned;
inline constexpr Kinds bools = 1, integers = 2, floats = 4, complexes = 8;
inline constexpr Kinds bits = bools | integers, reals = integers | floats, ordered = bits | floats,
                       numbers = reals | complexes, any = bools | numbers;

template <class T>
inline constexpr Kinds kind_of = 0;
#define REPLAY_KIND(T, name, kind) \
  template <>                      \
  inline constexpr Kinds kind_of<T> = kind;
REPLAY_TYPES(REPLAY_KIND)
#undef REPLAY_KIND

/// A tensor of any element type.
struct Value {
  Value() = default;
#define REPLAY_CONSTRUCTOR(T, name, kind) explicit Value(kl::Tensor<T> x);
  REPLAY_TYPES(REPLAY_CONSTRUCTOR)
#undef REPLAY_CONSTRUCTOR

  template <class T>
  kl::Tensor<T>& as() {
    return std::any_cast<kl::Tensor<T>&>(tensor);
  }

  Type type = Type::boolean;
  kl::Shape shape;
  std::any tensor;
};

template <kl::TensorLike X>
Value result(X&& x) {
  return Value(kl::Tensor<kl::value_t<X>>(std::forward<X>(x)));
}

using Variables = std::map<std::string, Value, std::less<>>;

/// The arguments of a call, which are counted from 0.
class Step {
 public:
  Step(std::vector<std::string> words, Variables& variables);

  [[nodiscard]] std::size_t size() const { return words_.size(); }
  [[nodiscard]] const std::string& word(std::size_t i) const;
  [[nodiscard]] bool is_tensor(std::size_t i) const { return word(i).starts_with('v'); }

  /// `v3`
  [[nodiscard]] Value& value(std::size_t i) const;
  /// One that has the type of `x`.
  template <class T>
  [[nodiscard]] const kl::Tensor<T>& like(const kl::Tensor<T>& /*x*/, std::size_t i) const {
    return value(i).as<T>();
  }
  /// All from number `i` on.
  template <class T>
  [[nodiscard]] std::vector<kl::Tensor<T>> all_like(const kl::Tensor<T>& x, std::size_t i) const {
    std::vector<kl::Tensor<T>> tensors;
    while (i < size()) tensors.push_back(like(x, i++));
    return tensors;
  }
  [[nodiscard]] const kl::Tensor<std::int64_t>& indices(std::size_t i) const;
  [[nodiscard]] const kl::Tensor<bool>& mask(std::size_t i) const;

  [[nodiscard]] std::int64_t integer(std::size_t i) const;
  [[nodiscard]] bool flag(std::size_t i) const { return integer(i) != 0; }
  /// `[2,-1]`
  [[nodiscard]] std::vector<std::int64_t> list(std::size_t i) const;
  /// `[1,2,0,3]`, as the pairs (1, 2) and (0, 3).
  [[nodiscard]] std::vector<std::pair<std::int64_t, std::int64_t>> pairs(std::size_t i) const;
  /// `1::-2`
  [[nodiscard]] kl::Slice slice(std::size_t i) const;
  /// `f32`, or the type of a scalar such as `f32=0.5` or `c128=1,-2`.
  [[nodiscard]] Type type(std::size_t i) const;
  [[nodiscard]] std::complex<double> scalar(std::size_t i) const;

 private:
  std::vector<std::string> words_;
  Variables* variables_;
};

[[noreturn]] void refuse(Type type);

/// `f.template operator()<T>()` for the type, which must be of those kinds.
template <Kinds kinds, class F>
Value with_type(Type type, const F& f) {
  switch (type) {
#define REPLAY_CASE(T, name, kind)                                          \
  case Type::name:                                                          \
    if constexpr ((kinds & (kind)) != 0) return f.template operator()<T>(); \
    break;
    REPLAY_TYPES(REPLAY_CASE)  // NOLINT(bugprone-branch-clone)
#undef REPLAY_CASE
  }
  refuse(type);
}

/// A row of a table: a function's name in programs, and its call.
struct Row {
  std::string_view name;
  Value (*call)(const Step& s);
};

/// A row whose first argument is `x`, a tensor of `T`, which is of those kinds.
#define ROW(name, kinds, ...)                                   \
  Row {                                                         \
    #name, [](const Step& s) {                                  \
      return with_type<kinds>(s.value(0).type, [&]<class T>() { \
        const kl::Tensor<T>& x = s.value(0).as<T>();            \
        return result(__VA_ARGS__);                             \
      });                                                       \
    }                                                           \
  }

// The table is cut into files that compile side by side.
std::vector<Row> unary_rows();
std::vector<Row> binary_rows();
std::vector<Row> promoting_rows();
std::vector<Row> subscript_rows();
std::vector<Row> function_rows();
std::vector<Row> everyday_rows();
std::vector<Row> spectral_rows();

}  // namespace replay
