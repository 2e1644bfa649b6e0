// Standardises the columns of an Eigen matrix. Kiln reads Eigen's memory where it lies, and Eigen
// reads Kiln's result where it lies.

#include <dlpack/dlpack.h>

#include <Eigen/Core>
#include <iostream>
#include <kiln/kiln.hpp>
#include <memory>

namespace kl = kiln;

int main() {
  Eigen::MatrixXf samples(3, 2);
  samples << 1, 10, 2, 30, 3, 20;

  // Eigen stores columns, which the strides say. Borrowed host memory is on the CPU.
  const kl::Tensor x = kl::borrow(samples.data(), {samples.rows(), samples.cols()},
                                  {.strides = {samples.rowStride(), samples.colStride()}});
  const kl::Tensor z = (x - kl::mean(x, 0)) / kl::stddev(x, 0, {.ddof = 1});

  const auto give_back = [](DLManagedTensor* tensor) { tensor->deleter(tensor); };
  const std::unique_ptr<DLManagedTensor, decltype(give_back)> shared(kl::to_dlpack(z));
  using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Eigen::Map<const RowMajor> standardised(static_cast<const float*>(shared->dl_tensor.data),
                                                samples.rows(), samples.cols());

  std::cout << standardised << "\nSum of squares: " << standardised.squaredNorm() << '\n';
}
