#pragma once

#include <string>

#include "kiln/benchmark.hpp"
#include "runtime/support/json.hpp"

namespace kiln::detail::inspect {

std::string to_text(const Comparison& comparison);
runtime::Json to_json(const Comparison& comparison);

}  // namespace kiln::detail::inspect
