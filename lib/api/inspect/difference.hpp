#pragma once

#include "ir/interpret/host_tensor.hpp"

namespace kiln::detail::inspect {

/// As `Comparison::max_difference`, of two tensors of one type.
double max_difference(const ir::HostTensor& a, const ir::HostTensor& b);

}  // namespace kiln::detail::inspect
