#pragma once

#include <vector>

#include <functional>
#include "passes/cost/estimate.hpp"
#include "passes/nest/build.hpp"
#include "passes/schedule/schedule.hpp"

namespace kiln::detail::passes {

struct Candidate {
  Schedule schedule;
  Estimate estimate;
};

/// The schedules that the generators propose for a nest, best first. The order is a pure function
/// of the nest and the target, so results repeat.
std::vector<Candidate> rank_schedules(Nest nest, const ir::Target& target, bool may_split = true);

/// Cheapest first, but of two that cost about the same the earlier one.
void sort_by_cost(std::vector<Candidate>& candidates,
                  const std::function<double(const Candidate&)>& cost);

/// What `built.nest` costs, once it and its alternative have been put in order of cost.
Estimate choose_form(Built& built, const ir::Target& target);

}  // namespace kiln::detail::passes
