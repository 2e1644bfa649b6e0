#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <utility>

#include "kiln/detail/export.hpp"

namespace kiln {

/// The highest rank that a tensor may have.
inline constexpr std::size_t max_rank = 16;

namespace detail {

[[noreturn]] KILN_API void throw_rank_too_high();
[[noreturn]] KILN_API void throw_integer_too_large(std::uint64_t value);
[[noreturn]] KILN_API void throw_no_such_position(std::int64_t position, std::size_t size);

/// An integer of any type as 64 bits. Braces would otherwise refuse `size_t` as narrowing.
class Integer {
 public:
  template <std::integral I>
  constexpr Integer(I value) : value_(static_cast<std::int64_t>(value)) {
    if constexpr (std::unsigned_integral<I> && sizeof(I) == sizeof(value_)) {
      if (value_ < 0) throw_integer_too_large(value);
    }
  }
  constexpr operator std::int64_t() const { return value_; }

 private:
  std::int64_t value_;
};

template <class R>
concept IntegerRange = requires(const R& range) {
  { +*range.begin() } -> std::integral;
  range.end();
};

/// Up to `max_rank` integers, held without allocating.
class IntegerList {
 public:
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;

  constexpr IntegerList() = default;
  template <class R>
  constexpr IntegerList(std::in_place_t /*tag*/, const R& range) {
    for (const Integer value : range) push_back(value);
  }

  /// How many integers there are: for a shape, its rank.
  [[nodiscard]] constexpr std::size_t size() const { return size_; }
  /// Whether there are none.
  [[nodiscard]] constexpr bool empty() const { return size_ == 0; }
  /// Integer number `i`, from the end if that is negative. Throws `IndexError` if there is none.
  template <std::integral I>
  [[nodiscard]] constexpr std::int64_t operator[](I i) const {
    return values_[position(i)];
  }
  /// The same, to be changed.
  template <std::integral I>
  [[nodiscard]] constexpr std::int64_t& operator[](I i) {
    return values_[position(i)];
  }
  /// The last one.
  [[nodiscard]] constexpr std::int64_t back() const { return (*this)[-1]; }
  /// The range of them all.
  [[nodiscard]] constexpr const std::int64_t* begin() const { return values_.data(); }
  [[nodiscard]] constexpr const std::int64_t* end() const { return values_.data() + size_; }

  /// Appends one integer. Throws `ShapeError` past `max_rank`.
  constexpr void push_back(Integer value) {
    if (size_ == max_rank) throw_rank_too_high();
    values_[size_++] = value;
  }

 protected:
  [[nodiscard]] constexpr bool equals(const IntegerList& other) const {
    if (size_ != other.size_) return false;
    for (std::size_t i = 0; i < size_; ++i) {
      if (values_[i] != other.values_[i]) return false;
    }
    return true;
  }

 private:
  template <class I>
  [[nodiscard]] constexpr std::size_t position(I i) const {
    auto found = static_cast<std::size_t>(i);
    if constexpr (std::signed_integral<I>) found += i < 0 ? size_ : 0;
    if (found >= size_) throw_no_such_position(static_cast<std::int64_t>(i), size_);
    return found;
  }

  std::size_t size_ = 0;
  std::array<std::int64_t, max_rank> values_{};
};

}  // namespace detail

/// A tensor's extents, outermost first: `{2, 3}`. `{}` is the shape of a single value.
class Shape : public detail::IntegerList {
 public:
  constexpr Shape() = default;
  constexpr Shape(std::initializer_list<detail::Integer> extents)
      : IntegerList(std::in_place, extents) {}
  template <std::integral I>
  constexpr Shape(I extent) {
    push_back(extent);
  }
  template <detail::IntegerRange R>
    requires(!std::derived_from<R, IntegerList>)
  constexpr Shape(const R& extents) : IntegerList(std::in_place, extents) {}

  friend constexpr bool operator==(const Shape& a, const Shape& b) { return a.equals(b); }
};

/// A list of axes: `1`, `{0, 2}`, or `{}` for none. A negative axis counts from the end.
class Axes : public detail::IntegerList {
 public:
  constexpr Axes() = default;
  constexpr Axes(std::initializer_list<detail::Integer> axes) : IntegerList(std::in_place, axes) {}
  template <std::integral I>
  constexpr Axes(I axis) {
    push_back(axis);
  }
  template <detail::IntegerRange R>
    requires(!std::derived_from<R, IntegerList>)
  constexpr Axes(const R& axes) : IntegerList(std::in_place, axes) {}

  friend constexpr bool operator==(const Axes& a, const Axes& b) { return a.equals(b); }
};

/// The shape as NumPy writes it: `(2, 3)`, `(4,)`, `()`.
[[nodiscard]] KILN_API std::string to_string(const Shape& shape);
/// Writes the same.
KILN_API std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace kiln
