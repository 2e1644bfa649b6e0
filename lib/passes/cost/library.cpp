// A library's kernels cannot be seen, but all of them treat a product as a stack of matrix products
// in tiles of a fixed size, and a convolution as one whose sum runs over blocks of channels. They
// reach nearly the device's peak on the tiles that they compute, so what decides their time is how
// much of each tile is padding.

#include "passes/cost/library.hpp"

#include <algorithm>
#include <cmath>

#include "ir/typing/products.hpp"

namespace kiln::detail::passes {
namespace {

/// `batch` products of [rows, depth] and [depth, columns].
struct Gemm {
  double batch = 1, rows = 1, columns = 1, depth = 1;
};

double count(const Shape& shape) { return static_cast<double>(ir::element_count(shape)); }

double padded(double extent, double tile) { return std::ceil(extent / tile) * tile; }

Gemm as_gemm(const Shape& a, const Shape& result) {
  const auto rows = static_cast<double>(result[result.size() - 2]);
  const auto columns = static_cast<double>(result.back());
  return {count(result) / rows / columns, rows, columns, static_cast<double>(a.back())};
}

/// With the channels of x and of y padded to whole blocks.
Gemm as_gemm(const ir::op::Conv& conv, const ir::ConvRoles<Shape>& shapes, double block) {
  const auto groups = static_cast<double>(conv.groups);
  const double taps = count(shapes.w) / count(shapes.w[0]) / count(shapes.w[1]);
  const double positions = count(shapes.y) / count(shapes.y[1]);
  const double outputs = padded(count(shapes.w[0]) / groups, block);
  // A first layer's few channels have kernels of their own, which only go forwards.
  const double inputs = conv.kind == ir::op::ConvKind::forward ? count(shapes.w[1])
                                                               : padded(count(shapes.w[1]), block);
  switch (conv.kind) {
    case ir::op::ConvKind::forward: return {groups, positions, outputs, inputs * taps};
    case ir::op::ConvKind::backward_data: return {groups, positions, inputs, outputs * taps};
    default: return {groups, inputs * taps, outputs, positions};
  }
}

ir::ConvRoles<Shape> shapes_of(const ir::op::Conv& conv, const ir::ProductCall& call) {
  return ir::conv_roles(conv.kind, call.operands[0].shape, call.operands[1].shape,
                        call.result.shape);
}

/// Against `float`. Matrix units take the 16-bit floats and TF32.
double speed_of(const ir::ProductCall& call, const ir::Target& target) {
  const auto* conv = std::get_if<ir::op::Conv>(&call.operation);
  const bool tf32 =
      (conv != nullptr ? conv->options : std::get<ir::op::Matmul>(call.operation).options).tf32;
  if (call.result.dtype == DType::f64) return target.is_gpu() ? 1 : 0.5;
  if (!target.is_gpu()) return 1;
  return is_half(call.result.dtype) ? 12 : tf32 ? 6 : 1;
}

}  // namespace

double multiplications_in(const ir::ProductCall& call) {
  const auto* conv = std::get_if<ir::op::Conv>(&call.operation);
  if (conv == nullptr) return count(call.result.shape) * count(call.operands[0].shape.back());
  const ir::ConvRoles<Shape> shapes = shapes_of(*conv, call);
  return count(shapes.y) * count(shapes.w) / count(shapes.w[0]);
}

Estimate estimate(const ir::ProductCall& call, const ir::Target& target) {
  const ir::Rates& rates = target.rates;
  const auto* conv = std::get_if<ir::op::Conv>(&call.operation);
  const double lanes = target.vector_bytes / 4.0;
  const Gemm gemm = conv != nullptr
                        ? as_gemm(*conv, shapes_of(*conv, call), target.is_gpu() ? 1 : lanes)
                        : as_gemm(call.operands[0].shape, call.result.shape);
  // A tile's start and end cost as much as this many steps of its sum.
  const double tile = target.is_gpu() ? (conv != nullptr ? 64 : 32) : lanes;
  const double start_steps = 32;
  const double flops = 2 * gemm.batch * padded(gemm.rows, tile) * padded(gemm.columns, tile) *
                       (gemm.depth + start_steps);

  Estimate result;
  result.operations = multiplications_in(call);
  result.computing_ns = flops / (rates.library_flops_per_ns * speed_of(call, target));
  result.other_bytes =
      (count(call.operands[0].shape) + count(call.operands[1].shape) + count(call.result.shape)) *
      size_of(call.result.dtype);
  // A CPU's convolutions work on blocked copies of their tensors.
  if (conv != nullptr && !target.is_gpu()) result.other_bytes *= 3;
  result.ns_per_byte = 1 / rates.bytes_per_ns;
  // A GPU's small convolutions take several launches, to prepare indices and layouts.
  result.launching_ns = rates.library_call_ns * (conv != nullptr && target.is_gpu() ? 3 : 1);
  return result;
}

}  // namespace kiln::detail::passes
