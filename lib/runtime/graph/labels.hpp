#pragma once

#include <memory>
#include <string>

#include "kiln/detail/handle.hpp"

namespace kiln::detail::runtime {

/// What `kiln::name` last called the value, or null. Any thread may ask, or rename it.
std::shared_ptr<const std::string> label_of(const PendingNode& node);

}  // namespace kiln::detail::runtime
