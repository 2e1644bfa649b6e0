#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/operation.hpp"
#include "kiln/detail/handle.hpp"
#include "runtime/device/memory.hpp"
#include "runtime/graph/definitions.hpp"
#include "runtime/graph/index_checks.hpp"

// A node is pending until it is stored, once, and then lets go of its operands. Threads agree
// through claims: only the thread that has claimed a pending node may look at its operands or store
// it. A node whose one reference comes from a claimed node needs no claim of its own, so an
// expression of temporaries costs one atomic operation, and unrelated graphs never wait for each
// other.

namespace kiln::detail {
namespace runtime {

class Tape;
class UnfinishedRun;

/// How much say a value has in where an operation on it runs. The highest among the operands
/// decide.
enum class Placement : std::uint8_t {
  scalar,     ///< made of scalars alone
  generated,  ///< made of nothing stored, as the coordinates of a gather are
  fixed,  ///< a user's tensor, or made of one: it is computed on its device and copied to others
};

/// A node's operands, without an allocation for the usual few. `release` lets go of them one by
/// one, since a recursion over a long chain would overflow the stack.
class Operands {
 public:
  Operands() {}  // NOLINT(modernize-use-equals-default): that would be deleted, for the union
  Operands(const Operands&) = delete;
  Operands& operator=(const Operands&) = delete;
  ~Operands() { clear(); }

  /// Moves from the handles. The list must be empty.
  template <std::size_t extent>
  void assign(std::span<Handle, extent> from) {
    if (from.size() > few) data_ = new Handle[from.size()];
    size_ = from.size();
    for (std::size_t i = 0; i < from.size(); ++i) std::construct_at(data_ + i, std::move(from[i]));
  }
  /// Forgets handles that have been moved from.
  void clear() noexcept {
    if (size_ > few) delete[] std::exchange(data_, own_);
    size_ = 0;
  }
  [[nodiscard]] std::span<Handle> handles() const { return {data_, size_}; }

 private:
  static constexpr std::size_t few = 3;

  Handle* data_ = own_;
  std::size_t size_ = 0;
  union {
    Handle own_[few];
  };
};

/// What a stored node has.
struct Storage {
  BufferRef buffer;  ///< after a fallback, not on the node's own device; none for a tuple
  IndexChecks checks;
  std::shared_ptr<UnfinishedRun> unfinished;  ///< must be finished before the buffer is read
};

/// What the cutter has found out about the loop that a pending value is a part of. New values take
/// it over from their operands.
struct LoopHint {
  /// If not 0, the loop can be rolled, and is left to grow until a node has this serial number.
  std::atomic<std::uint64_t> due = 0;
  /// It has variables that others do not depend on, which are found on the `WatchList`.
  std::atomic<bool> has_siblings = false;
};

}  // namespace runtime

struct PendingNode {
  /// `references` counts in twos. Its low bit says that a `WatchList` can make a new reference.
  static constexpr std::uint64_t one_reference = 2, watched = 1;

  /// `elements` is the shape's number of them, which the caller often knows.
  template <class Operation>
  PendingNode(Operation&& recorded, DType dtype, const Shape& shape, std::int64_t elements)
      : count(elements),
        core_count(elements),
        operation(std::forward<Operation>(recorded)),
        type{dtype, shape} {}

  [[nodiscard]] std::int64_t bytes() const { return count * size_of(type.dtype); }
  [[nodiscard]] bool is_stored() const { return stored.load(std::memory_order_acquire); }
  /// Whether it has references beyond these, or may get one.
  [[nodiscard]] bool has_more_references_than(std::uint64_t known) const {
    return references.load(std::memory_order_acquire) != known * one_reference;
  }
  /// Whether it is much larger than what it is made of, as a table of all pairs is.
  [[nodiscard]] bool is_broadcast_expanded() const { return count / 4 > core_count; }

  /// Whether it has any of what new values seldom have to take over.
  [[nodiscard]] bool has_marks() const {
    constexpr auto relaxed = std::memory_order_relaxed;
    return traced || failures.load(relaxed) != 0 || loop.has_siblings.load(relaxed);
  }

  /// Fails if a thread, this one included, holds the claim.
  [[nodiscard]] bool try_claim() noexcept;
  [[nodiscard]] bool is_claimed_by_this_thread() const noexcept;
  void unclaim() noexcept { claim.store(0, std::memory_order_release); }

  std::atomic<std::uint64_t> references = one_reference;
  std::atomic<std::uint64_t> claim = 0;
  std::atomic<bool> stored = false;
  std::atomic<runtime::Placement> placement = runtime::Placement::fixed;
  bool traced = false;
  bool left_pending = false;  ///< it was computed while externally referenced, and not stored
  bool costly = false;        ///< and should be stored if it is computed again
  std::uint8_t wasted = 0;    ///< how often it has been left pending, although most of it was read
  std::uint8_t joins = 0;     ///< the longest chain of pending concatenations that it ends
  std::atomic<std::uint8_t> failures = 0;  ///< of early evaluations, here or in a pending operand
  DeviceState* device = nullptr;
  runtime::Operands operands;  ///< of a stored tuple, its results

  // Upper bounds on the pending graph below it, which go stale as parts of that are stored.
  std::atomic<std::uint32_t> depth = 0, size = 0;
  std::uint32_t site = 0;  ///< a hash of its last few operations, which marks a place in a loop
  /// A hash of the last 64 operations that its thread recorded, with their sizes.
  std::uint64_t history = 0;
  /// The order in which nodes were recorded, as a Lamport clock gives it.
  std::uint64_t serial = 0;
  runtime::LoopHint loop;
  std::int64_t count;       ///< elements
  std::int64_t core_count;  ///< elements before any broadcast

  std::atomic<runtime::Tape*> tape = nullptr;  ///< the innermost running tape that has it
  std::uint32_t tape_position = 0;

  runtime::Storage storage;
  std::vector<runtime::BufferRef> copies;  ///< on other devices; guarded by the claim
  PendingNode* previous = nullptr;         ///< in a `WatchList`
  PendingNode* next = nullptr;             ///< there, or among the nodes being destroyed

  std::shared_ptr<const std::string> label;  ///< only through runtime/graph/labels.hpp
  /// Of an `External`, or of those inside a loop. Only nodes and the user's `CustomOp` own them,
  /// since their code may be unloaded.
  runtime::Definitions definitions;

  ir::Operation operation;
  ir::Type type;
};

namespace runtime {

/// A new reference to a node that something else keeps alive.
inline Handle share(PendingNode* node) noexcept {
  retain(node);
  return Handle(node);
}

/// Lets go of several values, none of them null, at less cost than one by one.
void release(std::span<Handle> values) noexcept;

/// As `record`, but no tape hears of it.
Handle make_node(ir::Operation&& operation, const ir::Type& type, std::span<Handle> operands);

/// A stored tensor.
Handle from_storage(const ir::Type& type, DeviceState& device, Storage storage);

}  // namespace runtime
}  // namespace kiln::detail
