#pragma once

#include <map>

#include "passes/lower/memory.hpp"

namespace kiln::detail::passes {

/// The scalar operation by which a scatter combines, unless it assigns.
ScalarOp operation_of(ir::op::ScatterMode mode);

/// A group's copies of the buffers in `LoopNest::privatized`.
class PrivateCopies {
 public:
  /// Declares the copies and fills them with identities. `lanes` are the kernel's widest vector's.
  PrivateCopies(Context& context, Indexing& indexing, int threads, int lanes);

  [[nodiscard]] bool holds(BufferId buffer) const { return copies_.contains(buffer); }
  /// Combines the lanes of an element into the copy.
  void combine(BufferId buffer, const Element& element, int lanes);
  /// Combines the copies into their buffers. It ends the kernel.
  void merge();

 private:
  /// `replicas` times `size` elements, and on a CPU one more for each lane.
  struct Copy {
    std::uint32_t array = 0;
    std::int64_t size = 0;
    int replicas = 1;
    ScalarOp op = ScalarOp::add;
    ir::Literal identity;
  };

  void for_each_element(Value count, const std::function<void(Value)>& body);
  void combine_lanes(const Copy& copy, const Element& element, int lanes);

  Context& context_;
  kernel::Builder& b_;
  Indexing& indexing_;
  int threads_;
  std::map<BufferId, Copy> copies_;
};

}  // namespace kiln::detail::passes
