#pragma once

#include "passes/schedule/context.hpp"

// Generators propose schedules from a nest's structure, and size their tiles for the target. They
// do not choose between them: the cost model does.

namespace kiln::detail::passes {

/// A tile of sums of products for each thread, if the factors each have rows that the other does
/// not change with.
void propose_products(Proposals& proposals);

/// Tiles whose factors pass through shared memory, or whose left factor is a table of more
/// products.
void propose_tile_products(Proposals& proposals);

/// For a chain of two products with vectors, whose rows are too long for such tiles.
void propose_thin_chains(Proposals& proposals, const ProductForm& form);

/// Register tiles for products that are themselves reduced along one of their sides.
void propose_reduced_products(Proposals& proposals);

/// Private copies of the small targets of a nest's scatters. Gives whether it has any.
bool propose_histogram(Proposals& proposals);

/// For a CPU's scatter of whole rows: lanes and groups along them, and all else in order.
void propose_row_scatter(Proposals& proposals);

/// For nests with no reduction, and for the rest.
void propose_cpu_maps(Proposals& proposals);
void propose_cpu_reductions(Proposals& proposals);
void propose_gpu_maps(Proposals& proposals);
void propose_gpu_reductions(Proposals& proposals);

/// A chain's kernel holds whole rows of its narrow factors and of its result, up to so long.
inline constexpr std::int64_t widest_chain = 256;

/// A product with no more rows than this uses each element of its other factor too seldom to repay
/// a copy of it.
inline constexpr std::int64_t most_thin_rows = 64;

/// The SIMD registers across one tile of a product on the CPU. Packed factors come in panels of
/// that width.
inline int product_vectors(const ir::Target& target) { return target.vector_registers / 8; }

}  // namespace kiln::detail::passes
