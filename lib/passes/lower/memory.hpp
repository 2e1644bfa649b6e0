#pragma once

#include <set>
#include <span>
#include <vector>

#include "passes/lower/indexing.hpp"

namespace kiln::detail::passes {

/// One unrolled copy's access to a buffer.
struct Element {
  Affine address;
  Value mask = no_value;
  Value value = no_value;   ///< what is stored, or was loaded
  bool is_aligned = false;  ///< to a whole vector, although its address does not show it
  bool wraps_once = false;  ///< a load's lanes are neighbours, but for at most one jump
};

/// Whether they are neighbours with one mask, from a multiple of their number, and so one access.
bool are_one_vector(std::span<const Element> elements);

/// Writes the accesses of all the unrolled copies to one buffer together, so that neighbours become
/// one wide access on a GPU, and lanes that lie across memory a transpose in registers on the CPU.
class Memory {
 public:
  Memory(Context& context, Indexing& indexing)
      : context_(context), b_(context.b), indexing_(indexing) {}

  /// `written` says whether this kernel also stores to the buffer.
  void load(BufferId buffer, std::vector<Element>& elements, int lanes, bool written = false);
  void store(BufferId buffer, std::vector<Element>& elements, int lanes);
  /// Whether the last store to a buffer went past the caches.
  [[nodiscard]] bool has_streamed(BufferId buffer) const { return streamed_.contains(buffer); }
  /// Atomically, so elements may have the same address.
  void combine(BufferId buffer, ScalarOp op, const std::vector<Element>& elements);

 private:
  /// Elements that differ only in their offsets, by offset.
  using Family = std::map<std::int64_t, Element*>;
  /// Offsets from `first` that are accessed as one.
  struct Block {
    std::int64_t first = 0;
    int width = 1;
  };
  struct Job {
    kernel::Access access;
    const Buffer* buffer;
    int lanes;
    bool is_store;
  };

  void run(const Job& job, std::vector<Element>& elements);
  [[nodiscard]] Block aligned_block(const Job& job, const Family& family,
                                    std::int64_t offset) const;
  [[nodiscard]] Block crossing_block(const Job& job, const Family& family,
                                     std::int64_t offset) const;
  void wide(const Job& job, const Family& family, Block block);
  void crossing(const Job& job, const Family& family, Block block);
  void single(const Job& job, Element& element);
  Value load_across_wrap(const Job& job, const Element& element);
  Value base_of(const Affine& address);

  Context& context_;
  kernel::Builder& b_;
  Indexing& indexing_;
  std::set<BufferId> streamed_;
};

}  // namespace kiln::detail::passes
