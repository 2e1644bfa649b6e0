#include <algorithm>

#include "api/composites.hpp"
#include "api/products.hpp"
#include "api/views.hpp"
#include "kiln/series.hpp"

namespace kiln::detail::ops {
namespace {

/// The results that are wanted, out of those of the full convolution.
struct Span {
  std::int64_t start = 0, count = 0;
};

std::int64_t length(const Handle& x) { return shape(x).back(); }

/// Windows along the last axis as the rows of a matrix, with zeros outside the signal. The first
/// begins `before` elements ahead of it, and the last ends no sooner than it does.
Handle windows(const Handle& x, std::int64_t before, std::int64_t count, std::int64_t size,
               std::int64_t hop) {
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(rank(x));
  widths.back() = {before, ((count - 1) * hop) + size - before - length(x)};
  const Handle whole = pad(x, widths);
  std::vector<std::int64_t> strides = ir::row_major_strides(shape(whole));
  strides.insert(strides.end() - 1, hop);
  return as_strided(whole, spliced(shape(x), rank(x) - 1, 1, {count, size}), strides);
}

/// With `later`, a `same` result that cannot be centred is one place further on.
Handle convolution(std::string_view name, Handle signal, Handle filter, Overlap mode, bool later) {
  if (length(signal) < length(filter)) std::swap(signal, filter);
  const std::int64_t n = length(signal), taps = length(filter);
  Span wanted{0, n + taps - 1};
  if (mode == Overlap::same) wanted = {(later ? taps : taps - 1) / 2, n};
  if (mode == Overlap::valid) wanted = {taps - 1, n - taps + 1};

  const DType type = promote(dtype(signal), dtype(filter));
  signal = cast(std::move(signal), type);
  filter = cast(std::move(filter), type);
  return sum_of_products(name, windows(signal, taps - 1 - wanted.start, wanted.count, taps, 1),
                         expand_dims(flip(filter, -1), -2), -1);
}

void check_series(std::string_view name, const Handle& a, const Handle& v) {
  for (const Handle* x : {&a, &v}) {
    require_whole(name, *x);
    if (rank(*x) == 0 || length(*x) == 0) {
      fail<ShapeError>("{}: the shape {} has no samples along its last axis", name,
                       to_string(shape(*x)));
    }
    check_rank(name, rank(*x) + 1);
  }
  common_shape(name, spliced(shape(a), rank(a) - 1, 1, {}), spliced(shape(v), rank(v) - 1, 1, {}));
}

}  // namespace

Handle convolve(const Handle& a, const Handle& v, Overlap mode) {
  check_series("convolve", a, v);
  return convolution("convolve", a, v, mode, /*later=*/false);
}

// Where `v` is the longer, NumPy exchanges the two and reverses the result, which moves its centre.
Handle correlate(const Handle& a, const Handle& v, Overlap mode) {
  check_series("correlate", a, v);
  return convolution("correlate", a, flip(conj(v), -1), mode, /*later=*/length(v) > length(a));
}

}  // namespace kiln::detail::ops
