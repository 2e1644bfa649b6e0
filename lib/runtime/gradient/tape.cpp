#include "runtime/gradient/tape.hpp"

#include <mutex>
#include <utility>

#include "runtime/graph/node.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/support/lifetime.hpp"

namespace kiln::detail::runtime {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

struct IdleTapes {
  ShortLock lock;
  std::vector<Tape*> tapes;
  std::atomic<std::uint64_t> started = 0;
};

Tape* idle_tape() {
  auto& idle = immortal<IdleTapes>();
  const std::scoped_lock guard(idle.lock);
  if (idle.tapes.empty()) return nullptr;
  Tape* tape = idle.tapes.back();
  idle.tapes.pop_back();
  return tape;
}

/// Integers and bools have no gradient, and a lambda's values belong to its region.
bool can_be_followed(const PendingNode& node) {
  const DType dtype = node.type.dtype;
  return !node.traced && (is_float(dtype) || is_complex(dtype) || ir::is_tuple(node.operation));
}

/// A new node with the same value, on the same device and on no tape.
Handle alias(Handle x) {
  const ir::Type& type = type_of(x);
  return make_node(ir::op::Reshape{}, type, {&x, 1});
}

}  // namespace

Tape::Lease Tape::start() {
  Tape* tape = idle_tape();
  if (tape == nullptr) tape = new Tape();
  tape->serial_.store(++immortal<IdleTapes>().started, relaxed);
  const std::scoped_lock guard(tape->lock_);
  tape->running_ = true;
  return Lease(tape);
}

void Tape::Return::operator()(Tape* tape) const noexcept {
  tape->stop();
  tape->items_.clear();
  tape->edges_.clear();
  auto& idle = immortal<IdleTapes>();
  const std::scoped_lock guard(idle.lock);
  idle.tapes.push_back(tape);
}

Handle Tape::follow(Handle x) {
  Handle argument = alias(x);
  const std::scoped_lock guard(lock_);
  append(Kind::operation, argument, {&x, 1});
  return argument;
}

void Tape::stop() {
  {
    const std::scoped_lock guard(lock_);
    if (!std::exchange(running_, false)) return;
  }
  bool nested = false;
  for (const Item& item : items_) {
    if (item.kind == Kind::constant) {
      nested |= is_followed(item.value);
    } else if (item.value) {
      item.value.get()->tape.store(nullptr, relaxed);
    }
  }
  if (!nested) return;
  std::vector<Handle> handles;
  for (std::size_t i = 0; i < items_.size(); ++i) {
    const Item& item = items_[i];
    handles.clear();
    for (const std::uint32_t operand : operands(item)) handles.push_back(items_[operand].value);
    if (item.kind == Kind::operation) note(item.value, handles);
    if (item.kind == Kind::rule) note_rule(items_[i + 1].value, handles[0], item.rule);
  }
}

void Tape::note(const Handle& value, std::span<const Handle> operands) {
  Tape* tape = innermost(operands);
  if (tape == nullptr || !can_be_followed(*value.get())) return;
  const std::scoped_lock guard(tape->lock_);
  if (tape->running_) tape->append(Kind::operation, value, operands);
}

void Tape::note_rule(const Handle& y, const Handle& x, GradientRule rule) {
  Tape* tape = innermost({&x, 1});
  if (tape == nullptr) return;
  const std::scoped_lock guard(tape->lock_);
  if (!tape->running_) return;
  tape->append(Kind::rule, {}, {&x, 1});
  tape->items_.back().rule = std::move(rule);
  tape->append(Kind::result, y, {});
}

Handle Tape::unfollowed(Handle x) { return is_followed(x) ? alias(std::move(x)) : x; }

bool Tape::is_followed(const Handle& x) { return x.get()->tape.load(relaxed) != nullptr; }

std::uint32_t Tape::position_of(const Handle& value) {
  const std::scoped_lock guard(lock_);
  return locate(value);
}

Tape* Tape::innermost(std::span<const Handle> values) {
  Tape* found = nullptr;
  for (const Handle& value : values) {
    Tape* tape = value.get()->tape.load(std::memory_order_acquire);
    if (tape != nullptr && (found == nullptr || tape->serial_ > found->serial_)) found = tape;
  }
  return found;
}

std::uint32_t Tape::locate(const Handle& value) {
  if (value.get()->tape.load(relaxed) == this) return value.get()->tape_position;
  items_.push_back({Kind::constant, value});
  return static_cast<std::uint32_t>(items_.size() - 1);
}

void Tape::append(Kind kind, const Handle& value, std::span<const Handle> operands) {
  const auto first = static_cast<std::uint32_t>(edges_.size());
  for (const Handle& operand : operands) edges_.push_back(locate(operand));
  items_.push_back({kind, value, first, static_cast<std::uint32_t>(operands.size())});
  if (!value) return;
  value.get()->tape_position = static_cast<std::uint32_t>(items_.size() - 1);
  value.get()->tape.store(this, std::memory_order_release);
}

}  // namespace kiln::detail::runtime
