#pragma once

#include <vector>

#include "passes/loops/loops.hpp"

namespace kiln::detail::passes::transform {

/// A load or a store of a tensor in memory, at a position that no data decides.
struct Access {
  BufferId buffer = 0;
  ir::Index index{};
  bool is_store = false;
};

/// Those that a block's own statements make, and not the loops in it.
std::vector<Access> accesses_in(const Nest& nest, const Block& block);

/// Whether every row of an access along `axis` starts on a multiple of so many bytes, as far as a
/// kernel may know.
bool starts_aligned(const Nest& nest, const Access& access, ir::Var axis, int bytes);

}  // namespace kiln::detail::passes::transform
