#include "runtime/interop/borrow.hpp"

#include <vector>

#include "ir/support.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/buffers.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/interop/external_types.hpp"
#include "runtime/transfer/transfer.hpp"

namespace kiln::detail {
namespace runtime {
namespace {

/// The first and the last element that a layout touches, counted from the one at index 0.
struct Reach {
  std::int64_t first = 0, last = 0;
};

Reach reach_of(const char* operation, const Shape& shape,
               const std::vector<std::int64_t>& strides) {
  constexpr std::int64_t farthest = std::int64_t{1} << 52;
  Reach reach;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t span = 0;
    if (__builtin_mul_overflow(strides[axis], shape[axis] - 1, &span) || span > farthest ||
        span < -farthest) {
      fail<ValueError>("{}: no memory holds {} elements at a stride of {}", operation, shape[axis],
                       strides[axis]);
    }
    (span < 0 ? reach.first : reach.last) += span;
  }
  return reach;
}

std::vector<std::int64_t> strides_of(const char* operation, const Shape& shape,
                                     const Strides& given) {
  std::vector<std::int64_t> strides = ir::row_major_strides(shape);
  if (given.empty()) return strides;
  if (given.size() != shape.size()) {
    fail<ShapeError>("{}: the strides {} do not fit the shape {}", operation, to_string(given),
                     to_string(shape));
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) strides[axis] = given[axis];
  }
  return strides;
}

/// The memory as a stored tensor, or as a view of the flat range that it lies in.
Handle wrap_buffer(const ir::Type& type, BufferRef buffer, const ir::op::Strided& layout) {
  DeviceState& device = *buffer->device;
  if (type.count() == 0 ||
      (layout.offset == 0 && layout.strides == ir::row_major_strides(type.shape))) {
    return from_storage(type, device, {std::move(buffer)});
  }
  const ir::Type flat_type{type.dtype, {buffer->bytes / size_of(type.dtype)}};
  Handle flat = from_storage(flat_type, device, {std::move(buffer)});
  return record(layout, type, {&flat, 1});
}

}  // namespace

Handle borrow(const char* operation, const ir::Type& type, const void* pointer,
              std::uint64_t byte_offset, const BorrowOptions& options) {
  if (!checked_bytes(type)) {
    fail<ShapeError>("{}: no tensor can have the shape {}", operation, to_string(type.shape));
  }
  DeviceState& device = options.device ? state_of(*options.device) : host_device();
  const bool is_handle = device.info.target.language == ir::Language::opencl;
  const std::int64_t element = size_of(type.dtype);
  ir::op::Strided layout{strides_of(operation, type.shape, options.strides)};
  auto address = reinterpret_cast<Address>(pointer);
  std::int64_t bytes = 0;

  if (type.count() > 0) {
    if (pointer == nullptr) fail<ValueError>("{}: the pointer is null", operation);
    const std::int64_t alignment = is_handle ? element : size_of(real_type(type.dtype));
    if (((is_handle ? 0 : address) + byte_offset) % alignment != 0) {
      fail<ValueError>("{}: the address of {} elements must be a multiple of {}", operation,
                       ir::name_of(type.dtype), alignment);
    }
    const Reach reach = reach_of(operation, type.shape, layout.strides);
    layout.offset = is_handle ? static_cast<std::int64_t>(byte_offset) / element : -reach.first;
    if (layout.offset + reach.first < 0) {
      fail<ValueError>("{}: the strides lead to before the start of the OpenCL buffer", operation);
    }
    if (!is_handle) address += byte_offset + (reach.first * element);
    bytes = (layout.offset + reach.last + 1) * element;
  }

  device.driver().wait_for(options.stream);
  const BufferRef buffer = borrow_buffer(device, address, bytes);
  Handle value = wrap_buffer(type, buffer, layout);
  buffer->release = options.release;  // last, since it must not run if this throws
  return value;
}

}  // namespace runtime

Handle borrow(DType dtype, const void* pointer, const Shape& shape, const BorrowOptions& options) {
  return runtime::borrow("borrow", {dtype, shape}, pointer, 0, options);
}

void copy_out(const Handle& value, void* pointer, const Device& device, void* stream) {
  const std::int64_t bytes = value.get()->bytes();
  if (pointer == nullptr && bytes > 0) fail<ValueError>("copy_to: the pointer is null");
  const runtime::Buffer& buffer = runtime::checked_buffer(value);
  runtime::Driver& driver = state_of(device).driver();
  driver.wait_for(stream);
  runtime::copy_between(state_of(device), reinterpret_cast<runtime::Address>(pointer), buffer,
                        bytes);
  driver.signal(stream);
}

}  // namespace kiln::detail

kiln::NativeHandles kiln::native_handles(const Device& device) {
  NativeHandles result;
  detail::state_of(device).driver().with_native([&](const detail::runtime::NativeHandles& handles) {
    result = {handles.context, handles.queue, handles.device, handles.ordinal};
  });
  return result;
}
