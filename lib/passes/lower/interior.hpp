#pragma once

#include "passes/loops/interior.hpp"
#include "passes/lower/loop_writer.hpp"

namespace kiln::detail::passes {

/// Writes the body of an element-wise kernel twice: for tiles in the interior, and for the others.
void write_partitioned(Emitter& emitter, const Interior& interior, const Block& body,
                       const Site& site, const BlockWriter& write_block);

}  // namespace kiln::detail::passes
