#pragma once

#include "passes/generate/generate.hpp"
#include "passes/nest/nest.hpp"

namespace kiln::detail::passes::fourier {

/// The kernel of a nest with transforms, which must fit on chip. No output may share the memory of
/// an input.
GeneratedKernels write_kernel(Nest nest, const ir::Target& target);

}  // namespace kiln::detail::passes::fourier
