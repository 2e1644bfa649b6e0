#pragma once

#include "ir/interpret/host_tensor.hpp"
#include "runtime/graph/pending.hpp"

namespace kiln::detail::inspect {

/// Computes a value and reads it.
inline ir::HostTensor host_copy(const Handle& value) {
  ir::HostTensor tensor(runtime::type_of(value));
  runtime::read(value, tensor.bytes.data());
  return tensor;
}

}  // namespace kiln::detail::inspect
