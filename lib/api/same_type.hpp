#pragma once

#include <string>

#include "api/record.hpp"

namespace kiln::detail::ops {

/// Throws unless `x`, the `role` with this number, is a whole tensor of the type that its `model`
/// has: `ShapeError` if only the shapes differ, and else `ValueError`.
inline void require_type(std::string_view name, std::string_view role, std::size_t number,
                         const Handle& x, std::string_view model, const ir::Type& wanted) {
  require_whole(name, x);
  const ir::Type& given = runtime::type_of(x);
  if (given == wanted) return;
  const std::string message = fmt::format("{}: {} {} is {}, but {} is {}", name, role, number,
                                          to_string(given), model, to_string(wanted));
  if (given.dtype == wanted.dtype) throw ShapeError(message);
  throw ValueError(message);
}

}  // namespace kiln::detail::ops
