#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "kiln/any_tensor.hpp"
#include "kiln/eval.hpp"

namespace kiln {

namespace detail {

/// A tensor in host memory, contiguous and in row-major order: `HostInput` or `HostOutput`.
template <class Void>
class HostView : public TensorType {
 public:
  /// Describes the memory at `data`.
  HostView(const TensorType& type, Void* data) : TensorType(type), data_(data) {}
  /// The elements. Throws `ValueError` unless they are `T`.
  template <Element T>
  [[nodiscard]] auto elements() const {
    using Qualified = std::conditional_t<std::is_const_v<Void>, const T, T>;
    require(dtype_of<T>);
    return std::span(static_cast<Qualified*>(data_), static_cast<std::size_t>(size()));
  }

 private:
  Void* data_;
};

}  // namespace detail

/// An operand of a host function.
using HostInput = detail::HostView<const void>;
/// A result of a host function, which must write every element.
using HostOutput = detail::HostView<void>;

/// How one call of a `DeviceKernel` is launched.
struct KernelLaunch {
  /// Along the one axis of the grid. It is rounded up to whole groups.
  std::int64_t threads = 0;
  /// The kernel's last parameters, each a 64-bit integer.
  std::vector<std::int64_t> arguments = {};
};

/// A kernel in CUDA C or OpenCL C. Its parameters are a pointer to each operand, a pointer to each
/// result, and the launch's arguments.
struct DeviceKernel {
  /// The whole source. If it is empty there is no kernel.
  std::string source = {};
  /// The `extern "C" __global__` or `__kernel` function. If left out, the operation's name.
  std::string entry = {};
  /// The threads in a block or work-group.
  int group_size = 128;
  /// Given the operands' types. If left out, there is a thread for each element of the first result
  /// and their number is the one argument.
  std::function<KernelLaunch(std::span<const TensorType>)> launch = nullptr;
};

/// An operation of the user's: a shape rule, and at least one of `host`, `cuda` and `opencl`. The
/// functions may be called from any thread, and their results must follow from their arguments.
struct CustomOpDefinition {
  /// The results' types, given the operands'. It runs at the call, and may throw.
  std::function<std::vector<TensorType>(std::span<const TensorType>)> shape = nullptr;
  /// Computes the results on the CPU, and for any device that has no kernel.
  std::function<void(std::span<const HostInput>, std::span<const HostOutput>)> host = nullptr;
  /// Computes the results on a CUDA device.
  DeviceKernel cuda = {};
  /// Computes the results on an OpenCL device.
  DeviceKernel opencl = {};
  /// The gradient for each operand, given the operands, the results and the results' gradients.
  std::function<std::vector<AnyTensor>(std::span<const AnyTensor>, std::span<const AnyTensor>,
                                       std::span<const AnyTensor>)>
      gradient = nullptr;
};

/// An operation made by `custom_op`. Calls are lazy, as those of Kiln's own operations are.
class KILN_API CustomOp {
 public:
  /// Throws `ValueError` if the definition is not complete.
  CustomOp(std::string name, CustomOpDefinition definition);

  /// Applies an operation that has one result, of the first operand's element type.
  template <TensorLike X, TensorLike... Xs>
  [[nodiscard]] Tensor<value_t<X>> operator()(const X& x, const Xs&... xs) const {
    return std::get<0>(call<value_t<X>>(x, xs...));
  }

  /// Applies an operation whose results have the element types `Results`.
  template <Element... Results, TensorLike... Xs>
  [[nodiscard]] std::tuple<Tensor<Results>...> call(const Xs&... xs) const {
    std::vector results = record(detail::handles_of(xs...), {detail::dtype_of<Results>...});
    auto next = results.begin();
    return {detail::wrap<Results>(std::move(*next++))...};
  }

 private:
  [[nodiscard]] std::vector<detail::Handle> record(std::vector<detail::Handle> operands,
                                                   const std::vector<detail::DType>& dtypes) const;

  std::string name_;
  std::shared_ptr<const CustomOpDefinition> definition_;
};

/// Defines an operation. Do it once and keep the result: plans are cached for each definition.
[[nodiscard]] inline CustomOp custom_op(std::string name, CustomOpDefinition definition) {
  return {std::move(name), std::move(definition)};
}

}  // namespace kiln
