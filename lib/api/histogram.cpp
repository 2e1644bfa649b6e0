#include <cmath>
#include <limits>

#include "api/composites.hpp"
#include "api/elementwise.hpp"
#include "api/index.hpp"
#include "api/views.hpp"
#include "kiln/create.hpp"
#include "kiln/gradient.hpp"
#include "kiln/options.hpp"
#include "kiln/statistics.hpp"
#include "runtime/support/floating_point.hpp"

namespace kiln::detail::ops {
namespace {

/// Bins of one width. Their edges are `linspace`'s, which works in `double` and then rounds, and an
/// element is counted by those very edges.
class EqualBins {
 public:
  EqualBins(const Handle& x, const Bins& bins)
      : type_(inexact_type(dtype(x))),
        index_(fits(bins.count, DType::i32) ? DType::i32 : DType::i64),
        count_(bins.count) {
    const Handle low = lowest(x, bins), high = highest(x, bins);
    const Handle margin = select(equal(low, high), constant(0.5, DType::f64), 0);
    const Handle is_finite = isfinite(high - low);
    low_ = select(is_finite, low - margin, std::numeric_limits<double>::quiet_NaN());
    high_ = select(is_finite, high + margin, low_);
    step_ = (high_ - low_) / scalar(count_, DType::f64);
  }

  [[nodiscard]] Handle edges() const {
    const Handle number = iota(count_ + 1);
    const Handle is_last = equal(number, scalar(count_, dtype(number)));
    return select(is_last, cast(high_, type_), edge(cast(number, DType::f64)));
  }

  /// The bin of each element, or -1. Arithmetic finds the nearest edge, and the element is then on
  /// one side of it.
  [[nodiscard]] Handle bin_of(const Handle& x) const {
    const Handle value = cast(x, type_);
    const Handle last = scalar(count_ - 1, DType::f64);
    const Handle estimate = map(Op::round, (cast(x, DType::f64) - low_) * (1 / step_));
    const Handle nearest = select(estimate < last, estimate, last);
    const Handle bin = cast(nearest, index_) - cast(value < edge(nearest), index_);
    return select((value >= cast(low_, type_)) & (value <= cast(high_, type_)),
                  map(Op::max, bin, 0), -1);
  }

 private:
  static Handle lowest(const Handle& x, const Bins& bins) {
    if (bins.bounded || count(x) == 0) return scalar(bins.bounded ? bins.low : 0, DType::f64);
    return cast(min(stop_gradient(x), all_axes), DType::f64);
  }
  static Handle highest(const Handle& x, const Bins& bins) {
    if (bins.bounded || count(x) == 0) return scalar(bins.bounded ? bins.high : 1, DType::f64);
    return cast(max(stop_gradient(x), all_axes), DType::f64);
  }
  [[nodiscard]] Handle edge(const Handle& number) const {
    return cast(number * step_ + low_, type_);
  }

  DType type_, index_;
  std::int64_t count_;
  Handle low_, high_, step_;
};

void check_equal_bins(const Bins& bins) {
  const runtime::DefaultFloats floats;
  if (bins.count < 1)
    fail<ValueError>("histogram: {} is not a positive number of bins", bins.count);
  check_shape("histogram", add_extents("histogram", bins.count, 1));
  if (bins.bounded && (bins.low > bins.high || !std::isfinite(bins.high - bins.low))) {
    fail<ValueError>("histogram: [{}, {}] is not a finite range", bins.low, bins.high);
  }
}

void require_edges(std::string_view name, const Handle& edges, std::int64_t least) {
  require_whole(name, edges);
  if (rank(edges) != 1 || count(edges) < least) {
    fail<ShapeError>("{}: edges of shape {} are not a vector of at least {}", name,
                     to_string(shape(edges)), least);
  }
}

Handle element(const Handle& vector, std::int64_t position) {
  return reshaped(sliced(vector, 0, {position, 1, 1}), {});
}

/// The bin of each element, which is out of range if there is none.
Handle bin_between(const Handle& edges, const Handle& x) {
  const Handle on_last_edge =
      apply(Function::equal, Term(x), Term(element(edges, count(edges) - 1)));
  return select(on_last_edge, scalar(count(edges) - 2, DType::i64),
                searchsorted(edges, Term(x), {.side = Side::right}) - 1);
}

}  // namespace

std::pair<Handle, Handle> histogram(const Handle& x, const Bins& bins, const Handle& weights) {
  require_whole("histogram", x);
  if (weights) require_whole("histogram", weights);
  if (weights && shape(weights) != shape(x)) {
    fail<ShapeError>("histogram: weights of shape {} do not match the shape {}",
                     to_string(shape(weights)), to_string(shape(x)));
  }
  const DeviceScope scope(device_of(x));
  const auto counted = [&](const Handle& bin, const Handle& edges) {
    if (!weights) return std::pair{tally(bin, {}, count(edges) - 1), edges};
    const DType type = sum_type(dtype(weights));
    const Handle amounts = cast(weights, is_float(type) ? DType::f64 : type);
    const bool deterministic = is_float(type) && current_options().deterministic;
    return std::pair{cast(tally(bin, amounts, count(edges) - 1, deterministic), type), edges};
  };
  if (bins.edges) {
    require_edges("histogram", bins.edges, 2);
    return counted(bin_between(bins.edges, x), bins.edges);
  }
  check_equal_bins(bins);
  const EqualBins equal_bins(x, bins);
  return counted(equal_bins.bin_of(x), equal_bins.edges());
}

Handle digitize(const Term& x, const Handle& edges, DigitizeOptions options) {
  require_edges("digitize", edges, 0);
  const SearchOptions search{options.right ? Side::left : Side::right};
  if (count(edges) < 2) return searchsorted(edges, x, search);
  const Handle descends = element(edges, count(edges) - 1) < element(edges, 0);
  const Handle passed = searchsorted(select(descends, flip(edges), edges), x, search);
  return select(descends, scalar(count(edges), DType::i64) - passed, passed);
}

}  // namespace kiln::detail::ops
