#include "kiln/sets.hpp"

#include "api/composites.hpp"
#include "api/elementwise.hpp"
#include "api/index.hpp"
#include "api/views.hpp"
#include "kiln/create.hpp"
#include "kiln/join.hpp"
#include "kiln/reduce.hpp"
#include "kiln/scan.hpp"
#include "kiln/sort.hpp"

namespace kiln::detail::ops {
namespace {

/// With no more members than this, `isin` compares each element with them all.
constexpr std::int64_t most_compared = 32;

Handle elements_at(const Handle& vector, const Handle& positions) {
  return gather(vector, {shape(positions), {positions}}, /*checked=*/false);
}

/// The positions from which a stable sort takes the elements of a vector.
Handle sorting_order(const Handle& x) {
  if (!is_complex(dtype(x))) return argsort(x, 0);
  // A number with a NaN in either part goes last, so that those are neighbours.
  const Handle by_imag = argsort(map(Op::imag, x), 0);
  const Handle major = select(isnan(map(Op::imag, x)), map(Op::imag, x), map(Op::real, x));
  return elements_at(by_imag, argsort(elements_at(major, by_imag), 0));
}

/// A tensor's elements in order, cut into runs of equal ones.
class Runs {
 public:
  struct Needs {
    bool order = false;  ///< the elements' positions, which make a sort slower
    bool equal_nan = false;
  };

  Runs(std::string_view name, const Handle& x, Needs needs)
      : scope_(device_of(x)), shape_(shape(x)) {
    require_whole(name, x);
    const Handle flat = flatten(x);
    if (needs.order || is_complex(dtype(x))) order_ = sorting_order(flat);
    sorted_ = order_ ? elements_at(flat, order_) : sort(flat, 0);
    const Handle previous = roll(sorted_, 1, 0);
    Handle changes = differ(sorted_, previous);
    if (needs.equal_nan) changes = changes & ~(isnan(sorted_) & isnan(previous));
    is_start_ = changes | equal(iota(count(x)), 0);
    starts_ = flatnonzero(is_start_);
  }

  [[nodiscard]] Handle values() const { return elements_at(sorted_, starts_); }
  [[nodiscard]] Handle first_positions() const { return elements_at(order_, starts_); }

  [[nodiscard]] Handle counts() const {
    const Handle next = roll(starts_, -1, 0);  // only the first run starts at 0
    return select(equal(next, 0), scalar(count(sorted_), DType::i64), next) - starts_;
  }

  [[nodiscard]] Handle inverse() const {
    const Handle runs = cumsum(is_start_, 0) - 1;
    return reshaped(scatter(zeros(DType::i64, shape(runs)), {shape(runs), {order_}}, runs,
                            {.checked = false, .unique = true}),
                    shape_);
  }

 private:
  DeviceScope scope_;
  Shape shape_;
  Handle order_, sorted_, is_start_, starts_;
};

}  // namespace

Handle unique(const Handle& x) { return Runs("unique", x, {.equal_nan = true}).values(); }

std::vector<Handle> unique_counts(const Handle& x) {
  const Runs runs("unique_counts", x, {});
  return {runs.values(), runs.counts()};
}

std::vector<Handle> unique_inverse(const Handle& x) {
  const Runs runs("unique_inverse", x, {.order = true});
  return {runs.values(), runs.inverse()};
}

std::vector<Handle> unique_all(const Handle& x) {
  const Runs runs("unique_all", x, {.order = true});
  return {runs.values(), runs.first_positions(), runs.inverse(), runs.counts()};
}

Handle isin(const Handle& x, const Handle& members) {
  require_whole("isin", x);
  require_whole("isin", members);
  const Handle list = flatten(members);
  const auto equals = [](Handle a, Handle b) {
    return apply(Function::equal, Term(std::move(a)), Term(std::move(b)));
  };
  if (count(list) <= most_compared || is_complex(promote(dtype(x), dtype(list)))) {
    return reshaped(any(equals(reshaped(x, {count(x), 1}), list), 1), shape(x));
  }
  const Handle sorted = sort(list, 0);
  return equals(x, elements_at(sorted, searchsorted(sorted, Term(x), {})));
}

Handle argwhere(const Handle& x) {
  require_whole("argwhere", x);
  if (rank(x) > 0) return stack(nonzero(x), 1);
  const DeviceScope scope(device_of(x));
  return zeros(DType::i64, {count(flatnonzero(x)), 0});
}

}  // namespace kiln::detail::ops
