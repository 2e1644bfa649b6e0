#include "kiln/normalization.hpp"

#include <algorithm>

#include "api/composites.hpp"
#include "api/index.hpp"
#include "api/reduce.hpp"
#include "api/views.hpp"
#include "ir/builder/composites.hpp"
#include "kiln/gradient.hpp"

namespace kiln::detail::ops {
namespace {

using ir::Combiner;

constexpr int ignored_label = -100;

/// `x` less its maximum, which changes no softmax and so needs no gradient.
Handle shifted(const Handle& x, const Reduction& over) {
  return x - over(Combiner::max, stop_gradient(x));
}

Handle log_sum_exp(const Handle& small, const Reduction& over) {
  return map(Op::log, over(Combiner::sum, map(Op::exp, small)));
}

Handle mean_over(const Handle& x, const Reduction& over) {
  return over(Combiner::sum, x) / scalar(over.length, dtype(x));
}

/// That many of the last axes, and at least one, from the last back.
Axes last_axes(std::size_t count) {
  Axes axes = -1;
  while (axes.size() < count) axes.push_back(axes.back() - 1);
  return axes;
}

Handle inverse_root(std::string_view name, const Handle& square, double eps) {
  if (!(eps >= 0)) fail<ValueError>("{}: eps is {}, but must be 0 or more", name, eps);
  return map(Op::rsqrt, square + scalar(eps, dtype(square)));
}

/// `y` is `x` with a mean of 0 and a variance of 1, by the corrected two-pass algorithm of Chan,
/// Golub and LeVeque. The second pass also finds the rounding `error` of the mean, which would pass
/// for a signal in a row that hardly varies.
struct Standardized {
  Standardized(const Handle& x, const Reduction& over, double eps) : mean(mean_over(x, over)) {
    const Handle centred = x - mean;
    error = mean_over(stop_gradient(centred), over);
    const Handle squares = mean_over(centred * centred, over);
    const Handle excess =
        select(isinf(squares), 0, map(Op::min, error * error, stop_gradient(squares)));
    variance = squares - excess;
    const Handle factor = inverse_root(over.name, variance, eps);
    y = (centred - error) * factor;
  }

  Handle mean, error, variance, y;
};

Handle from_probabilities(const Handle& small, const Reduction& classes, const Handle& labels) {
  const Handle weights = cast(labels, dtype(small));
  // A class that is masked with -inf, and has no probability, adds nothing.
  const Handle surprise = log_sum_exp(small, classes) - small;
  const Handle masked = equal(weights, 0) & isinf(surprise);
  return mean(classes(Combiner::sum, weights * select(masked, 0, surprise)), all_axes);
}

/// The label is compared with every class, so the gradient is a row's work and not a scatter.
Handle from_classes(const Handle& small, const Reduction& classes, const Handle& labels) {
  const Handle given = reshaped(cast(labels, sum_type(dtype(labels))), classes.kept);
  const Handle counts =
      is_signed(dtype(given)) ? differ(given, ignored_label) : equal(given, given);
  const Handle all = iota_beside(small, classes.length);
  // Looking the label up checks it. A negative one must not count from the end.
  const Handle index =
      select(counts, select(given < 0, scalar(classes.length, dtype(given)), given), 0);
  const Handle label = gather(all, {classes.kept, {index}});
  const Handle chosen = equal(with_trailing_ones(all, rank(small) - 1 - classes.axes[0]), label);
  const Handle losses =
      log_sum_exp(small, classes) - classes(Combiner::sum, select(chosen, small, 0));
  return sum(select(counts, losses, 0), all_axes) / sum(cast(counts, dtype(small)), all_axes);
}

}  // namespace

Handle softmax(Handle x, const AxesOrAll& axes) {
  const Reduction over("softmax", x, axes, /*keep=*/true);
  const DType type = inexact_type(dtype(x));
  x = widened_inexact(std::move(x));
  const Handle powers = map(Op::exp, shifted(x, over));
  Handle y = powers * (1 / over(Combiner::sum, powers));
  return cast(composite({ir::CompositeKind::softmax, over.axes}, x, std::move(y)), type);
}

Handle log_softmax(Handle x, const AxesOrAll& axes) {
  const Reduction over("log_softmax", x, axes, /*keep=*/true);
  const DType type = inexact_type(dtype(x));
  const Handle small = shifted(widened_inexact(std::move(x)), over);
  return cast(small - log_sum_exp(small, over), type);
}

Handle layer_norm(DType type, Handle x, Term gain, Term bias, double eps) {
  constexpr const char* name = "layer_norm";
  const DType working = working_type(type);
  const Handle scale = convert(name, std::move(gain), working);
  const Handle offset = convert(name, std::move(bias), working);
  if (!broadcasts_to(shape(scale), shape(x)) || !broadcasts_to(shape(offset), shape(x))) {
    fail<ShapeError>("{}: a gain of shape {} and a bias of shape {} do not fit the last axes of {}",
                     name, to_string(shape(scale)), to_string(shape(offset)), to_string(shape(x)));
  }
  const Reduction over(name, x, last_axes(std::max(rank(scale), rank(offset))), /*keep=*/true);
  return cast(Standardized(cast(std::move(x), working), over, eps).y * scale + offset, type);
}

Handle rms_norm(DType type, Handle x, Term gain, double eps) {
  constexpr const char* name = "rms_norm";
  const DType working = working_type(type);
  const Handle scale = convert(name, std::move(gain), working);
  if (!broadcasts_to(shape(scale), shape(x))) {
    fail<ShapeError>("{}: a gain of shape {} does not fit the last axes of {}", name,
                     to_string(shape(scale)), to_string(shape(x)));
  }
  const Reduction over(name, x, last_axes(rank(scale)), /*keep=*/true);
  x = cast(std::move(x), working);
  return cast(x * inverse_root(name, mean_over(x * x, over), eps) * scale, type);
}

std::array<Handle, 3> batch_norm(DType type, Handle x, Term gain, Term bias, double eps) {
  constexpr const char* name = "batch_norm";
  if (rank(x) < 2) {
    fail<ShapeError>("{}: the shape {} is not [batch, channels, ...]", name, to_string(shape(x)));
  }
  const DType working = working_type(type);
  const Shape channels{shape(x)[1]};
  const auto along_channels = [&](const char* role, Term term) {
    Handle value = convert(name, std::move(term), working);
    if (!broadcasts_to(shape(value), channels)) {
      fail<ShapeError>("{}: a {} of shape {} does not fit axis 1 of the shape {}", name, role,
                       to_string(shape(value)), to_string(shape(x)));
    }
    return rank(value) == 0 ? value : with_trailing_ones(std::move(value), rank(x) - 2);
  };
  const Handle scale = along_channels("gain", std::move(gain));
  const Handle offset = along_channels("bias", std::move(bias));
  Axes axes = last_axes(rank(x) - 1);
  axes[axes.size() - 1] = 0;
  const Reduction over(name, x, axes, /*keep=*/true);
  const Standardized it(cast(std::move(x), working), over, eps);
  return {cast(it.y * scale + offset, type), cast(reshaped(it.mean + it.error, channels), type),
          cast(reshaped(it.variance, channels), type)};
}

Handle cross_entropy(Handle logits, Handle labels) {
  constexpr const char* name = "cross_entropy";
  require_whole(name, labels);
  const Reduction classes(name, logits, rank(logits) > 1 ? 1 : 0, /*keep=*/true);
  classes.require_elements();
  const bool soft = is_float(dtype(labels));
  const Shape wanted = soft ? shape(logits) : spliced(shape(logits), classes.axes[0], 1, {});
  if (shape(labels) != wanted) {
    fail<ShapeError>("{}: logits of shape {} take {} labels of shape {}, not {}", name,
                     to_string(shape(logits)), soft ? "float" : "integer", to_string(wanted),
                     to_string(shape(labels)));
  }
  const DType type = inexact_type(dtype(logits));
  const Handle small = shifted(widened_inexact(std::move(logits)), classes);
  return cast((soft ? from_probabilities : from_classes)(small, classes, labels), type);
}

}  // namespace kiln::detail::ops
