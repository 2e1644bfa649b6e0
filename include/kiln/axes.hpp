#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "kiln/shape.hpp"

namespace kiln {

/// The type of `all_axes`.
struct AllAxes {
  /// Explicit, so that `{}` is never this.
  explicit AllAxes() = default;
};
/// Every axis of the operand, as in `var(x, all_axes, {.ddof = 1})`.
inline constexpr AllAxes all_axes;

namespace detail {

/// A parameter that takes what `Axes` takes, or `all_axes`.
class AxesOrAll : public Axes {
 public:
  using Axes::Axes;
  /// No axis.
  constexpr AxesOrAll() = default;
  /// These axes.
  constexpr AxesOrAll(const Axes& axes) : Axes(axes) {}
  /// Every axis.
  constexpr AxesOrAll(AllAxes /*tag*/) : all_(true) {}

  /// Whether it stands for every axis.
  [[nodiscard]] constexpr bool is_all() const { return all_; }

 private:
  bool all_ = false;
};

/// Any number of integers: one, a list in braces, or a range.
struct Integers {
  Integers() = default;
  Integers(std::initializer_list<Integer> list) : values(list.begin(), list.end()) {}
  template <std::integral I>
  Integers(I value) : Integers({Integer(value)}) {}
  template <IntegerRange R>
  Integers(const R& range) {
    for (const Integer value : range) values.push_back(value);
  }

  std::vector<std::int64_t> values;
};

}  // namespace detail
}  // namespace kiln
