#pragma once

#include <span>
#include <string>

#include "codegen/c/unit.hpp"

// The instructions that only CUDA has, from compute capability 8.0 on, as calls of helpers that
// hold their PTX.

namespace kiln::detail::codegen::c {

std::string load_matrices(Unit& unit, const Place& place);
/// `mma`, `narrow_pair` or `rough_exp2`.
std::string matrix_operation(Unit& unit, const kernel::Instruction& in,
                             std::span<const std::string> operands);

/// `source` is an address.
std::string copy_async(Unit& unit, const Place& place, const std::string& source);
/// `commit_copies` or `await_copies`.
std::string copy_fence(const kernel::Instruction& in);

}  // namespace kiln::detail::codegen::c
