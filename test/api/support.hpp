#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <limits>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "kiln/kiln.hpp"
#include "support/devices.hpp"

namespace kl = kiln;

namespace kiln::test {

using Floats = Tensor<float>;
using Doubles = Tensor<double>;

inline constexpr float nan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float inf = std::numeric_limits<float>::infinity();

template <class X, class T>
inline constexpr bool holds = std::is_same_v<value_t<X>, T>;

/// A printed tensor on one line, without padding.
inline std::string squeezed(const std::string& printed) {
  std::istringstream words(printed);
  std::string line;
  for (std::string word; words >> word; line += word) {
    if (!line.empty() && line.back() != '[' && word.front() != ']') line += ' ';
  }
  return line;
}

template <TensorLike X>
std::string printed(const X& x) {
  std::ostringstream out;
  out << x;
  return out.str();
}

/// The values and their nesting, as in `[[1 2] [3 4]]`.
template <TensorLike X>
std::string text(const X& x) {
  return squeezed(printed(x));
}

/// 0, 1, 2, ... as a stored tensor.
template <class T = int>
Tensor<T> counting(const Shape& shape) {
  std::vector<T> values(static_cast<std::size_t>(zeros<T>(shape).size()));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<T>(i);
  return tensor(values, shape);
}

/// The kernels that evaluating these tensors together launches.
template <class... Xs>
auto kernels_for(const Xs&... xs) {
  const auto before = stats().kernels_launched;
  eval(xs...);
  return stats().kernels_launched - before;
}

}  // namespace kiln::test

/// Evaluates the tensors together, and expects that many launches unless fusion is off.
#define EXPECT_FUSED_KERNELS(expected, ...)         \
  EXPECT_THAT(kiln::test::kernels_for(__VA_ARGS__), \
              testing::Conditional(fused(), testing::Eq(expected), testing::Ge(expected)))

#define EXPECT_TEXT(x, expected) EXPECT_EQ(kiln::test::text(x), expected)

/// Expects the call itself to throw `kiln::Type` with a message that contains `part`.
#define EXPECT_ERROR(call, Type, part) \
  EXPECT_THAT([&] { (void)(call); }, testing::ThrowsMessage<kiln::Type>(testing::HasSubstr(part)))
