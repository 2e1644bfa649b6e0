#pragma once

#include <fmt/core.h>

#include <functional>
#include <string_view>
#include <utility>

#include "ir/support.hpp"

// A bug in one pass usually shows as a wrong value, several passes later. With `KILN_VERIFY=1`,
// which every test sets, each pass is followed by a check of what it promises, and the first broken
// promise is an `InternalError` that names the pass.

namespace kiln::detail::passes {

/// Whether `KILN_VERIFY` is 1. Throws `ValueError` unless it is that, 0 or unset.
bool verifying();

/// If `verifying`, calls `check`. An `Error` from it becomes an `InternalError` that names the
/// pass.
void verify_after(std::string_view pass, const std::function<void()>& check);

/// Throws `InternalError` with the message unless the invariant holds.
template <class... Args>
void ensure(bool invariant, fmt::format_string<Args...> format, Args&&... args) {
  if (!invariant) fail(format, std::forward<Args>(args)...);
}

}  // namespace kiln::detail::passes
