// Transforms along one axis are primitives. Padding, scaling and further axes are added here.

#include "kiln/fft.hpp"

#include <cmath>

#include "api/composites.hpp"
#include "api/products.hpp"
#include "api/views.hpp"

namespace kiln::detail::ops {
namespace {

using op::FourierKind;

/// The square of a position must fit in 64 bits, for Bluestein's algorithm.
constexpr std::int64_t longest_transform = std::int64_t{1} << 31;

/// One axis of a transform, and the length of the signal along it.
struct Dimension {
  std::size_t axis;
  std::int64_t length;
};

bool gives_real(Transform transform) {
  return transform == Transform::irfft || transform == Transform::hfft;
}

/// `halved` says that the operand is half of a spectrum along this axis.
Dimension dimension_of(std::string_view name, const Handle& x, std::int64_t axis,
                       std::optional<std::int64_t> n, bool halved) {
  const std::size_t along = axis_of(name, x, axis);
  const std::int64_t length = n.value_or(halved ? 2 * (shape(x)[along] - 1) : shape(x)[along]);
  if (n && (length < 1 || length > longest_transform))
    fail<ValueError>("{}: n = {} is not from 1 to 2^31", name, length);
  if (length < 1 || length > longest_transform) {
    fail<ShapeError>(
        "{}: axis {} of the shape {} makes a signal of {} points, and not of 1 to 2^31", name, axis,
        to_string(shape(x)), std::max<std::int64_t>(length, 0));
  }
  return {along, length};
}

Handle cut_or_padded(std::string_view name, Handle x, std::size_t axis, std::int64_t extent) {
  if (extent <= shape(x)[axis]) return sliced(std::move(x), axis, {.count = extent});
  check_shape(name, spliced(shape(x), axis, 1, {extent}));
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(rank(x));
  widths[axis].second = extent - shape(x)[axis];
  return pad(std::move(x), widths);
}

Handle along_axis(std::string_view name, FourierKind kind, Handle x, Dimension dimension) {
  const auto [axis, length] = dimension;
  const std::int64_t half = (length / 2) + 1;
  const DType real = real_type(precise_type(dtype(x)));
  x = cast(std::move(x), kind == FourierKind::real_forward ? real : complex_type(real));
  x = cut_or_padded(name, std::move(x), axis, kind == FourierKind::real_backward ? half : length);
  const ir::Type type{
      kind == FourierKind::real_backward ? real : complex_type(real),
      spliced(shape(x), axis, 1, {kind == FourierKind::real_forward ? half : length})};
  check_shape(name, type.shape);
  return record(op::Fourier{kind, static_cast<std::int64_t>(axis), product_options().libraries},
                type, std::move(x));
}

/// The last of the dimensions is the one that has a real side.
Handle transformed(std::string_view name, Transform transform, Handle x,
                   const std::vector<Dimension>& dimensions, fft::Norm norm) {
  using enum Transform;
  const bool is_inverse = transform == ifft || transform == irfft || transform == ihfft;
  const FourierKind kind = is_inverse ? FourierKind::backward : FourierKind::forward;
  std::size_t left = dimensions.size();
  if (transform == rfft || transform == ihfft)
    x = along_axis(name, FourierKind::real_forward, std::move(x), dimensions[--left]);
  if (transform == hfft || transform == ihfft) x = conj(x);
  if (gives_real(transform)) --left;
  while (left > 0) x = along_axis(name, kind, std::move(x), dimensions[--left]);
  if (gives_real(transform))
    x = along_axis(name, FourierKind::real_backward, std::move(x), dimensions.back());

  if (norm == (is_inverse ? fft::Norm::forward : fft::Norm::backward)) return x;
  double points = 1;
  for (const Dimension& dimension : dimensions) points *= static_cast<double>(dimension.length);
  const double factor = 1 / (norm == fft::Norm::ortho ? std::sqrt(points) : points);
  return on_parts(x, [&](const Handle& part) { return part * factor; });
}

}  // namespace

Handle fourier(const char* name, Transform transform, const Handle& x,
               const fft::Options& options) {
  return transformed(name, transform, x,
                     {dimension_of(name, x, options.axis, options.n, gives_real(transform))},
                     options.norm);
}

Handle fourier(const char* name, Transform transform, const Handle& x, const fft::OptionsN& options,
               int count) {
  require_whole(name, x);
  Axes axes = options.axes;
  if (axes.empty()) {
    const std::int64_t usual = count > 0 ? count : std::max<std::int64_t>(std::ssize(shape(x)), 1);
    for (std::int64_t axis = options.shape.empty() ? -usual : -std::ssize(options.shape); axis < 0;
         ++axis)
      axes.push_back(axis);
  }
  if (!options.shape.empty() && options.shape.size() != axes.size()) {
    fail<ShapeError>("{}: the shape {} does not have a length for each of {} axes", name,
                     to_string(options.shape), axes.size());
  }
  axes_of(name, x, axes);
  std::vector<Dimension> dimensions;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto n = options.shape.empty() ? std::nullopt : std::optional(options.shape[i]);
    dimensions.push_back(
        dimension_of(name, x, axes[i], n, gives_real(transform) && i + 1 == axes.size()));
  }
  return transformed(name, transform, x, dimensions, options.norm);
}

Handle frequencies(DType type, std::int64_t n, double spacing, bool half) {
  const char* const name = half ? "rfftfreq" : "fftfreq";
  if (n < 1) fail<ValueError>("{}: n = {} is not positive", name, n);
  check_shape(name, {n});
  Handle k = iota(half ? (n / 2) + 1 : n);
  if (!half) k = select(k < scalar((n + 1) / 2, dtype(k)), k, k - scalar(n, dtype(k)));
  return cast(std::move(k), type) / scalar(static_cast<double>(n) * spacing, type);
}

Handle fftshift(const Handle& x, const AxesOrAll& axes, bool inverse) {
  Handle shifted = x;
  for (const std::int64_t axis : axes_of(inverse ? "ifftshift" : "fftshift", x, axes))
    shifted = roll(std::move(shifted), (shape(x)[axis] / 2) * (inverse ? -1 : 1), axis);
  return shifted;
}

}  // namespace kiln::detail::ops
