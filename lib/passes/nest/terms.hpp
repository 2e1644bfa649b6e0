#pragma once

#include <string_view>

#include "passes/linalg/problem.hpp"
#include "passes/nest/nest.hpp"

// Facts about single terms.

namespace kiln::detail::passes {

/// What a term costs to compute from its inputs, in additions.
int cost_of(const Term& term);

/// The instructions that it adds to a kernel, roughly.
int code_size_of(const Term& term);

/// What a `linalg` term computes.
linalg::Problem problem_of(const Term& term);

/// Of a reduction or a scan: whether every kernel must combine its elements in one order, whether
/// its combiner is a user's function, and the combiner's name.
bool is_in_order(const Term& term);
bool has_region(const Term& term);
std::string_view combiner_name(const Term& term);

/// Whether a load's position depends on data that changes from element to element.
bool is_gather(const Nest& nest, TermId id);

/// The terms that these need, themselves included, in ascending order.
std::vector<TermId> terms_under(const Nest& nest, std::vector<TermId> roots);

/// Whether the loads under a term step to their neighbours in memory along `axis`, at least as much
/// as along `other`.
bool lies_along(const Nest& nest, TermId root, ir::Var axis, ir::Var other);

/// The distinct bytes that an access touches.
double bytes_touched(const Nest& nest, BufferId buffer, ir::Index index);

}  // namespace kiln::detail::passes
