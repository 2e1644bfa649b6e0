// No one way to lay a nest over a device suits all shapes, and rules that choose between ways grow
// a case for every program. So a few generators each propose what they can, and one cost model
// ranks all the proposals.

#include "passes/schedule/search.hpp"

#include <algorithm>

#include "passes/schedule/generators.hpp"

namespace kiln::detail::passes {
namespace {

/// How often a kernel is expected to run, which weighs its compile time against its speed.
constexpr double expected_runs = 1e5;

/// The model is rough, so a later proposal must beat an earlier one clearly. That also keeps
/// neighbouring sizes on one kernel.
constexpr double hysteresis = 1.03;

double total_ns(const Candidate& it) {
  return it.estimate.nanoseconds() + (it.estimate.compile_ns / expected_runs);
}

/// Whether stores that may collide cannot be atomics. On a CPU, plain ones in order are faster.
bool needs_one_thread(const Nest& nest, const ir::Target& target) {
  return std::ranges::any_of(nest.stores, [&](const Store& store) {
    const int bytes = size_of(nest.buffers[store.buffer].dtype);
    return store.collides && (!target.is_gpu() || store.in_order || bytes < 4 ||
                              (bytes == 8 && !target.wide_atomics));
  });
}

std::vector<Schedule> propose(Nest nest, const ir::Target& target, bool may_split) {
  const bool is_serial = needs_one_thread(nest, target);
  Proposals proposals(std::move(nest), target, may_split);
  // The model does not see atomics take turns, so it is not asked whether private copies pay.
  if (propose_histogram(proposals)) return std::move(proposals).take();
  if (is_serial) {
    if (!target.is_gpu()) propose_row_scatter(proposals);
    Schedule plain = proposals.fused({{{}, {}, proposals.nest().rows}}).start;
    plain.label = "serial";
    proposals.add(std::move(plain));
  } else if (proposals.profile().reductions == 0) {
    target.is_gpu() ? propose_gpu_maps(proposals) : propose_cpu_maps(proposals);
  } else {
    propose_products(proposals);
    target.is_gpu() ? propose_gpu_reductions(proposals) : propose_cpu_reductions(proposals);
    propose_reduced_products(proposals);
    propose_tile_products(proposals);
  }
  return std::move(proposals).take();
}

}  // namespace

std::vector<Candidate> rank_schedules(Nest nest, const ir::Target& target, bool may_split) {
  std::vector<Candidate> candidates;
  for (Schedule& schedule : propose(std::move(nest), target, may_split)) {
    Estimate cost = estimate(schedule.loops, target);
    candidates.push_back({std::move(schedule), std::move(cost)});
  }
  sort_by_cost(candidates, total_ns);
  return candidates;
}

void sort_by_cost(std::vector<Candidate>& candidates,
                  const std::function<double(const Candidate&)>& cost) {
  for (auto place = candidates.begin(); place != candidates.end(); ++place) {
    const double least = cost(*std::ranges::min_element(place, candidates.end(), {}, cost));
    const auto first_good = std::find_if(place, candidates.end(), [&](const Candidate& it) {
      return cost(it) <= least * hysteresis;
    });
    std::rotate(place, first_good, first_good + 1);
  }
}

Estimate choose_form(Built& built, const ir::Target& target) {
  Candidate best = std::move(rank_schedules(built.nest.value(), target).front());
  if (!built.alternative) return std::move(best.estimate);
  Candidate other = std::move(rank_schedules(*built.alternative, target).front());
  if (total_ns(best) <= total_ns(other) * hysteresis) return std::move(best.estimate);
  std::swap(built.nest, built.alternative);
  return std::move(other.estimate);
}

}  // namespace kiln::detail::passes
