#include "runtime/graph/recorder.hpp"

#include "runtime/device/device_state.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/graph/tape.hpp"
#include "runtime/support/lifetime.hpp"

namespace kiln::detail::runtime {

/// Lets its thread keep spares until it ends: enough for the turns of a loop that are rolled at
/// once.
struct Recorder::Keeper {
  Keeper() { of_this_thread().room_ = 2048; }
  ~Keeper() {
    Recorder& recorder = of_this_thread();
    while (recorder.spares_ != nullptr) ::operator delete(recorder.allocate());
    recorder.room_ = 0;
  }
};

[[gnu::noinline]] void* Recorder::allocate_anew() {
  PerThread<Keeper>::get();
  return ::operator new(sizeof(PendingNode));
}

void place(PendingNode& node) {
  constexpr auto relaxed = std::memory_order_relaxed;
  Placement strongest = Placement::scalar;
  for (const Handle& operand : node.operands.handles())
    strongest = std::max(strongest, operand.get()->placement.load(relaxed));
  bool are_apart = false;
  for (const Handle& operand : node.operands.handles()) {
    if (operand.get()->placement.load(relaxed) != strongest) continue;
    are_apart |= node.device != nullptr && node.device != operand.get()->device;
    node.device = operand.get()->device;
  }
  if (are_apart || node.device == nullptr) node.device = &state_of(current_device());
  const bool is_generated = strongest == Placement::scalar && !node.type.shape.empty();
  node.placement.store(is_generated ? Placement::generated : strongest, relaxed);
}

[[gnu::noinline]] void inherit_marks(PendingNode& node, const PendingNode& operand) {
  constexpr auto relaxed = std::memory_order_relaxed;
  node.traced |= operand.traced;
  node.failures.store(std::max(node.failures.load(relaxed), operand.failures.load(relaxed)),
                      relaxed);
  if (operand.loop.has_siblings.load(relaxed)) node.loop.has_siblings.store(true, relaxed);
}

void note_on_tapes(const Handle& value) { Tape::note(value, value.get()->operands.handles()); }

[[gnu::flatten]] Handle make_node(ir::Operation&& operation, const ir::Type& type,
                                  std::span<Handle> operands) {
  Handle handle = make(std::move(operation), type.dtype, type.shape, type.count(), operands);
  PendingNode& node = *handle.get();
  node.traced |= std::holds_alternative<ir::op::Parameter>(node.operation);
  if (std::holds_alternative<ir::op::Concatenate>(node.operation)) {
    for (const Handle& part : node.operands.handles()) {
      if (!part.get()->is_stored()) node.joins = std::max(node.joins, part.get()->joins);
    }
    ++node.joins;
  }
  return handle;
}

Handle record(ir::Operation operation, const ir::Type& type, std::span<Handle> operands) {
  Handle handle = make_node(std::move(operation), type, operands);
  if (std::ranges::any_of(handle.get()->operands.handles(), is_taped)) note_on_tapes(handle);
  return handle;
}

[[gnu::flatten]] Handle record(ir::Literal scalar) {
  return make(ir::op::Scalar{.value = scalar}, scalar.dtype, Shape(), 1, std::span<Handle, 0>());
}

Handle from_storage(const ir::Type& type, DeviceState& device, Storage storage) {
  Handle handle(new (Recorder::of_this_thread().allocate())
                    PendingNode(ir::op::Input{}, type.dtype, type.shape, type.count()));
  PendingNode& node = *handle.get();
  node.device = &device;
  node.storage = std::move(storage);
  node.stored.store(true, std::memory_order_relaxed);
  return handle;
}

}  // namespace kiln::detail::runtime
