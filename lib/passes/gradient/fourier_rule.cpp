// The pullback of a Fourier transform, which is linear: its adjoint, the transform the other way.

#include "passes/gradient/rules.hpp"

namespace kiln::detail::passes::gradient {
namespace {

/// Half a spectrum, with `factor` on each frequency that also stands for its mirror image.
Value with_mirrored_scaled(Value spectrum, std::int64_t axis, std::int64_t length, double factor) {
  const Value k = coordinate(*spectrum.graph, index_type(length + 1), shape_of(spectrum), axis);
  const Value re = real(spectrum);
  const Value weight = select((k > 0) & (k <= (length - 1) / 2), re.constant(factor), 1);
  return complex(re * weight, imag(spectrum) * weight);
}

}  // namespace

void rule(const Step& step, const op::Fourier& fourier) {
  using enum op::FourierKind;
  const std::int64_t axis = fourier.axis;
  const auto transform = [&](op::FourierKind kind, Value g) {
    return add_node(op::Fourier{kind, axis, fourier.libraries}, {g},
                    ir::Type{step.x().dtype(), shape_of(step.x())});
  };
  switch (fourier.kind) {
    case forward: step.give(0, transform(backward, step.g)); break;
    case backward: step.give(0, transform(forward, step.g)); break;
    case real_forward:
      step.give(0, transform(real_backward,
                             with_mirrored_scaled(step.g, axis, shape_of(step.x())[axis], 0.5)));
      break;
    case real_backward:
      step.give(0, with_mirrored_scaled(transform(real_forward, step.g), axis,
                                        shape_of(step.y)[axis], 2));
      break;
  }
}

}  // namespace kiln::detail::passes::gradient
