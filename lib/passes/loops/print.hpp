#pragma once

#include <string>

#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

/// The tree as text, for people. Nothing reads it back.
std::string print(const LoopNest& loops);

/// An axis as `print` shows it: `i0` and on for rows, and `k` with its number for the others.
std::string axis_name(const Nest& nest, ir::Var axis);

/// How the first kernel's axes are cut, in one line.
std::string summarize(const LoopNest& loops);

std::string_view name_of(Tail tail);

}  // namespace kiln::detail::passes
