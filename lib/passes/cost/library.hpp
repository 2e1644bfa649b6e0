#pragma once

#include "ir/product_call.hpp"
#include "passes/cost/estimate.hpp"

namespace kiln::detail::passes {

double multiplications_in(const ir::ProductCall& call);

/// What a vendor's library would take for a call, were it to accept it.
Estimate estimate(const ir::ProductCall& call, const ir::Target& target);

}  // namespace kiln::detail::passes
