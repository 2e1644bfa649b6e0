#pragma once

#include <functional>

#include "passes/lower/site.hpp"

namespace kiln::detail::passes {

/// Calls `write` for a reduction that is the same all along `Reduction::outside`, at a site that
/// has no such axis, and gives every point of `site` its results.
void write_invariant(Emitter& emitter, const Reduction& reduction, const Site& site,
                     const std::function<void(const Site&)>& write);

}  // namespace kiln::detail::passes
