// Hands a `cudaMalloc` buffer and a stream to Kiln, and takes the result back on that stream. No
// tensor is copied, and the host does not wait between the three stages.

#include <cuda_runtime_api.h>
#include <dlpack/dlpack.h>

#include <iostream>
#include <kiln/kiln.hpp>
#include <stdexcept>
#include <vector>

namespace kl = kiln;

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void run(const kl::Device& gpu) {
  std::vector<float> values(1 << 20, 3);
  const std::size_t bytes = values.size() * sizeof(float);
  cudaStream_t stream = nullptr;
  void* input = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaMalloc(&input, bytes));

  // The application's own work fills the buffer.
  check(cudaMemcpyAsync(input, values.data(), bytes, cudaMemcpyHostToDevice, stream));

  // Kiln's kernel waits for that, and the stream then waits for the kernel. Kiln frees the buffer
  // when the last tensor that reads it has gone.
  const kl::Tensor x =
      kl::borrow<float>(input, {values.size()},
                        {.device = gpu, .stream = stream, .release = [input] { cudaFree(input); }});
  DLManagedTensor* y = kl::to_dlpack(kl::sqrt(x * x + 16), stream);

  // The application goes on with Kiln's own buffer.
  check(cudaMemcpyAsync(values.data(), y->dl_tensor.data, bytes, cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  y->deleter(y);
  check(cudaStreamDestroy(stream));

  std::cout << "The last result is " << values.back() << ", after " << kl::stats().transfers
            << " transfers by Kiln\n";
}

}  // namespace

int main() {
  try {
    run(kl::device("cuda"));
  } catch (const std::exception& error) {
    std::cerr << "Error: " << error.what() << '\n';
    return 1;
  }
}
