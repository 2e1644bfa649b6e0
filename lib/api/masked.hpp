#pragma once

#include <span>

#include "api/record.hpp"
#include "kiln/detail/term.hpp"

// `x(mask) * 2` is the same as `(x * 2)(mask)`, and an assignment or a reduction can use that
// without counting the mask. So inside an unnamed expression, `x(mask)` is a *masked value*: a node
// that only holds the whole tensor and the mask. It is never evaluated, and is compacted when it
// leaves the expression for anything else. Its one extent is negative and names the mask, so two
// such values have equal shapes if they have one mask.

namespace kiln::detail::ops {

/// The masked value of a tensor and a mask of the same shape.
Handle masked(Handle whole, Handle mask);

inline bool is_masked(const Shape& shape) { return shape.size() == 1 && *shape.begin() < 0; }
inline bool is_masked(const Handle& value) { return value && is_masked(shape(value)); }

const Handle& whole_of(const Handle& masked);
const Handle& mask_of(const Handle& masked);

/// The selected elements, as an ordinary tensor.
Handle compacted(const Handle& masked);
/// The shape of those, if this is the shape of a masked value that is alive. Otherwise the same.
Shape counted(const Shape& shape);

/// Prepares the operands of an element-wise function. If it may `keep` the mask and its result can
/// have one, replaces masked values with their whole tensors and gives the mask. Otherwise compacts
/// them, and gives null. A gradient would meet the elements that a mask leaves out, whose slopes
/// need not be finite, so all the operands must be plain.
Handle unmask(std::span<Term* const> operands, bool keep);

}  // namespace kiln::detail::ops
