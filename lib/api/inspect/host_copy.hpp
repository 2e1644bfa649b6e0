#pragma once

#include <optional>

#include "ir/interpret/host_tensor.hpp"
#include "kiln/tensor_like.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/graph/pending.hpp"

namespace kiln::detail::inspect {

/// Computes a value and reads it.
inline ir::HostTensor host_copy(const Handle& value) {
  const ir::Type& type = runtime::type_of(value);
  std::optional<ir::HostTensor> tensor;
  allocate_on_host("reading a result", type.bytes(), [&] { tensor.emplace(type); });
  runtime::read(value, tensor->bytes.data());
  return *std::move(tensor);
}

}  // namespace kiln::detail::inspect
