#include <algorithm>
#include <bit>

#include "api/composites.hpp"
#include "api/products.hpp"
#include "api/views.hpp"
#include "ir/fourier.hpp"
#include "kiln/fft.hpp"
#include "kiln/series.hpp"

namespace kiln::detail::ops {
namespace {

/// With this many taps and results, transforms take fewer operations than the sums do.
constexpr std::int64_t least_transformed = 128;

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

/// The circular convolution of `size` points, as the product of two spectra.
Handle circular(const Handle& signal, const Handle& filter, std::int64_t size) {
  const bool is_real = !is_complex(dtype(signal));
  const auto spectrum = [&](const Handle& x) {
    return fourier("convolve", is_real ? Transform::rfft : Transform::fft, x, {.n = size});
  };
  return fourier("convolve", is_real ? Transform::irfft : Transform::ifft,
                 spectrum(signal) * spectrum(filter), {.n = size});
}

/// A signal of many times the filter's length is cut into blocks that fit on chip. Each gives the
/// results that its wrapping round does not reach (overlap-save).
Handle by_transform(const Handle& signal, const Handle& filter, Span wanted) {
  const std::int64_t taps = length(filter);
  const std::int64_t whole = ir::fast_length(length(signal) + taps - 1);
  const auto block = static_cast<std::int64_t>(
      std::bit_ceil(static_cast<std::uint64_t>(std::max<std::int64_t>(4 * taps, 4096))));
  if (whole <= 4 * block) {
    const Handle all = circular(signal, filter, whole);
    return sliced(all, rank(all) - 1, {wanted.start, 1, wanted.count});
  }
  const std::int64_t hop = block - taps + 1;
  const std::int64_t blocks = ceil_div(wanted.count, hop);
  const Handle all = circular(windows(signal, taps - 1 - wanted.start, blocks, block, hop),
                              expand_dims(filter, -2), block);
  const std::size_t axis = rank(all) - 2;
  return sliced(reshaped(sliced(all, axis + 1, {taps - 1, 1, hop}),
                         spliced(shape(all), axis, 2, {blocks * hop})),
                axis, {.count = wanted.count});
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
  if (kind_of(type) >= 2 && std::min(taps, wanted.count) >= least_transformed)
    return cast(by_transform(signal, filter, wanted), type);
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
