#include "runtime/graph/tape.hpp"

#include <mutex>
#include <utility>

#include "ir/builder/composites.hpp"
#include "ir/regions.hpp"
#include "runtime/graph/export.hpp"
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

/// Integers and bools have no gradient, but the graph of a placeholder needs all its values.
bool belongs_on_tape(const PendingNode& node) {
  const DType dtype = node.type.dtype;
  return node.traced || is_float(dtype) || is_complex(dtype) || ir::is_tuple(node.operation);
}

/// A loop's count of turns is no part of a plan's key, but its gradient keeps a value for each.
void encode_turns(const ir::Operation& operation, std::vector<std::uint64_t>& words) {
  const auto* loop = std::get_if<ir::op::For>(&operation);
  if (loop != nullptr) words.push_back(loop->turns);
  if (loop == nullptr && !std::holds_alternative<ir::op::Checkpoint>(operation)) return;
  for (const ir::Graph* subgraph : ir::subgraphs_of(operation)) {
    for (const ir::Node& node : subgraph->nodes) encode_turns(node.operation, words);
  }
}

}  // namespace

Handle alias(Handle x) {
  const ir::Type& type = type_of(x);
  return make_node(ir::op::Reshape{}, type, {&x, 1});
}

Tape::Lease Tape::start(Arguments arguments) {
  Tape* tape = idle_tape();
  if (tape == nullptr) tape = new Tape();
  tape->arguments_.store(arguments, relaxed);
  tape->serial_.store(++immortal<IdleTapes>().started, relaxed);
  const std::scoped_lock guard(tape->lock_);
  tape->running_ = true;
  return Lease(tape);
}

void Tape::Return::operator()(Tape* tape) const noexcept {
  tape->stop();
  tape->items_.clear();
  tape->edges_.clear();
  tape->restatements_.clear();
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

Handle Tape::parameter(const ir::Type& type) {
  const std::scoped_lock guard(lock_);
  const auto index = static_cast<std::uint32_t>(items_.size());
  Handle argument = make_node(ir::op::Parameter{serial_, index}, type, {});
  append(Kind::parameter, argument, {});
  return argument;
}

std::uint32_t Tape::position_of(const Handle& value) {
  const std::scoped_lock guard(lock_);
  return locate(value);
}

void Tape::stop() {
  {
    const std::scoped_lock guard(lock_);
    if (!std::exchange(running_, false)) return;
  }
  bool nested = false;
  for (const Item& item : items_) {
    if (item.kind == Kind::capture) {
      nested |= is_followed(item.value);
    } else {
      item.value.get()->tape.store(nullptr, relaxed);
    }
  }
  if (nested && arguments_.load(relaxed) == Arguments::values) hand_on();
}

/// Notes each value again, on the tape that its operands now have.
void Tape::hand_on() {
  std::vector<Handle> operands;
  for (const Item& item : items_) {
    operands.clear();
    for (const ir::NodeId operand : operands_of(item)) operands.push_back(items_[operand].value);
    if (item.kind == Kind::operation) note(item.value, operands);
    if (item.kind == Kind::restated) restate(item.value, operands, restatements_[item.restatement]);
  }
}

[[gnu::noinline]] void Tape::note(const Handle& value, std::span<const Handle> operands) {
  Tape* tape = innermost(operands);
  if (tape == nullptr || !belongs_on_tape(*value.get())) return;
  const std::scoped_lock guard(tape->lock_);
  if (tape->running_) tape->append(Kind::operation, value, operands);
}

void Tape::note_composite(ir::op::Composite function, std::span<const Handle> operands) {
  if (is_followed(operands[1])) restate(operands[1], operands, {std::move(function)});
}

void Tape::note_linear_call(const Handle& y, const Handle& x, LinearMap transpose) {
  restate(y, {&x, 1}, {ir::op::LinearCall{}, std::move(transpose)});
}

void Tape::restate(const Handle& y, std::span<const Handle> operands, Restatement restatement) {
  Tape* tape = innermost(operands);
  if (tape == nullptr) return;
  const std::scoped_lock guard(tape->lock_);
  if (!tape->running_) return;
  tape->restatements_.push_back(std::move(restatement));
  tape->append(Kind::restated, y, operands);
  tape->items_.back().restatement = static_cast<std::uint32_t>(tape->restatements_.size() - 1);
}

bool Tape::is_followed(const Handle& x) { return is_taped(x) && !is_element(x); }

bool Tape::is_element(const Handle& x) {
  const Tape* tape = x.get()->tape.load(std::memory_order_acquire);
  return tape != nullptr && tape->arguments_.load(relaxed) == Arguments::elements;
}

// What follows from a placeholder must stay on its tape, so there the value is marked instead.
Handle Tape::unfollowed(Handle x) {
  if (!is_followed(x)) return x;
  Handle constant = alias(x);
  if (is_traced(x)) {
    restate(constant, std::array{x, x}, {ir::op::Composite{ir::CompositeKind::stop_gradient}});
  }
  return constant;
}

ir::Graph Tape::to_graph() const {
  Exporter exporter;
  for (const Item& item : items_) {
    if (item.is_input()) {
      exporter.add_input(type_of(item.value));
    } else {
      exporter.add(operation_of(item), type_of(item.value), operands_of(item));
    }
  }
  return std::move(exporter).finish();
}

void Tape::encode(std::vector<std::uint64_t>& words) const {
  for (const Item& item : items_) {
    words.push_back(static_cast<std::uint64_t>(item.kind) | std::uint64_t{item.operand_count} << 8);
    ir::encode(type_of(item.value), words);
    if (!item.is_input()) {
      ir::encode(operation_of(item), words);
      encode_turns(operation_of(item), words);
    }
    for (const ir::NodeId operand : operands_of(item)) words.push_back(operand);
  }
}

Definitions Tape::definitions() const {
  Definitions all;
  for (const Item& item : items_) {
    if (!item.is_input()) add_definitions(item.value.get()->definitions, all);
  }
  return all;
}

/// What follows from an element belongs to its lambda, even if a later tape has another operand.
Tape* Tape::innermost(std::span<const Handle> values) {
  const auto depth = [](const Tape* tape) {
    return std::pair{tape->arguments_.load(relaxed) == Arguments::elements, tape->serial_.load()};
  };
  Tape* found = nullptr;
  for (const Handle& value : values) {
    Tape* tape = value.get()->tape.load(std::memory_order_acquire);
    if (tape != nullptr && (found == nullptr || depth(tape) > depth(found))) found = tape;
  }
  return found;
}

std::uint32_t Tape::locate(const Handle& value) {
  if (value.get()->tape.load(relaxed) == this) return value.get()->tape_position;
  items_.push_back({value});
  return static_cast<std::uint32_t>(items_.size() - 1);
}

void Tape::append(Kind kind, const Handle& value, std::span<const Handle> operands) {
  const auto first = static_cast<std::uint32_t>(edges_.size());
  for (const Handle& operand : operands) edges_.push_back(locate(operand));
  items_.push_back({value, kind, first, static_cast<std::uint32_t>(operands.size())});
  value.get()->tape_position = static_cast<std::uint32_t>(items_.size() - 1);
  value.get()->tape.store(this, std::memory_order_release);
}

const ir::Operation& Tape::operation_of(const Item& item) const {
  return item.kind == Kind::restated ? restatements_[item.restatement].operation
                                     : item.value.get()->operation;
}

}  // namespace kiln::detail::runtime
