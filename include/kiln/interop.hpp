#pragma once

#include <concepts>
#include <functional>
#include <optional>

#include "kiln/tensor.hpp"

/// As in `<dlpack/dlpack.h>`, which a program needs only if it looks inside.
struct DLManagedTensor;
/// Its successor in DLPack 1.
struct DLManagedTensorVersioned;

namespace kiln {

/// The elements from one index to the next along each axis: `{1, rows}`. They may be 0 or negative.
class Strides : public Shape {
 public:
  using Shape::Shape;
};

/// Where borrowed memory is, and how it is laid out.
struct BorrowOptions {
  /// If left out, the elements are contiguous and in row-major order.
  Strides strides = {};
  /// If left out, the CPU. On CUDA the pointer is a device pointer of the primary context; on
  /// OpenCL it is a `cl_mem` of the context that `native_handles` gives.
  std::optional<Device> device = std::nullopt;
  /// The `cudaStream_t` or `cl_command_queue` whose work so far fills the memory. Null is CUDA's
  /// default stream, and no OpenCL queue.
  void* stream = nullptr;
  /// Runs once, on any thread, when no tensor needs the memory and the device has finished with it.
  /// It must not throw.
  std::function<void()> release = nullptr;
};

/// A device's objects in its driver. They stay Kiln's, and are null on the CPU.
struct NativeHandles {
  void* context = nullptr;  ///< the `CUcontext` or `cl_context`
  void* queue = nullptr;    ///< the `CUstream` or `cl_command_queue` that Kiln works on
  void* device = nullptr;   ///< the `cl_device_id`
  int ordinal = 0;          ///< CUDA's number for the device
};

/// What a program needs to make memory and queues that Kiln can share.
[[nodiscard]] KILN_API NativeHandles native_handles(const Device& device);

namespace detail {

[[nodiscard]] KILN_API Handle borrow(DType dtype, const void* pointer, const Shape& shape,
                                     const BorrowOptions& options);
[[nodiscard]] KILN_API DLManagedTensor* to_dlpack(const Handle& value, void* stream);
[[nodiscard]] KILN_API Handle from_dlpack(DType dtype, DLManagedTensor* tensor, void* stream);
[[nodiscard]] KILN_API DLManagedTensorVersioned* to_dlpack_versioned(const Handle& value,
                                                                     void* stream);
[[nodiscard]] KILN_API Handle from_dlpack(DType dtype, DLManagedTensorVersioned* tensor,
                                          void* stream);

}  // namespace detail

/// A tensor that reads other people's memory, with no copy, and never writes it. `pointer` is the
/// element at index 0. Keep the memory unchanged until `release` runs; if this throws, it does not.
template <Element T>
[[nodiscard]] Tensor<T> borrow(const void* pointer, const Shape& shape,
                               const BorrowOptions& options = {}) {
  return detail::wrap<T>(detail::borrow(detail::dtype_of<T>, pointer, shape, options));
}

/// The same for a typed pointer, from which `T` may be deduced.
template <class T = void, Element U>
[[nodiscard]] Tensor<U> borrow(const U* pointer, const Shape& shape,
                               const BorrowOptions& options = {}) {
  static_assert(std::same_as<T, void> || std::same_as<T, U>, "the pointer is of another type");
  return borrow<U>(static_cast<const void*>(pointer), shape, options);
}

/// Computes `x` and shares its memory, which is ready for work queued on `stream` from now on. The
/// consumer must not write it, and calls the deleter when its own work on it has finished.
template <TensorLike X>
[[nodiscard]] DLManagedTensor* to_dlpack(const X& x, void* stream = nullptr) {
  return detail::to_dlpack(detail::handle_of(x), stream);
}

/// The same in the structure of DLPack 1, whose flags say that the memory is read-only.
template <TensorLike X>
[[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned(const X& x, void* stream = nullptr) {
  return detail::to_dlpack_versioned(detail::handle_of(x), stream);
}

/// Borrows another library's tensor, after the work that is on `stream`, and calls its deleter when
/// done. If this throws, as it does when the type is not `T`, the tensor is still the caller's.
template <Element T>
[[nodiscard]] Tensor<T> from_dlpack(DLManagedTensor* tensor, void* stream = nullptr) {
  return detail::wrap<T>(detail::from_dlpack(detail::dtype_of<T>, tensor, stream));
}

/// The same for the structure of DLPack 1, read-only or not. Another major version is refused.
template <Element T, std::same_as<DLManagedTensorVersioned> Versioned>
[[nodiscard]] Tensor<T> from_dlpack(Versioned* tensor, void* stream = nullptr) {
  return detail::wrap<T>(detail::from_dlpack(detail::dtype_of<T>, tensor, stream));
}

}  // namespace kiln
