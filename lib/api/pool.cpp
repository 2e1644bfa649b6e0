#include "kiln/pool.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "api/arithmetic.hpp"
#include "api/reduce.hpp"
#include "api/views.hpp"
#include "ir/builder/composites.hpp"
#include "runtime/graph/tape.hpp"

namespace kiln::detail::ops {
namespace {

using ir::Combiner;

/// The batch and the channels.
constexpr std::size_t leading_axes = 2;

/// The windows along one spatial axis.
struct WindowAxis {
  std::int64_t extent, taps, stride, dilation, before, after;
  std::int64_t count = 0;
  std::int64_t reach = 0;  ///< the end of the last window, counted from the start of the padding

  /// How many taps of each window come before a position, on the device of `peer`.
  [[nodiscard]] Handle taps_below(std::int64_t limit, const Handle& peer) const {
    const Handle start = cast(iota_beside(peer, count), DType::i64) * scalar(stride, DType::i64);
    const Handle room = map(Op::max, scalar(limit, DType::i64) - start, 0);
    return map(Op::min, (room + (dilation - 1)) / dilation, taps);
  }
};

class Pooling {
 public:
  template <class Options>
  Pooling(const char* name, const Handle& x, const Integers& window, const Options& options)
      : name_(name), shape_(shape(x)) {
    require_whole(name, x);
    if (rank(x) <= leading_axes || rank(x) > leading_axes + 3) {
      fail<ShapeError>("{}: the shape {} is not a batch, channels and 1 to 3 spatial axes", name,
                       to_string(shape_));
    }
    const Integers& strides = options.stride.values.empty() ? window : options.stride;
    for (std::size_t axis = leading_axes; axis < rank(x); ++axis) {
      WindowAxis& along = spatial_.emplace_back(WindowAxis{
          shape_[axis], setting("window", window, axis, 1), setting("stride", strides, axis, 1),
          setting("dilation", options.dilation, axis, 1),
          setting("padding", options.padding, axis, 0),
          setting("padding_end", options.padding_end, axis, 0)});
      count_windows(along, axis, options.ceil_mode);
    }
  }

  /// [batch, channels, window positions..., taps...]
  [[nodiscard]] Handle windows(Handle x, ir::Literal fill) const {
    op::Pad padding{{0, 0}};
    Shape padded{shape_[0], shape_[1]};
    for (const WindowAxis& along : spatial_) {
      padding.before.push_back(along.before);
      padded.push_back(std::max(along.reach, along.before + along.extent));
    }
    check_shape(name_, padded);
    const DType type = dtype(x);
    if (padded != shape_) {
      x = record(padding, {type, padded}, std::move(x), record(op::Constant{fill}, {type, {}}));
    }
    op::Strided view{ir::row_major_strides(padded)};
    Shape extents = padded;
    for (std::size_t axis = leading_axes; const WindowAxis& along : spatial_) {
      view.strides.push_back(along.taps > 1 ? view.strides[axis] * along.dilation : 0);
      view.strides[axis] *= along.count > 1 ? along.stride : 0;
      extents.push_back(along.taps);
      extents[axis++] = along.count;
    }
    check_shape(name_, extents);
    return record(std::move(view), {type, extents}, std::move(x));
  }

  /// Whether the windows overlap so much that one axis at a time is far less work.
  [[nodiscard]] bool is_worth_separating() const {
    double together = 1;
    double apart = 0;
    for (const WindowAxis& it : spatial_) {
      const double taps = static_cast<double>(it.taps) / static_cast<double>(it.stride);
      together *= taps;
      apart += taps;
    }
    return together > 3 * apart;
  }

  /// The same windows along one axis of `x`, and none along the others.
  [[nodiscard]] Pooling along(std::size_t axis, const Handle& x) const {
    Pooling part = *this;
    part.shape_ = shape(x);
    for (std::size_t other = leading_axes; other < rank(x); ++other) {
      const std::int64_t extent = part.shape_[other];
      if (other != axis)
        part.spatial_[other - leading_axes] = {extent, 1, 1, 1, 0, 0, extent, extent};
    }
    return part;
  }

  [[nodiscard]] Reduction over_taps(const Handle& windows) const {
    Axes axes;
    for (std::size_t axis = shape_.size(); axis < rank(windows); ++axis) axes.push_back(axis);
    return {name_, windows, axes, /*keep=*/false};
  }

  /// How many taps of each window are in the data, or else in the data and its padding.
  [[nodiscard]] Handle divisor(const Handle& sums, bool with_padding) const {
    double whole = 1;
    Handle partial = constant(1, dtype(sums));
    for (std::size_t later = spatial_.size(); const WindowAxis& along : spatial_) {
      --later;
      const std::int64_t low = with_padding ? 0 : along.before;
      const std::int64_t high = along.before + along.extent + (with_padding ? along.after : 0);
      if (low == 0 && along.reach <= high) {
        whole *= static_cast<double>(along.taps);
        continue;
      }
      const Handle taps = along.taps_below(high, sums) - along.taps_below(low, sums);
      partial = partial * with_trailing_ones(cast(taps, dtype(sums)), later);
    }
    return partial * scalar(whole, dtype(sums));
  }

  /// The place of each window's first tap that is past the padding, on the device of `peer`. Null
  /// if all windows start in the data.
  [[nodiscard]] Handle first_in_data(const Handle& peer) const {
    Handle place;
    for (std::size_t later = spatial_.size(); const WindowAxis& along : spatial_) {
      --later;
      if (place) place = place * along.taps;
      if (along.before == 0) continue;
      const Handle skipped = with_trailing_ones(along.taps_below(along.before, peer), later);
      place = place ? place + skipped : skipped;
    }
    return place;
  }

 private:
  [[nodiscard]] std::int64_t setting(std::string_view option, const Integers& given,
                                     std::size_t axis, std::int64_t least) const {
    const std::vector<std::int64_t>& list = given.values;
    if (list.size() != 1 && list.size() != shape_.size() - leading_axes) {
      fail<ShapeError>("{}: the {} ({}) does not match the spatial axes of the shape {}", name_,
                       option, fmt::join(list, ", "), to_string(shape_));
    }
    const std::int64_t value = list[(axis - leading_axes) % list.size()];
    if (value < least) {
      fail<ValueError>("{}: the {} is {}, but must be {} or more", name_, option, value, least);
    }
    return value;
  }

  void count_windows(WindowAxis& along, std::size_t axis, bool ceil_mode) const {
    const std::int64_t span =
        add_extents(name_, multiply_extents(name_, along.taps - 1, along.dilation), 1);
    if (std::max(along.before, along.after) >= span) {
      fail<ValueError>("{}: a padding of ({}, {}) is not smaller than the window of {}", name_,
                       along.before, along.after, span);
    }
    const std::int64_t data_end = add_extents(name_, along.before, along.extent);
    const std::int64_t slack = add_extents(name_, data_end, along.after) - span;
    along.count = 1 + (ceil_mode ? ceil_div(slack, along.stride) : floor_div(slack, along.stride));
    along.count = std::min(along.count, ceil_div(data_end, along.stride));
    if (along.count < 1 || along.extent == 0) {
      fail<ShapeError>(
          "{}: a window of {} does not fit axis {} of the shape {} with a padding of ({}, {})",
          name_, span, axis, to_string(shape_), along.before, along.after);
    }
    along.reach = add_extents(name_, (along.count - 1) * along.stride, span);
  }

  const char* name_;
  Shape shape_;
  std::vector<WindowAxis> spatial_;
};

Handle maxima(Handle x, const Pooling& pooling) {
  const ir::Literal lowest = ir::Literal::lowest(dtype(x));
  const Handle windows = pooling.windows(std::move(x), lowest);
  const Reduction over = pooling.over_taps(windows);
  Handle peak = over(Combiner::max, windows);
  if (!runtime::Tape::is_followed(peak)) return peak;
  // Where nothing is greater than the padding, that must not win the tie for the gradient.
  const op::Composite function{ir::CompositeKind::first_max, over.axes};
  const Handle inside = pooling.first_in_data(windows);
  return inside ? composite(function, windows, peak, inside) : composite(function, windows, peak);
}

}  // namespace

Handle max_pool(Handle x, const Integers& window, const nn::MaxPoolOptions& options) {
  const Pooling pooling("max_pool", x, window, options);
  if (!pooling.is_worth_separating()) return maxima(std::move(x), pooling);
  // From the last axis to the first, the first of equal maxima is still that in row-major order.
  for (std::size_t axis = rank(x); axis-- > leading_axes;) x = maxima(x, pooling.along(axis, x));
  return x;
}

Handle avg_pool(Handle x, const Integers& window, const nn::AvgPoolOptions& options) {
  const Pooling pooling("avg_pool", x, window, options);
  const DType type = inexact_type(dtype(x));
  const Handle windows = pooling.windows(widened_inexact(std::move(x)), {working_type(type)});
  const Handle sums = pooling.over_taps(windows)(Combiner::sum, windows);
  return cast(sums / pooling.divisor(sums, options.count_padding), type);
}

}  // namespace kiln::detail::ops
