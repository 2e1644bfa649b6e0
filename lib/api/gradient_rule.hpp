#pragma once

#include <utility>

#include "runtime/gradient/tape.hpp"

namespace kiln::detail::ops {

/// Gives `y`, a new node that is a formula of `x` alone, a better gradient than the formula's own:
/// `rule(x, y, the gradient of y)`.
template <class Rule>
Handle with_gradient(const Handle& x, Handle y, Rule rule) {
  if (runtime::Tape::is_followed(y)) runtime::Tape::note_rule(y, x, std::move(rule));
  return y;
}

}  // namespace kiln::detail::ops
