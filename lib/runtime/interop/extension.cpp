#include "kiln/detail/extension.hpp"

#include <utility>

#include "ir/support.hpp"
#include "runtime/evaluate/buffers.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/graph/tape.hpp"
#include "runtime/interop/external_types.hpp"

namespace kiln::detail {

Unwritten unwritten(DType dtype, const Shape& shape, const Device& device) {
  const ir::Type type{dtype, shape};
  if (!runtime::checked_bytes(type)) {
    fail<ShapeError>("no tensor can have the shape {}", to_string(shape));
  }
  runtime::BufferRef buffer = runtime::allocate(state_of(device), type.bytes());
  auto* data = reinterpret_cast<std::byte*>(buffer->address);
  return {runtime::from_storage(type, state_of(device), {std::move(buffer)}), data};
}

const std::byte* elements_of(const Handle& value) {
  runtime::checked_buffer(value);
  PendingNode& node = *value.get();
  return reinterpret_cast<const std::byte*>(runtime::buffer_on(node, *node.device).address);
}

DType element_type(const Handle& value) noexcept { return runtime::type_of(value).dtype; }

bool is_differentiated(const Handle& value) { return runtime::Tape::is_followed(value); }

Handle with_transpose(const Handle& x, Handle y, std::function<Handle(const Handle&)> transpose) {
  runtime::Tape::note_linear_call(y, x, std::move(transpose));
  return y;
}

}  // namespace kiln::detail
