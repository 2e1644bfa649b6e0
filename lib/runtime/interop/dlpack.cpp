#include <dlpack/dlpack.h>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "ir/support.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/buffers.hpp"
#include "runtime/interop/borrow.hpp"

namespace kiln::detail {
namespace {

/// `kDLBool`, which headers before DLPack 0.8 lack.
constexpr std::uint8_t bool_code = 6;

DLDataType dlpack_type(DType dtype) {
  std::uint8_t code = kDLFloat;
  if (dtype == DType::boolean) code = bool_code;
  if (dtype == DType::bf16) code = kDLBfloat;
  if (is_signed(dtype)) code = kDLInt;
  if (is_unsigned(dtype)) code = kDLUInt;
  if (is_complex(dtype)) code = kDLComplex;
  return {code, static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

bool operator==(const DLDataType& a, const DLDataType& b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

std::string describe(const DLDataType& type) {
  for (auto i = 0; i <= static_cast<int>(DType::c128); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (dlpack_type(dtype) == type) return std::string(ir::name_of(dtype));
  }
  return fmt::format("DLPack's type {} of {} bits and {} lanes", type.code, type.bits, type.lanes);
}

DLDevice dlpack_device(const runtime::DeviceInfo& info) {
  const int number = std::stoi(info.id.substr(info.id.find(':') + 1));
  if (info.target.is_host()) return {kDLCPU, 0};
  return {info.target.language == ir::Language::cuda ? kDLCUDA : kDLOpenCL, number};
}

Device find_device(const DLDevice& where) {
  switch (where.device_type) {
    case kDLCPU:
    case kDLCUDAHost: return device("cpu");
    case kDLCUDA:
    case kDLCUDAManaged: return device(fmt::format("cuda:{}", where.device_id));
    case kDLOpenCL: return device(fmt::format("opencl:{}", where.device_id));
    default:
      fail<DeviceError>("from_dlpack: Kiln has no back end for DLPack's device type {}",
                        static_cast<int>(where.device_type));
  }
}

/// The layout of `DLManagedTensorVersioned`, which older headers, such as Debian 12's, lack.
struct Versioned {
  static constexpr std::uint64_t read_only = 1;

  std::uint32_t major = 1, minor = 0;
  void* manager_ctx = nullptr;
  void (*deleter)(DLManagedTensorVersioned*) = nullptr;
  std::uint64_t flags = read_only;
  DLTensor dl_tensor{};
};

/// What a tensor's deleter takes. Another library has compiled it for the real type.
DLManagedTensor* as_declared(DLManagedTensor* tensor) { return tensor; }
DLManagedTensorVersioned* as_declared(Versioned* tensor) {
  return reinterpret_cast<DLManagedTensorVersioned*>(tensor);
}

#ifdef DLPACK_FLAG_BITMASK_READ_ONLY
static_assert(Versioned::read_only == DLPACK_FLAG_BITMASK_READ_ONLY);
static_assert(offsetof(Versioned, dl_tensor) == offsetof(DLManagedTensorVersioned, dl_tensor));
#endif

/// What an exported tensor points into. Its reference keeps the buffer from being overwritten.
template <class Managed>
struct Export {
  runtime::BufferRef buffer;
  std::vector<std::int64_t> shape, strides;
  Managed managed{};
};

template <class Managed>
Managed* export_tensor(const Handle& value, void* stream) {
  PendingNode& node = *value.get();
  runtime::checked_buffer(value);
  auto owner = std::make_unique<Export<Managed>>();
  owner->buffer = &runtime::buffer_on(node, *node.device);
  node.device->driver().signal(stream);

  owner->shape.assign(node.type.shape.begin(), node.type.shape.end());
  owner->strides = ir::row_major_strides(node.type.shape);
  Managed& managed = owner->managed;
  managed.dl_tensor = {.data = reinterpret_cast<void*>(owner->buffer->address),
                       .device = dlpack_device(node.device->info),
                       .ndim = static_cast<int>(owner->shape.size()),
                       .dtype = dlpack_type(node.type.dtype),
                       .shape = owner->shape.data(),
                       .strides = owner->strides.data(),
                       .byte_offset = 0};
  managed.deleter = [](auto* self) {
    delete static_cast<Export<Managed>*>(reinterpret_cast<Managed*>(self)->manager_ctx);
  };
  managed.manager_ctx = owner.release();
  return &managed;
}

template <class Managed>
Handle import_tensor(DType dtype, Managed* tensor, void* stream) {
  if (tensor == nullptr) fail<ValueError>("from_dlpack: the tensor is null");
  const DLTensor& view = tensor->dl_tensor;
  if (view.dtype != dlpack_type(dtype)) {
    fail<ValueError>("from_dlpack: the tensor holds {}, not {}", describe(view.dtype),
                     ir::name_of(dtype));
  }
  if (view.ndim < 0 || view.ndim > int{max_rank} || (view.ndim > 0 && view.shape == nullptr)) {
    fail<ShapeError>(
        "from_dlpack: a tensor must have a shape of rank 0 to {}, and this has rank {}", max_rank,
        view.ndim);
  }
  BorrowOptions options{.device = find_device(view.device), .stream = stream};
  // Pinned memory is read by the CPU, which has no queue that could wait for the stream.
  if (view.device.device_type == kDLCUDAHost) runtime::finish_cuda_stream(stream);
  if (view.strides != nullptr) options.strides = Strides(std::span(view.strides, view.ndim));
  if (tensor->deleter != nullptr)
    options.release = [tensor] { tensor->deleter(as_declared(tensor)); };
  return runtime::borrow("from_dlpack", {dtype, std::span(view.shape, view.ndim)}, view.data,
                         view.byte_offset, options);
}

}  // namespace

DLManagedTensor* to_dlpack(const Handle& value, void* stream) {
  return export_tensor<DLManagedTensor>(value, stream);
}

DLManagedTensorVersioned* to_dlpack_versioned(const Handle& value, void* stream) {
  return as_declared(export_tensor<Versioned>(value, stream));
}

Handle from_dlpack(DType dtype, DLManagedTensor* tensor, void* stream) {
  return import_tensor(dtype, tensor, stream);
}

Handle from_dlpack(DType dtype, DLManagedTensorVersioned* tensor, void* stream) {
  auto* versioned = reinterpret_cast<Versioned*>(tensor);
  // Another major version may lay out all that follows the flags differently.
  if (versioned != nullptr && versioned->major != 1) {
    fail<ValueError>("from_dlpack: the tensor is of DLPack {}.{}, and Kiln reads version 1",
                     versioned->major, versioned->minor);
  }
  return import_tensor(dtype, versioned, stream);
}

}  // namespace kiln::detail
