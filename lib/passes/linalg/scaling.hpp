#pragma once

#include <cstdint>

#include "ir/builder/builder.hpp"

namespace kiln::detail::passes::linalg {

/// A power of two and its reciprocal. Multiplying by either is exact, short of underflow.
template <class V>
struct Scaling {
  V down, up;
};

/// The scaling whose `down` brings the magnitude `peak` near 1, where squares are in range. It is
/// made of the bits of the exponent, and both factors are normal numbers.
template <ir::Buildable V>
Scaling<V> scaling_for(const V& peak) {
  using namespace ir::formula;
  const DType dtype = ir::Builder<V>::dtype(peak);
  const bool single = dtype == DType::f32;
  const std::int64_t unit = std::int64_t{1} << (single ? 23 : 52);
  const std::int64_t highest = single ? 254 : 2046;
  const V bits = bitcast(peak, single ? DType::i32 : DType::i64) & ((highest + 1) * unit);
  const V exponent = map(Op::min, map(Op::max, bits, unit), (highest - 1) * unit);
  return {bitcast((highest * unit) - exponent, dtype), bitcast(exponent, dtype)};
}

}  // namespace kiln::detail::passes::linalg
