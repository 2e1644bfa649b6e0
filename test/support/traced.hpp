#pragma once

#include <functional>
#include <vector>

#include "ir/graph.hpp"
#include "ir/interpret/host_tensor.hpp"
#include "kiln/detail/handle.hpp"

namespace kiln::test {

using Handles = std::vector<detail::Handle>;

/// A function of the public API as one graph, which nothing has cut, rolled or abbreviated.
struct Traced {
  Traced(const std::function<Handles(Handles)>& function, const Handles& arguments);

  detail::ir::Graph graph;
  /// The arguments, and then what the function captured.
  std::vector<detail::ir::HostTensor> inputs;
};

detail::ir::HostTensor on_host(const detail::Handle& value);

}  // namespace kiln::test
