#pragma once

#include <cstdint>
#include <span>

#include "ir/builder/builder.hpp"
#include "ir/kernel/builder.hpp"

// The arithmetic of a routine that is being written into a kernel. One text of an algorithm serves
// real and complex matrices, and loops that are written out or not.

namespace kiln::detail::passes::numbers {

/// A value of the kernel, which takes the formulas of ir/builder/builder.hpp.
struct Real {
  kernel::Builder* builder = nullptr;
  kernel::Value id = kernel::no_value;

  [[nodiscard]] bool exists() const { return builder != nullptr; }
  [[nodiscard]] DType dtype() const { return builder->type(id).element; }
};

}  // namespace kiln::detail::passes::numbers

template <>
struct kiln::detail::ir::Builder<kiln::detail::passes::numbers::Real> {
  using Real = passes::numbers::Real;

  static DType dtype(Real x) { return x.dtype(); }
  static Real constant(Real peer, const Number& number, DType dtype);
  static Real map(ScalarOp op, DType result, std::span<Real> operands);
};

namespace kiln::detail::passes::numbers {

using namespace ir::formula;
// The operators that are declared below would hide these.
using ir::formula::operator+, ir::formula::operator-, ir::formula::operator*,
    ir::formula::operator/;

/// An element of a matrix or of a spectrum. Only a complex one has an imaginary part.
struct Entry {
  Real re, im = {};

  [[nodiscard]] bool is_complex() const { return im.exists(); }
};

/// `function` of the real parts, and of the imaginary ones if there are any.
template <class F, class... Entries>
Entry each_part(const F& function, Entry first, Entries... rest) {
  const Real re = function(first.re, rest.re...);
  return {re, first.is_complex() ? function(first.im, rest.im...) : Real{}};
}

/// The real number `x` as an entry of the kind of `peer`.
Entry entry_like(Entry peer, Real x);
Entry entry_like(Entry peer, double x);

Entry conj(Entry x);
Entry operator-(Entry x);
Entry operator+(Entry x, Entry y);
Entry operator-(Entry x, Entry y);
Entry operator*(Entry x, Real factor);
Entry operator*(Entry x, Entry y);
Entry operator/(Entry x, Real divisor);
/// No step overflows or underflows unless the quotient nearly does.
Entry operator/(Entry x, Entry y);
/// x y + z.
Entry multiply_add(Entry x, Entry y, Entry z);
Entry choose(Real condition, Entry x, Entry y);

Real is_zero(Entry x);
/// |x|^2.
Real squared(Entry x);
/// |re| + |im|, by which LAPACK chooses pivots.
Real size(Entry x);
/// The larger of `peak` and the magnitudes of the parts of `x`, or NaN if one of them is.
Real raised(Real peak, Entry x);

/// A row, a column or an address: a known number, plus the value of a counter if there is one.
struct Index {
  Index(std::int64_t known = 0, Real counter = {}) : known(known), counter(counter) {}

  std::int64_t known;
  Real counter;
};

Index operator+(Index a, Index b);
Index operator*(Index a, std::int64_t factor);
inline Index operator-(Index a, Index b) { return a + (b * -1); }

}  // namespace kiln::detail::passes::numbers
