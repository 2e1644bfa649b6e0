#pragma once

#include <cstdint>
#include <string_view>

#include "api/record.hpp"

namespace kiln::detail::ops {

/// The public reduction `name` over some axes of `x`, of only the elements at which `mask` holds.
/// The mask broadcasts to `x`, and varies along none of the other axes. Null for a reduction that
/// has no masked form.
Handle reduce_where(std::string_view name, Handle x, const Handle& mask, const Axes& axes,
                    std::int64_t ddof);

}  // namespace kiln::detail::ops
