#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/graph.hpp"
#include "passes/fuse/outputs.hpp"
#include "runtime/graph/node.hpp"

namespace kiln::detail::runtime {

/// One byte for the place in the program that recorded a node, to index small tables.
inline std::uint8_t place_of(const PendingNode& node) { return node.site * 0x9e3779b9U >> 24; }

/// A node of a snapshot, and who refers to it.
struct Entry {
  PendingNode* node = nullptr;
  std::uint32_t first_operand = 0, operand_count = 0;
  std::uint32_t uses = 0;       ///< references from within the snapshot, and from the roots
  std::uint32_t last_edge = 0;  ///< the position among the edges of the last that leads to it

  bool input = false;     ///< stored already
  bool root = false;      ///< asked for
  bool claimed = false;   ///< by this snapshot
  bool watched = false;   ///< goes back on its watch list afterwards
  bool external = false;  ///< externally referenced: something outside the snapshot refers to it

  passes::Usage usage;

  /// Whether it is an input whose buffer only the snapshot's pending nodes keep alive.
  [[nodiscard]] bool is_dead_input() const {
    if (!input || external || root) return false;
    return !node->storage.buffer->is_borrowed() && node->storage.buffer->has_one_owner();
  }
};

/// The pending graph below some roots, numbered with operands first, and claimed so that no other
/// thread changes it. One is reused from evaluation to evaluation, and then allocates nothing. It
/// also keeps the edges of its last graph: to check that the next has the same ones takes a quarter
/// of the time of a search.
class Snapshot {
 public:
  Snapshot() = default;
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot() { clear(); }

  /// Takes the graph, down to stored values and, if a device is given, to values that belong to
  /// others. Takes nothing and fails if another thread has claimed part of it.
  [[nodiscard]] bool try_take(std::span<const Handle> roots, const DeviceState* device);
  /// Likewise, but waits for other threads. It holds no claim while it waits, so none can deadlock.
  void take(std::span<const Handle> roots, const DeviceState* device);
  /// Takes the references of the first roots out of their `uses`, and so counts them as external.
  void disown_roots(std::size_t count);
  /// Gives up the claims. The entries mean nothing until the next graph is taken.
  void clear() noexcept;

  [[nodiscard]] std::span<Entry> entries() { return entries_; }
  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
  [[nodiscard]] std::span<const ir::NodeId> operands(const Entry& entry) const {
    return {edges_.data() + entry.first_operand, entry.operand_count};
  }
  /// The operands of every entry, in order.
  [[nodiscard]] std::span<const ir::NodeId> edges() const { return edges_; }
  [[nodiscard]] std::span<const ir::NodeId> roots() const { return visited_; }
  /// The entries that are `claimed`, in no order.
  [[nodiscard]] std::span<const ir::NodeId> claims() const { return claims_; }
  /// Pending values of other devices. The snapshot is of no use until they are stored.
  [[nodiscard]] std::vector<Handle>& foreign() { return foreign_; }

 private:
  /// Finds the entry of a node that is reached twice. Stored nodes are shared between threads, so
  /// the number cannot be kept in the node.
  class Index {
   public:
    [[nodiscard]] const ir::NodeId* find(const PendingNode* node) const;
    void insert(const PendingNode* node, ir::NodeId id);
    void clear() noexcept;

   private:
    struct Cell {
      const PendingNode* node = nullptr;
      ir::NodeId id = 0;
    };
    [[nodiscard]] std::size_t position(const PendingNode* node) const;

    std::vector<Cell> cells_ = std::vector<Cell>(64);
    std::vector<std::size_t> filled_;
  };

  struct Frame {
    PendingNode* node = nullptr;
    std::uint32_t next_operand = 0;
    bool claimed = false, watched = false;
  };

  bool retrace(std::span<const Handle> roots);
  bool retrace(Entry& entry);
  bool claim(Entry& entry);
  bool search(std::span<const Handle> roots);
  [[nodiscard]] bool is_foreign(const PendingNode& node) const;
  bool walk(PendingNode* root);
  bool enter(PendingNode* node);
  void leave();
  void add_input(PendingNode* node, bool shared);
  Entry& add(PendingNode* node, bool shared);

  const DeviceState* device_ = nullptr;
  bool blocked_by_this_thread_ = false;
  bool has_edges_ = false;  // those of a whole graph
  std::vector<Entry> entries_;
  std::vector<ir::NodeId> edges_;
  std::vector<ir::NodeId> claims_;
  std::vector<Handle> foreign_;
  std::vector<Frame> path_;
  std::vector<ir::NodeId> visited_;  // the roots so far, then the operands of the nodes on the path
  Index index_;
};

}  // namespace kiln::detail::runtime
