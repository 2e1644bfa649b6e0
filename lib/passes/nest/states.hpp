#pragma once

#include <cstddef>
#include <vector>

#include "passes/nest/nest.hpp"

// What a reduction or a scan carries from one element to the next.

namespace kiln::detail::passes {

ir::Combiner combiner_of(const Term& term);

/// Whether it is a product whose state is a significand and an exponent (`lower/scaled.hpp`).
bool is_scaled(const Term& term);

/// The types of its state. A position follows the extreme of `argmin`; `deviation` is a count, a
/// mean and a sum of squares; `recurrence` is the map y -> a y + b; a custom scan, which has no
/// identity, ends with a flag that says whether it has seen an element.
std::vector<DType> state_types(const Term& term);

/// Whether its carry keeps the rounding error that is still to be added, as a float sum's does.
bool is_compensated(const Term& scan);

/// The types of a scan's carry: the state of all the elements before a tile, then any such error.
std::vector<DType> carry_types(const Term& scan);

/// How many of its operands change from step to step. Identities and captures follow them.
std::size_t fed_operands(const Term& term);

}  // namespace kiln::detail::passes
