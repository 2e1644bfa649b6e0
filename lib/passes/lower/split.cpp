#include "passes/lower/split.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "ir/support.hpp"
#include "passes/nest/states.hpp"

namespace kiln::detail::passes {
namespace {

BufferId scratch(Nest& nest, DType dtype, std::int64_t count, bool zeroed = false) {
  return nest.add_buffer(
      Buffer{.role = Buffer::Role::scratch, .dtype = dtype, .count = count, .zeroed = zeroed});
}

/// The count is the extent of the finishing nest's sweep. A round one lets similar sizes share that
/// kernel too.
void divide_sweep(Split& split, std::int64_t extent, const Schedule& schedule) {
  split.granule = std::lcm(schedule.sweep.tile(), std::max<std::int64_t>(1, schedule.pass));
  const std::int64_t total = ceil_div(extent, split.granule);
  split.count = std::min(total, ceil_div(extent, schedule.chunk));
  if (!schedule.look_back) {
    const auto count = static_cast<std::uint64_t>(split.count);
    split.count =
        static_cast<std::int64_t>(count > 32 ? count - (count % 16) : std::bit_floor(count));
  }
  split.granules = total / split.count;
  split.longer = total % split.count;
}

/// A row's threads read a node's children at once.
void shape_tree(Split& split, const Schedule& schedule) {
  split.fan_in = std::clamp(schedule.sweep.threads, 8, 32);
  for (std::int64_t reach = 1; reach < split.count; reach *= split.fan_in) ++split.levels;
}

}  // namespace

int look_back_words(const Term& scan) {
  int words = 0;
  for (const DType dtype : state_types(scan)) words += size_of(dtype) == 8 ? 2 : 1;
  return words;
}

Split plan_split(ScheduledNest& scheduled) {
  Nest& nest = scheduled.nest;
  const Schedule& schedule = scheduled.schedule;
  Split split;
  if (schedule.chunk == 0) return split;

  const Scope row = build_loop_tree(nest);
  const Scope* sweep = nullptr;
  row.for_each_sweep([&](const Scope& only) { sweep = &only; });
  ir::IndexPool& pool = nest.indices;
  divide_sweep(split, pool.extent(sweep->var), schedule);
  split.var = pool.add_variable(split.count);
  split.row = pool.constant(0);
  for (const ir::Var var : nest.rows)
    split.row = pool.add(pool.linear(split.row, pool.extent(var)), pool.variable(var));
  split.address = pool.add(pool.linear(pool.variable(split.var), nest.row_count()), split.row);
  if (schedule.look_back) shape_tree(split, schedule);

  const std::int64_t entries = split.count * nest.row_count();
  const auto buffers_for = [&](const std::vector<DType>& types) {
    std::vector<BufferId> buffers;
    buffers.reserve(types.size());
    for (const DType dtype : types) buffers.push_back(scratch(nest, dtype, entries));
    return buffers;
  };
  for (const TermId id : sweep->folds) split.states[id] = buffers_for(state_types(nest[id]));
  const bool staged = !schedule.look_back && split.count > 1;
  const auto is_split_scan = [&](TermId id) {
    return nest[id].kind == Term::Kind::scan && nest[id].var == sweep->var;
  };
  for (TermId id = 0; id < nest.size(); ++id) {
    int& stage = split.stages[id];
    for (const TermId input : nest.inputs(id)) {
      const bool waits = is_split_scan(input) && staged;
      stage = std::max(stage, split.stages[input] + (waits ? 1 : 0));
    }
    split.last_stage = std::max(split.last_stage, stage);
    if (!is_split_scan(id)) continue;
    if (schedule.look_back) {
      const std::int64_t words = entries * split.levels * look_back_words(nest[id]);
      split.states[id] = {scratch(nest, DType::u64, words, true)};
    } else if (staged) {
      split.states[id] = buffers_for(state_types(nest[id]));
    }
    if (schedule.pass > 0) split.carries[id] = buffers_for(carry_types(nest[id]));
  }
  if (schedule.look_back) split.tickets = scratch(nest, DType::i32, 1, true);
  return split;
}

std::optional<Nest> finishing_nest(const Nest& nest, const Split& split) {
  if (split.var == no_var) return std::nullopt;
  Nest rest = nest;
  std::erase_if(rest.stores, [](const Store& store) { return store.sweep != no_var; });
  if (rest.stores.empty()) return std::nullopt;

  const auto merge_states = [&](Nest& into, TermId old, Term& term) {
    if (term.kind != Term::Kind::fold || !split.states.contains(old)) return;
    std::vector<TermId> operands;
    for (const BufferId buffer : split.states.at(old)) {
      operands.push_back(into.add(Term{.kind = Term::Kind::load,
                                       .dtype = into.buffers[buffer].dtype,
                                       .index = split.address,
                                       .buffer = buffer}));
    }
    const auto fed = static_cast<std::ptrdiff_t>(fed_operands(term));
    operands.insert(operands.end(), term.operands.begin() + fed, term.operands.end());
    term.operands = std::move(operands);
    term.var = split.var;
    term.feed = Term::Feed::states;
  };
  // The second rewrite drops what fed the folds.
  return rest.rewritten({}, merge_states).rewritten({});
}

}  // namespace kiln::detail::passes
