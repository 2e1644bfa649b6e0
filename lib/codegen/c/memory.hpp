#pragma once

#include <span>
#include <string>

#include "codegen/c/unit.hpp"

// Accesses to memory, and the vectors that exist for their sake, as C expressions.

namespace kiln::detail::codegen::c {

std::string load(Unit& unit, const Place& place);
/// A statement, without its semicolon.
std::string store(Unit& unit, const Place& place, const std::string& value);
std::string atomic(Unit& unit, const Place& place, ScalarOp op, const std::string& value);

std::string extract(Unit& unit, kernel::Type type, const std::string& vector, int lane);
std::string pack(Unit& unit, kernel::Type type, std::span<const std::string> lanes);

}  // namespace kiln::detail::codegen::c
