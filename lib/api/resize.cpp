// Resampling, one axis after another. The centre of element i of n lies at (2 i + 1) m / 2 n on an
// axis of m elements. That fraction is kept in integers, since a float would round some centres
// into the neighbouring cell.

#include "kiln/resize.hpp"

#include <limits>

#include "api/arithmetic.hpp"
#include "api/index.hpp"
#include "api/views.hpp"

namespace kiln::detail::ops {
namespace {

/// The elements at positions along one axis, which are in range.
Handle sampled_at(const Handle& x, std::size_t axis, const Handle& index) {
  Positions positions{spliced(shape(x), axis, 1, count(index))};
  for (std::size_t i = 0; i < rank(x); ++i) {
    positions.coordinates.push_back(
        with_trailing_ones(i == axis ? index : iota_beside(x, shape(x)[i]), rank(x) - 1 - i));
  }
  return gather(x, std::move(positions), /*checked=*/false);
}

Handle resized_along(const Handle& x, std::size_t axis, std::int64_t size, nn::Resize mode) {
  const std::int64_t extent = shape(x)[axis];
  const std::int64_t denominator = multiply_extents("resize", 2, size);
  const bool narrow =
      multiply_extents("resize", denominator, extent) <= std::numeric_limits<std::int32_t>::max();
  const Handle centre =
      (cast(iota_beside(x, size), narrow ? DType::i32 : DType::i64) * 2 + 1) * extent;
  if (mode == nn::Resize::nearest) return sampled_at(x, axis, centre / denominator);

  const Handle from_first = map(Op::max, centre - size, 0);
  const Handle below = from_first / denominator;
  const Handle above = map(Op::min, below + 1, extent - 1);
  const Handle share = with_trailing_ones(
      cast(from_first - below * denominator, dtype(x)) / denominator, rank(x) - 1 - axis);
  return fma(sampled_at(x, axis, above), share, sampled_at(x, axis, below) * (1 - share));
}

}  // namespace

Handle resize(Handle x, const Integers& sizes, nn::ResizeOptions options) {
  require_whole("resize", x);
  std::vector<std::int64_t> wanted = sizes.values;
  if (wanted.size() == 1 && rank(x) > 3) wanted.assign(rank(x) - 2, sizes.values[0]);
  if (wanted.empty() || wanted.size() > rank(x)) {
    fail<ShapeError>("resize: {} sizes do not fit the shape {}", wanted.size(),
                     to_string(shape(x)));
  }
  const std::size_t first = rank(x) - wanted.size();
  Shape result = shape(x);
  for (std::size_t axis = first; axis < rank(x); ++axis) {
    result[axis] = wanted[axis - first];
    if (result[axis] > 0 && shape(x)[axis] > 0) continue;
    fail<ShapeError>("resize: axis {} of the shape {} cannot become {} long: both must be positive",
                     axis, to_string(shape(x)), result[axis]);
  }
  check_shape("resize", result);

  const DType type = inexact_type(dtype(x));
  x = widened_inexact(std::move(x));
  for (std::size_t axis = rank(x); axis-- > first;) {
    if (result[axis] != shape(x)[axis]) x = resized_along(x, axis, result[axis], options.mode);
  }
  return cast(std::move(x), type);
}

}  // namespace kiln::detail::ops
