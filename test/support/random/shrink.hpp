#pragma once

#include <functional>

#include "ir/graph.hpp"

namespace kiln::test {

/// A graph that still `fails`, with as few outputs and nodes as dropping them one by one can give.
detail::ir::Graph shrink(detail::ir::Graph graph,
                         const std::function<bool(const detail::ir::Graph&)>& fails);

}  // namespace kiln::test
