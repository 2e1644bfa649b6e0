// The cost model is a roofline with four roofs: the bytes that memory moves, the instructions that
// the processors issue, the lines that their first caches serve, and the latency that the resident
// threads cannot overlap (Little's law). work.cpp counts these from the tree, and this file turns
// them into time with the target's rates and the share of the device that the grid fills.

#include "passes/cost/estimate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "passes/cost/loop_stack.hpp"
#include "passes/cost/work.hpp"

namespace kiln::detail::passes {
namespace {

constexpr double most_resident_groups = 32;
constexpr double least_registers = 24, most_registers = 255;
/// A GPU sets aside this much shared memory for a group that uses any.
constexpr double reserved_scratch_bytes = 1024;
constexpr double shared_part_of_cache = 0.89;
/// Fewer elements than this do not make a group for each of a CPU's cores.
constexpr std::int64_t least_parallel_points = 1 << 18;

constexpr double cache_speedup = 3;

/// The groups that one processor runs at once.
double resident_groups(const Work& work, const ir::Target& target) {
  if (!target.is_gpu()) return 1;
  const double threads = std::max<double>(work.threads, threads_in_step);
  const double registers = std::min(least_registers + work.registers, most_registers);
  const double by_threads = std::min<double>(target.resident_threads, target.registers / registers);
  const double by_memory = shared_part_of_cache * static_cast<double>(target.near_cache_bytes) /
                           (work.allocated_bytes + reserved_scratch_bytes);
  return std::clamp(std::floor(std::min(by_threads / threads, by_memory)), 1.0,
                    most_resident_groups);
}

/// Values that do not fit in registers are stored and loaded again.
double spill_factor(const Work& work, const ir::Target& target) {
  if (!target.is_gpu()) return 1;
  const double room =
      std::min(most_registers, static_cast<double>(target.registers) / work.threads);
  return std::max(1.0, (least_registers + work.registers) / room);
}

/// The lines that gathers do not find in a processor's own cache.
double gather_misses(const Work& work, double resident, const ir::Target& target) {
  if (work.gathers == 0) return 0;
  const double scratch = work.scratch_bytes > 0 ? work.scratch_bytes + reserved_scratch_bytes : 0;
  // Shared memory is carved out of the first cache in steps that double.
  const double carved = scratch > 0 ? std::exp2(std::ceil(std::log2(scratch * resident + 1))) : 0;
  const double hits = (static_cast<double>(target.near_cache_bytes) - carved) / work.table_bytes;
  return work.gathers * (1 - std::clamp(hits, 0.0, 1.0));
}

void add_traffic(const Nest& nest, const Work& work, double groups_at_once,
                 const ir::Target& target, Estimate& result) {
  // A later reduction finds its rows in the cache, if the rows in flight fit there.
  const bool cached = work.row_bytes * groups_at_once <= static_cast<double>(target.cache_bytes);
  std::map<BufferId, double> moved;
  for (const auto& [where, bytes] : work.traffic) {
    double& total = moved[where.first];
    total = cached ? std::max(total, bytes) : total + bytes;
  }
  for (const auto& [id, bytes] : moved) {
    const Buffer& buffer = nest.buffers[id];
    (buffer.role == Buffer::Role::input ? result.reads[buffer.node] : result.other_bytes) += bytes;
  }
}

std::int64_t most_points(const Nest& nest) {
  std::int64_t most = nest.tile_counters == 0 ? nest.row_count() : 1;
  for (TermId id = 0; id < nest.size(); ++id) most = std::max(most, nest.points(nest.vars(id)));
  return most;
}

void add_kernel(const Nest& nest, const Work& work, const ir::Target& target, Estimate& result) {
  const ir::Rates& rates = target.rates;
  const double processors = target.processors;
  const double resident = resident_groups(work, target);
  add_traffic(nest, work, std::min(work.groups, resident * processors), target, result);

  // The last wave of groups may leave processors idle. Small work on a CPU is left out of this:
  // more groups would not make it any faster.
  const bool is_small = !target.is_gpu() && most_points(nest) < least_parallel_points;
  const double rounds = is_small ? work.groups / processors : std::ceil(work.groups / processors);
  result.occupancy = work.groups / (rounds * processors);
  result.ns_per_byte = 1 / std::min(rates.bytes_per_ns,
                                    result.occupancy * processors * rates.processor_bytes_per_ns);

  result.is_cached = stays_in_cache(result.bytes(), target);

  const double warps =
      target.is_gpu() ? std::ceil(work.threads / static_cast<double>(threads_in_step)) : 1;
  const double lanes = target.is_gpu() ? threads_in_step : target.vector_bytes / 4.0;
  const double steps = rounds * processors * warps * spill_factor(work, target);
  result.computing_ns += steps * work.instructions * lanes / rates.operations_per_ns;
  result.accessing_ns += steps * work.lines / rates.accesses_per_ns;
  result.missing_ns += gather_misses(work, resident, target) * rates.line_bytes *
                       std::max(result.ns_per_byte, 1 / rates.gathered_bytes_per_ns);
  const double alone_ns =
      work.stalls_ns + (target.is_gpu() ? work.instructions * rates.operation_ns : 0);
  result.waiting_ns += alone_ns * (is_small ? rounds : std::max(1.0, rounds / resident));

  // A group copies its tile, makes its turns and copies it back. Only other groups can overlap
  // that, and those of an all-reduce keep each other in step.
  result.moves_apart =
      work.all_reduces || (nest.turn != no_var && work.allocated_bytes > 0 && resident == 1);
  result.launching_ns += rates.launch_ns;
  result.compile_ns += work.code * rates.compile_ns;
  result.operations += work.operations;
}

double moving_ns(const Estimate& it, double bytes) {
  return ((bytes * it.ns_per_byte) + it.missing_ns) / (it.is_cached ? cache_speedup : 1);
}

}  // namespace

bool stays_in_cache(double bytes, const ir::Target& target) {
  return !target.is_gpu() && bytes <= static_cast<double>(target.cache_bytes) / 4;
}

double Estimate::bytes() const {
  double total = other_bytes;
  for (const auto& [node, bytes] : reads) total += bytes;
  return total;
}

// The limits overlap, but never perfectly: two that are equal take a quarter longer than either.
double Estimate::nanoseconds(double arithmetic_weight,
                             const std::function<double(ir::NodeId)>& weight) const {
  double traffic = other_bytes;
  for (const auto& [node, bytes] : reads) traffic += weight ? bytes * weight(node) : bytes;
  const double memory_ns = moving_ns(*this, traffic);
  double cubes = 0;
  for (const double ns : {moves_apart ? 0 : memory_ns, computing_ns * arithmetic_weight,
                          accessing_ns * arithmetic_weight, waiting_ns}) {
    cubes += ns * ns * ns;
  }
  return launching_ns + std::cbrt(cubes) + (moves_apart ? memory_ns : 0);
}

std::string to_string(const Estimate& it) {
  return fmt::format(
      "{:.1f} us: launches {:.1f}, memory {:.1f}, arithmetic {:.1f}, accesses {:.1f}, latency "
      "{:.1f}",
      it.nanoseconds() / 1e3, it.launching_ns / 1e3, moving_ns(it, it.bytes()) / 1e3,
      it.computing_ns / 1e3, it.accessing_ns / 1e3, it.waiting_ns / 1e3);
}

Estimate estimate(const LoopNest& loops, const ir::Target& target) {
  Estimate result;
  for (const Block& kernel : loops.kernels)
    add_kernel(*loops.nest, count_work(loops, kernel, target), target, result);

  std::size_t stores = 0;
  for_each<Write>(loops.kernels.back(), [&](const Write& it) { stores += it.stores.size(); });
  const bool has_finishing_nest = stores < loops.nest->stores.size();
  if (has_finishing_nest) result.launching_ns += target.rates.launch_ns;
  // Tile statuses and tickets are zeroed before each run.
  if (loops.tickets) result.launching_ns += target.rates.launch_ns / 2;
  return result;
}

}  // namespace kiln::detail::passes
