#pragma once

#include "passes/loops/interior.hpp"
#include "passes/lower/indexing.hpp"
#include "passes/lower/memory.hpp"
#include "passes/lower/thread_group.hpp"

namespace kiln::detail::passes {

/// What every statement of one kernel is written with.
struct Emitter {
  Emitter(const LoopNest& loops, const Block& kernel, const ir::Target& target)
      : context(loops, threads_in(group_shape(kernel)), target),
        indexing(context),
        memory(context, indexing),
        group(context.b, group_shape(kernel), target.warp_size),
        interiors(find_interiors(*loops.nest, kernel, target)) {}

  Context context;
  Indexing indexing;
  Memory memory;
  ThreadGroup group;
  std::map<const Block*, Interior> interiors;
  /// The arrays in which lifted sums are remembered. A loop and its tail have the same.
  std::map<TermId, std::uint32_t> memos;
};

}  // namespace kiln::detail::passes
