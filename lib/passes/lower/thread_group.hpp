#pragma once

#include <map>
#include <vector>

#include "ir/kernel/builder.hpp"
#include "passes/lower/monoid.hpp"

namespace kiln::detail::passes {

/// The threads of a group that work together: `count` of them, whose ids are `stride` apart. Both
/// are powers of two.
struct Peers {
  int stride = 1, count = 1;
};

/// A group's threads, and their collective operations. States pass by shuffles within a warp, and
/// through shared scratch beyond it. Every thread of the group must take part.
class ThreadGroup {
 public:
  /// `shape` has the threads along each dimension, fastest first.
  ThreadGroup(kernel::Builder& b, std::vector<int> shape, int warp_size);

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] int dimensions() const { return static_cast<int>(shape_.size()); }
  [[nodiscard]] Peers along(int dimension) const;
  /// This thread's number among its peers, as an i32.
  kernel::Value rank(Peers peers);
  /// How many of the peers are in one warp.
  [[nodiscard]] int in_warp(Peers peers) const;

  /// All the peers' states merged, with the same bits for each of them.
  Values reduce(const Monoid& monoid, Values state, Peers peers);
  Scanned scan(const Monoid& monoid, Values state, Peers peers);
  /// The state of the group's first thread.
  Values broadcast(Values state);

 private:
  Scanned scan_in_warp(const Monoid& monoid, Values state, Peers peers);
  Scanned scan_warps(const Monoid& monoid, const Values& total, Peers warps);
  Values scan_inclusively(const Monoid& monoid, Values state, Peers peers);
  Scanned scan_through_scratch(const Monoid& monoid, Values state, Peers peers);
  Values shuffle(Values state, kernel::Value lane);
  Values shuffle_up(Values state, int lanes);
  kernel::Value lane();
  std::vector<kernel::Access> write_scratch(const Values& state, kernel::Value place,
                                            kernel::Value mask = kernel::no_value);
  Values read_scratch(const std::vector<kernel::Access>& arrays, kernel::Value place,
                      std::int64_t offset = 0);

  kernel::Builder& b_;
  std::vector<int> shape_;
  int size_;
  int warp_size_;  ///< 1 unless the group is whole warps
  std::map<std::pair<std::size_t, DType>, std::uint32_t> scratch_;
};

/// The threads in a group of that shape.
int threads_in(const std::vector<int>& shape);

}  // namespace kiln::detail::passes
