#pragma once

#include <set>
#include <string>

#include "codegen/c/unit.hpp"

// A division of floats takes a GPU fourteen instructions and a branch, and a softmax divides a
// whole row by one sum. In CUDA such divisions share a reciprocal, and give the same bits as
// before.

namespace kiln::detail::codegen::c {

/// The divisions of floats whose divisor many others have too.
std::set<kernel::Value> find_shared_divisions(const kernel::Kernel& kernel);

/// An expression for one of them.
std::string shared_division(Unit& unit, const std::string& dividend, const std::string& divisor);

}  // namespace kiln::detail::codegen::c
