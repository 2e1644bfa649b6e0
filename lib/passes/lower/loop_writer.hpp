#pragma once

#include <functional>

#include "passes/lower/grid.hpp"
#include "passes/lower/site.hpp"

namespace kiln::detail::passes {

using BlockWriter = std::function<void(const Block&, const Site&)>;

/// Writes one `For`. Its body may be written twice: for whole tiles, and for the tail. All threads
/// of a group take the same path, so it may hold barriers.
void write_loop(Emitter& emitter, const Grid& grid, const For& loop, const Site& site,
                const BlockWriter& write_block);

}  // namespace kiln::detail::passes
