// Bounds inference, as in Halide. A tile of the results needs a wider one of each stage before
// them, by the offsets at which that stage is read:
//
//   a[i] = x[i] * x[i];  y[i] = a[i - 1] + a[i + 2]      y on [s, e) needs a on [s - 1, e + 2)
//
// First the axes of the stages and their tensors are matched up, by following one axis of a result
// through the positions of the accesses. Then each load gets its range of offsets. Last, what is
// needed of each tensor flows backwards through the stages, once for each turn of a loop.

#include "passes/stages/bounds.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "ir/checked.hpp"
#include "ir/support.hpp"

namespace kiln::detail::passes {
namespace {

using ir::Index;
using ir::Range;
using Stage = Pipeline::Stage;

/// An edge or a mirror is looked for this far from each end of an axis.
constexpr std::int64_t widest_edge = 32;

void widen(std::optional<Range>& hull, Range more) {
  hull = hull ? Range{std::min(hull->low, more.low), std::max(hull->high, more.high)} : more;
}

/// The offsets of a position that bends near the ends of its axis, as that of a padding does. Each
/// element there is tried by itself, and the ranges of the pool straighten all between.
Range offsets_with_bends(ir::IndexPool pool, Index position, ir::Var var) {
  const std::int64_t extent = pool.extent(var);
  std::optional<Range> offsets;
  const auto add = [&](Index value) {
    widen(offsets,
          pool.range(pool.add(pool.substitute(position, {{var, value}}), pool.linear(value, -1))));
  };
  for (std::int64_t i = 0; i < std::min(extent, widest_edge); ++i) {
    add(pool.constant(i));
    add(pool.constant(extent - 1 - i));
  }
  if (const std::int64_t middle = extent - (2 * widest_edge); middle > 0)
    add(pool.linear(pool.variable(pool.add_variable(middle)), 1, widest_edge));
  return offsets.value_or(Range());
}

/// For which values of one variable each term of a nest is used. A boundary assignment computes its
/// values everywhere, but selects them only at the boundary.
class Demand {
 public:
  Demand(const Nest& nest, ir::Var var) : nest_(nest), var_(var), ranges_(nest.size()) {
    for (const Store& store : nest.stores) {
      for (const TermId id : nest.inputs(store)) ranges_[id] = {0, nest.indices.extent(var) - 1};
    }
    for (TermId id = nest.size(); id-- > 0;) {
      if (const std::optional<Range> range = ranges_[id]) pass_on(id, *range);
    }
  }

  [[nodiscard]] std::optional<Range> of(TermId id) const { return ranges_[id]; }

 private:
  /// The values for which a test holds, if it is a test of the variable.
  [[nodiscard]] std::optional<Range> passing(const Term& test) const {
    const ir::Sum& sum = nest_.indices.sum(test.index);
    if (test.kind != Term::Kind::within || sum.terms.size() != 1) return std::nullopt;
    const ir::Atom& atom = nest_.indices.atom(sum.terms[0].first);
    if (atom.kind != ir::Atom::Kind::variable || atom.id != var_ || sum.terms[0].second != 1)
      return std::nullopt;
    return Range{-sum.constant, test.imm - 1 - sum.constant};
  }

  [[nodiscard]] Range where_true(TermId condition, Range range) const {
    const Term& term = nest_[condition];
    if (term.kind == Term::Kind::compute && term.op == ScalarOp::bit_and)
      return where_true(term.operands[0], where_true(term.operands[1], range));
    const Range inside = passing(term).value_or(range);
    return {std::max(range.low, inside.low), std::min(range.high, inside.high)};
  }

  [[nodiscard]] Range where_false(TermId condition, Range range) const {
    const std::optional<Range> inside = passing(nest_[condition]);
    if (inside && inside->low <= range.low) range.low = std::max(range.low, inside->high + 1);
    if (inside && inside->high >= range.high) range.high = std::min(range.high, inside->low - 1);
    return range;
  }

  void pass_on(TermId id, Range range) {
    const Term& term = nest_[id];
    const bool selects = term.kind == Term::Kind::compute && term.op == ScalarOp::select;
    for (std::size_t i = 0; i < nest_.inputs(id).size(); ++i) {
      Range part = range;
      if (selects && i > 0)
        part = i == 1 ? where_true(term.operands[0], range) : where_false(term.operands[0], range);
      if (part.low <= part.high) widen(ranges_[nest_.inputs(id)[i]], part);
    }
  }

  const Nest& nest_;
  ir::Var var_;
  std::vector<std::optional<Range>> ranges_;
};

/// Follows one axis of one tensor through a pipeline.
class DimensionFinder {
 public:
  explicit DimensionFinder(const Pipeline& pipeline) : pipeline_(pipeline) {
    for (const Stage& stage : pipeline.stages) {
      accesses_.push_back(accesses_of(pipeline, stage));
      std::erase_if(accesses_.back(),
                    [&](const auto& it) { return !pipeline.is_written(it.tensor); });
    }
  }

  /// The axis that is so far from the last in the results.
  std::optional<Dimension> find(std::size_t from_end) {
    found_ = {.walks = std::vector<Dimension::Walk>(pipeline_.stages.size())};
    found_.axes.resize(pipeline_.tensors.size());
    for (std::size_t stage = pipeline_.stages.size(); stage-- > 0;) {
      if (!match_axes(stage, from_end)) return std::nullopt;
    }
    for (std::size_t stage = 0; stage < pipeline_.stages.size(); ++stage) {
      if (!find_reads(stage)) return std::nullopt;
    }
    for (TensorId id = 0; id < found_.axes.size(); ++id) {
      if (found_.axes[id] && !pipeline_.tensors[id].on_chip)
        found_.extent = std::max(found_.extent, extent_of(id));
    }
    if (found_.is_periodic && !has_one_extent()) return std::nullopt;
    if (!found_.is_independent() && (pipeline_.is_in_place || !tolerates_halos()))
      return std::nullopt;
    return found_;
  }

 private:
  [[nodiscard]] std::int64_t extent_of(TensorId id) const {
    return pipeline_.tensors[id].shape.value()[found_.axes[id].value()];
  }

  bool assign(TensorId tensor, std::size_t axis) {
    for (const TensorId member : pipeline_.ring_of(tensor)) {
      if (found_.axes[member].value_or(axis) != axis) return false;
      if (pipeline_.tensors[member].shape != pipeline_.tensors[tensor].shape) return false;
      found_.axes[member] = axis;
    }
    return true;
  }

  /// Finds the stage's variable from its first store, and from that the axis of each tensor.
  bool match_axes(std::size_t number, std::size_t from_end) {
    const Nest& nest = pipeline_.stages[number].nest;
    const std::vector<StageAccess>& accesses = accesses_[number];
    if (std::ranges::count(accesses, nullptr, &StageAccess::position) > 0) return false;
    const Position& stored = *accesses.front().position;
    if (!found_.axes[accesses.front().tensor] && from_end >= stored.size()) return false;
    const Index along =
        stored[found_.axes[accesses.front().tensor].value_or(stored.size() - 1 - from_end)];

    const ir::Sum& sum = nest.indices.sum(along);
    if (sum.terms.size() != 1 || sum.terms[0].second != 1) return false;
    const ir::Atom& atom = nest.indices.atom(sum.terms[0].first);
    if (atom.kind != ir::Atom::Kind::variable || std::ranges::count(nest.rows, atom.id) == 0 ||
        nest.limits.contains(atom.id)) {
      return false;
    }
    found_.walks[number] = {atom.id, sum.constant};

    return std::ranges::all_of(accesses, [&](const StageAccess& access) {
      const Position& at = *access.position;
      bool is_walked = false;
      for (std::size_t axis = 0; axis < at.size(); ++axis) {
        if ((nest.indices.vars(at[axis]) & ir::bit(atom.id)) == 0) continue;
        if (!assign(access.tensor, axis) || (access.load == no_term && at[axis] != along))
          return false;
        is_walked = true;
      }
      return is_walked || access.load != no_term;
    });
  }

  bool find_reads(std::size_t number) {
    const Nest& nest = pipeline_.stages[number].nest;
    const auto [var, shift] = found_.walks[number];
    const Demand demand(nest, var);
    ir::IndexPool pool = nest.indices;
    for (const auto& [tensor, at, load] : accesses_[number]) {
      if (!found_.axes[tensor]) return false;
      if (load == no_term) continue;
      const Range used = demand.of(load).value_or(Range{0, pool.extent(var) - 1});
      const Index position = (*at)[found_.axes[tensor].value()];
      const std::int64_t extent = extent_of(tensor);
      Dimension::Read read{number, tensor};
      if (const auto plain = offset_from(nest, pool, position, var, 0)) {
        read.offsets = pool.range(*plain);
      } else if (const auto wrapped = offset_from(nest, pool, position, var, extent)) {
        read.offsets = pool.range(*wrapped);
        found_.is_periodic = true;
      } else if (!has_only(pool, nest, position, var)) {
        return false;
      } else if ((pool.vars(position) & ir::bit(var)) != 0) {
        read.offsets = offsets_with_bends(pool, position, var);
      } else {
        read_at_edge(read, pool.range(position), used, extent);
      }
      read.offsets = {read.offsets.low - shift, read.offsets.high - shift};
      found_.reads.push_back(read);
    }
    return true;
  }

  /// Whether no data, and no other row, has a part in the position.
  static bool has_only(const ir::IndexPool& pool, const Nest& nest, Index position, ir::Var var) {
    return (pool.vars(position) & nest.row_vars() & ~ir::bit(var)) == 0 && !pool.has_data(position);
  }

  void read_at_edge(Dimension::Read& read, Range position, Range used, std::int64_t extent) {
    read.offsets = {position.low - used.high, position.high - used.low};
    // Ghost cells that are filled from the other end make the axis periodic.
    const std::int64_t wraps = floor_div(read.offsets.low + (extent / 2), extent);
    if (wraps != 0 && read.offsets.high - read.offsets.low < widest_edge) {
      read.offsets = {read.offsets.low - (wraps * extent), read.offsets.high - (wraps * extent)};
      found_.is_periodic = true;
    } else if (std::max(used.high, position.high) < std::min(widest_edge, extent / 2)) {
      read.edge = -1;
      found_.first_end = std::max(found_.first_end, position.high + 1);
    } else if (std::min(used.low, position.low) >= std::max(extent - widest_edge, extent / 2)) {
      read.edge = 1;
      found_.last_origin = std::min(found_.last_origin, position.low);
    }
  }

  [[nodiscard]] bool has_one_extent() const {
    for (TensorId id = 0; id < found_.axes.size(); ++id) {
      if (found_.axes[id] && extent_of(id) != found_.extent) return false;
    }
    return true;
  }

  /// Groups compute their halos again, each in its own copy, and the outermost elements from
  /// margins that hold anything. No index is to be checked, and no loop to wait, on those.
  [[nodiscard]] bool tolerates_halos() const {
    for (std::size_t number = 0; number < pipeline_.stages.size(); ++number) {
      const Nest& nest = pipeline_.stages[number].nest;
      for (TermId id = 0; id < nest.size(); ++id) {
        const bool has_region = nest[id].kind == Term::Kind::reduce &&
                                nest[id].node->as<ir::op::Reduce>()->region != nullptr;
        if (has_region || nest[id].kind == Term::Kind::check || nest[id].kind == Term::Kind::loop)
          return false;
      }
      const auto [var, shift] = found_.walks[number];
      for (const StageAccess& access : accesses_[number]) {
        if (access.load != no_term ? !pipeline_.tensors[access.tensor].on_chip
                                   : nest.indices.extent(var) != extent_of(access.tensor)) {
          return false;
        }
      }
    }
    return true;
  }

  const Pipeline& pipeline_;
  std::vector<std::vector<StageAccess>> accesses_;  ///< by stage, to tensors that are written
  Dimension found_;
};

}  // namespace

std::optional<Index> offset_from(const Nest& nest, ir::IndexPool& pool, Index position, ir::Var var,
                                 std::int64_t period) {
  const ir::Sum sum = pool.sum(position);
  if (sum.terms.size() == 1 && sum.terms[0].second == 1 && sum.constant == 0) {
    const ir::Atom atom = pool.atom(sum.terms[0].first);
    if (atom.kind == ir::Atom::Kind::mod && atom.divisor == period) position = atom.a;
  }
  const Index offset = pool.add(position, pool.linear(pool.variable(var), -1));
  if ((pool.vars(offset) & nest.row_vars()) != 0 || pool.has_data(offset)) {
    return std::nullopt;
  }
  if (period == 0) return offset;
  const Range range = pool.range(offset);
  const std::int64_t wraps = floor_div(std::midpoint(range.low, range.high) + (period / 2), period);
  return pool.linear(offset, 1, -wraps * period);
}

bool Dimension::is_independent() const {
  return !is_periodic && std::ranges::all_of(reads, [](const Read& read) {
    return read.offsets.low == 0 && read.offsets.high == 0;
  });
}

std::vector<Range> Dimension::halos(const Pipeline& pipeline, std::int64_t turns) const {
  std::vector<std::optional<Range>> needed(pipeline.tensors.size());
  std::vector<std::optional<Range>> computed(pipeline.stages.size());
  const auto flow_back = [&](Pipeline::Phase phase) {
    for (std::size_t number = pipeline.stages.size(); number-- > 0;) {
      const Stage& stage = pipeline.stages[number];
      if (stage.phase != phase) continue;
      std::optional<Range> own;
      for (const Store& store : stage.nest.stores) {
        const TensorId tensor = stage.tensors[store.buffer];
        if (!pipeline.tensors[tensor].on_chip) widen(own, {});
        if (const std::optional<Range> range = needed[tensor]) widen(own, *range);
      }
      const Range halo = own.value_or(Range());
      widen(computed[number], halo);
      const bool covers_tile = halo.low <= 0 && halo.high >= 0 && !is_periodic;
      for (auto [reader, tensor, offsets, edge] : reads) {
        if (reader != number) continue;
        if (covers_tile && edge < 0) offsets = {std::min<std::int64_t>(offsets.low, 0), 0};
        if (covers_tile && edge > 0) offsets = {0, std::max<std::int64_t>(offsets.high, 0)};
        widen(needed[tensor], {halo.low + offsets.low, halo.high + offsets.high});
      }
    }
  };

  flow_back(Pipeline::Phase::after);
  for (std::int64_t turn = 0; turn < (is_independent() ? 1 : turns); ++turn) {
    // The last trip may have fewer turns, so what a later turn needs an earlier one needs too.
    const std::vector<std::optional<Range>> later = needed;
    for (TensorId id = 0; id < needed.size(); ++id) {
      const std::vector<TensorId> ring = pipeline.ring_of(id);
      const TensorId next = ring[(std::ranges::find(ring, id) - ring.begin() + 1) % ring.size()];
      if (const std::optional<Range> range = later[id]) widen(needed[next], *range);
    }
    flow_back(Pipeline::Phase::turn);
  }
  flow_back(Pipeline::Phase::before);

  std::vector<Range> result;
  result.reserve(computed.size());
  for (const std::optional<Range>& range : computed) result.push_back(range.value_or(Range()));
  return result;
}

std::vector<Dimension> find_dimensions(const Pipeline& pipeline) {
  std::vector<Dimension> found;
  DimensionFinder finder(pipeline);
  for (std::size_t from_end = max_rank; from_end-- > 0;) {
    try {
      if (std::optional<Dimension> dimension = finder.find(from_end))
        found.push_back(std::move(*dimension));
    } catch (const ir::IndexOverflow&) {
      continue;  // such an axis is left whole
    }
  }
  return found;
}

}  // namespace kiln::detail::passes
