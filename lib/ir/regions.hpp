#pragma once

#include <vector>

#include "ir/operation.hpp"

namespace kiln::detail::ir {

/// How deep regions may nest. The limit is what lets passes recurse into them.
inline constexpr int max_region_depth = 64;

/// The regions of an operation, which may be const, in the order in which they are written.
template <class AnyOperation>
auto regions_of(AnyOperation& operation) {
  using Pointer = decltype(&std::get_if<op::Loop>(&operation)->body);
  std::vector<Pointer> regions;
  const auto add = [&](Pointer region) {
    if (*region) regions.push_back(region);
  };
  if (auto* reduce = std::get_if<op::Reduce>(&operation)) add(&reduce->region);
  if (auto* scan = std::get_if<op::Scan>(&operation)) add(&scan->region);
  if (auto* loop = std::get_if<op::Loop>(&operation)) {
    add(&loop->condition);
    add(&loop->body);
  }
  return regions;
}

}  // namespace kiln::detail::ir
