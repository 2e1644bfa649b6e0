#pragma once

#include "passes/loops/interior.hpp"
#include "passes/lower/loop_writer.hpp"

namespace kiln::detail::passes {

/// Whether the tiles of the interior follow each other along the axis, and can be solved for.
bool is_one_range(const ir::IndexPool& pool, const Interior& interior, ir::Var axis);

/// Where those begin and end among a loop's whole tiles, which lie from `first` to `limit`.
/// `first_tile` has the points of a tile that starts at 0.
std::pair<Value, Value> interior_range(Emitter& emitter, const Interior& interior, const For& loop,
                                       std::vector<Point>& first_tile, Value first, Value limit);

/// Writes the body of an element-wise kernel twice: for tiles in the interior, and for the others.
void write_partitioned(Emitter& emitter, const Interior& interior, const Block& body,
                       const Site& site, const BlockWriter& write_block);

}  // namespace kiln::detail::passes
