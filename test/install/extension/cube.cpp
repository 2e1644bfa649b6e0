#include "cube.hpp"

#include <algorithm>
#include <kiln/custom_op.hpp>

namespace {

std::vector<kiln::TensorType> shape(std::span<const kiln::TensorType> operands) {
  return {operands[0]};
}

void host(std::span<const kiln::HostInput> in, std::span<const kiln::HostOutput> out) {
  std::ranges::transform(in[0].elements<float>(), out[0].elements<float>().begin(),
                         [](float x) { return x * x * x; });
}

constexpr const char* cuda = R"(
extern "C" __global__ void cube(const float* x, float* y, long long n) {
  const long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] * x[i] * x[i];
})";

constexpr const char* opencl = R"(
__kernel void cube(__global const float* x, __global float* y, long n) {
  const long i = get_global_id(0);
  if (i < n) y[i] = x[i] * x[i] * x[i];
})";

}  // namespace

kiln::Tensor<float> cube(const kiln::Tensor<float>& x) {
  static const kiln::CustomOp op =
      kiln::custom_op("cube", {.shape = shape, .host = host, .cuda = {cuda}, .opencl = {opencl}});
  return op(x);
}
