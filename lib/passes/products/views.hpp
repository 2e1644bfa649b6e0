#pragma once

#include <cstdint>
#include <vector>

#include "passes/simplify/formula.hpp"

// Views of a node of a graph that is being built. Each gives the node itself if nothing changes.

namespace kiln::detail::passes::formula {

using Integers = std::vector<std::int64_t>;

/// A copy, since adding a node may move the others.
Shape shape_of(Value x);

Value reshape(Value x, const Shape& shape);
Value transpose(Value x, const Integers& permutation);
Value strided(Value x, const Shape& shape, const Integers& strides, std::int64_t offset = 0);

/// The part of `shape` that begins at `starts`, with zeros wherever that is outside x.
Value crop(Value x, const Integers& starts, const Shape& shape);

/// x reversed along the axes from `first` on.
Value flip(Value x, std::size_t first);

}  // namespace kiln::detail::passes::formula
