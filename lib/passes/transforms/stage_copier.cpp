// A stage's variable i along a cut becomes origin + first + u, where u runs over its window. A
// tensor in memory is then read at the same expression as before, under a mask, since a window may
// reach past the end of the stage. On chip the origin cancels:
//
//   a[i + 1]      becomes      box[u + first + 1 - the box's origin]
//
// Along a periodic cut i is that sum modulo the extent. A box holds the elements in the order of
// the sum, so a read that wraps in the tensor is a plain step in the box.

#include "passes/transforms/stage_copier.hpp"

#include <algorithm>
#include <ranges>

#include "ir/support.hpp"

namespace kiln::detail::passes::transform {

using ir::Index;

StageCopier::StageCopier(TileFrame& frame, std::size_t stage, std::span<const ir::Var> rows,
                         Index turn)
    : frame_(frame),
      nest_(frame.nest),
      pool_(nest_.indices),
      number_(stage),
      stage_(frame.pipeline.stages[stage]),
      old_pool_(stage_.nest.indices),
      turn_(turn),
      places_(frame.tiling.cuts.size()) {
  for (std::size_t i = 0; i < rows.size(); ++i) bind_row(frame.tiling.rows[stage][i], rows[i]);
}

void StageCopier::bind_row(const Tiling::Row& row, ir::Var var) {
  if (row.parts.empty()) return;
  Index rest = pool_.variable(var);
  std::int64_t inner = 1;
  for (const ir::Var part : row.parts | std::views::drop(1) | std::views::reverse) {
    bindings_[part] = pool_.mod(rest, old_pool_.extent(part));
    rest = pool_.div(rest, old_pool_.extent(part));
    inner *= old_pool_.extent(part);
  }
  const ir::Var outer = row.parts.front();
  if (const auto limit = stage_.nest.limits.find(outer); limit != stage_.nest.limits.end())
    nest_.limits[var] = {limit->second.scalar, limit->second.factor * inner};
  bindings_[outer] = rest;

  const Tiling::Cut* cut = frame_.tiling.cut_of(number_, outer);
  if (cut == nullptr) return;
  const auto i = static_cast<std::size_t>(cut - frame_.tiling.cuts.data());
  const std::int64_t extent = old_pool_.extent(outer);
  const TileStorage::Window& window = frame_.storage.window(number_, i);
  const Index first = pool_.linear(turn_, -window.lag, window.first);
  const Index start =
      pool_.add(pool_.linear(frame_.origins[i], 1, -cut->dimension.walks[number_].shift), first);
  const Index position = pool_.add(start, rest);
  bindings_[outer] = cut->dimension.is_periodic ? pool_.mod(position, extent) : position;
  // These compare the loop's own variable, and so need no division by the inner parts.
  const auto from = [&](Index place) {
    return pool_.add(pool_.linear(place, inner), pool_.variable(var));
  };
  places_[i] = {pool_.add(rest, first), within(from(start), extent * inner),
                within(from(first), cut->step * inner)};

  const bool slides = i == 0 && frame_.tiling.band > 0;
  if (frame_.tiling.has_threads || (cut->dimension.is_independent() && !slides)) return;
  Bounds bounds = needed_of(window, first);
  if (!cut->dimension.is_periodic) {
    bounds.first = pool_.max(bounds.first, pool_.linear(start, -1));
    bounds.end = pool_.min(bounds.end, pool_.linear(start, -1, extent));
    bounds.mean_length = std::min(bounds.mean_length, static_cast<double>(extent));
  }
  if (slides) {
    const Index band = pool_.linear(pool_.variable(nest_.band), frame_.tiling.band);
    bounds.first = pool_.max(bounds.first, band);
    bounds.end = pool_.min(bounds.end, pool_.linear(band, 1, frame_.tiling.band));
    bounds.mean_length /= static_cast<double>(pool_.extent(nest_.band));
  }
  const auto scaled = [&](Index bound) {
    return pool_.linear(pool_.max(bound, Index::zero), inner);
  };
  nest_.bounds[var] = {scaled(bounds.first), scaled(bounds.end),
                       bounds.mean_length * static_cast<double>(inner)};
}

Bounds StageCopier::needed_of(const TileStorage::Window& window, Index first) {
  const auto [low, high] = window.needed;
  const auto [at_start, at_end] = window.shrinking;
  const Index back = pool_.linear(first, -1);
  const std::int64_t spared = (at_start + at_end) * (frame_.tiling.turns - 1) / 2;
  return {pool_.add(pool_.linear(turn_, at_start, low), back),
          pool_.add(pool_.linear(turn_, -at_end, high + 1), back),
          static_cast<double>(high + 1 - low - spared)};
}

ir::Var StageCopier::variable_for(ir::Var old) {
  if (old == no_var) return old;
  const auto [known, added] = reduction_axes_.try_emplace(old, no_var);
  if (!added) return known->second;
  known->second = pool_.add_variable(old_pool_.extent(old));
  if (const auto limit = stage_.nest.limits.find(old); limit != stage_.nest.limits.end())
    nest_.limits[known->second] = limit->second;
  return known->second;
}

Index StageCopier::translate(Index index) {
  const auto atom_for = [&](const ir::Atom atom) {
    switch (atom.kind) {
      case ir::Atom::Kind::variable:
        return bindings_.contains(atom.id) ? bindings_[atom.id]
                                           : pool_.variable(variable_for(atom.id));
      case ir::Atom::Kind::data:
        return pool_.data(terms_[atom.id], atom.divisor, nest_.vars(terms_[atom.id]));
      case ir::Atom::Kind::div: return pool_.div(translate(atom.a), atom.divisor);
      case ir::Atom::Kind::mod: return pool_.mod(translate(atom.a), atom.divisor);
      default: return pool_.max(translate(atom.a), translate(atom.b));
    }
  };
  const ir::Sum sum = old_pool_.sum(index);
  Index result = pool_.constant(sum.constant);
  for (const auto& [id, coefficient] : sum.terms)
    result = pool_.add(result, pool_.linear(atom_for(old_pool_.atom(id)), coefficient));
  return result;
}

TermId StageCopier::within(Index index, std::int64_t extent) {
  if (pool_.range(index).within(extent)) return no_term;
  return nest_.add(
      {.kind = Term::Kind::within, .dtype = DType::boolean, .imm = extent, .index = index});
}

TermId StageCopier::both(TermId a, TermId b) {
  if (a == no_term || b == no_term || a == b) return std::min(a, b);
  return nest_.add({.kind = Term::Kind::compute,
                    .dtype = DType::boolean,
                    .operands = {std::min(a, b), std::max(a, b)},
                    .op = ScalarOp::bit_and});
}

TermId StageCopier::is_wanted(ir::VarSet vars) {
  TermId mask = no_term;
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const Dimension& dimension = frame_.tiling.cuts[i].dimension;
    if ((vars & ir::bit(dimension.walks[number_].var)) == 0 || dimension.is_periodic) continue;
    mask = both(mask, places_[i].in_domain);
    // The neighbouring group may be changing its tile in place.
    if (dimension.is_independent()) mask = both(mask, places_[i].in_tile);
  }
  return mask;
}

Index StageCopier::along_cut(std::size_t cut, Index position, std::int64_t origin) {
  const Dimension& dimension = frame_.tiling.cuts[cut].dimension;
  const auto [var, shift] = dimension.walks[number_];
  std::optional<Index> offset = offset_from(stage_.nest, old_pool_, position, var, 0);
  if (!offset && dimension.is_periodic)
    offset = offset_from(stage_.nest, old_pool_, position, var, dimension.extent);
  if (offset)
    return pool_.add(places_[cut].local, pool_.linear(translate(*offset), 1, -shift - origin));
  const Index local =
      pool_.add(translate(position), pool_.linear(frame_.origins[cut], -1, -origin));
  return dimension.is_periodic ? pool_.mod(local, dimension.extent) : local;
}

StageCopier::Access StageCopier::on_chip(BufferId buffer, Index address) {
  const TensorId tensor = stage_.tensors[buffer];
  const TileStorage::Box& box = frame_.storage.box(tensor);
  const std::int64_t count = box.count;
  Access access;
  if (frame_.tiling.cuts.empty()) {
    access.address = translate(address);
    access.mask = within(access.address, count);
  } else {
    const Position& old = *position_of(frame_.pipeline, stage_, buffer, address);
    Position at;
    for (std::size_t axis = 0; axis < old.size(); ++axis) {
      const auto cut = std::ranges::find(frame_.tiling.cuts, axis, [&](const Tiling::Cut& it) {
        return it.dimension.axes[tensor];
      });
      const auto i = static_cast<std::size_t>(cut - frame_.tiling.cuts.begin());
      const bool is_cut = i < places_.size();
      at.push_back(is_cut ? along_cut(i, old[axis], box.origins[axis]) : translate(old[axis]));
      if (pool_.range(at[axis]).within(box.extents[axis])) continue;
      const bool moves = is_cut && (old_pool_.vars(old[axis]) & stage_.nest.row_vars()) != 0;
      if (is_cut && !moves) {
        // It is read for an edge, and any element will do in the tiles that do not have that edge.
        at[axis] =
            pool_.min(pool_.max(at[axis], Index::zero), pool_.constant(box.extents[axis] - 1));
      } else {
        const bool is_bounded = moves && !cut->dimension.is_periodic;
        access.mask = both(access.mask,
                           is_bounded ? places_[i].in_domain : within(at[axis], box.extents[axis]));
      }
    }
    if (const auto axis = box.folded_axis) at[*axis] = pool_.mod(at[*axis], box.stored[*axis]);
    access.address = pool_.flatten(at, box.stored);
  }
  const Index slot = pool_.mod(pool_.linear(turn_, 1, box.slot), box.slots);
  access.address = pool_.add(access.address, pool_.linear(slot, count));
  return access;
}

Term StageCopier::translate_term(TermId id) {
  using Kind = Term::Kind;
  Term term = stage_.nest[id];
  for (TermId& operand : term.operands) operand = translate(operand);
  term.var = variable_for(term.var);
  term.mask = translate(term.mask);
  const bool has_buffer = term.kind == Kind::load || term.kind == Kind::check;
  const TensorId tensor = has_buffer ? stage_.tensors[term.buffer] : 0;
  if (has_buffer && frame_.pipeline.tensors[tensor].on_chip) {
    const Access access = on_chip(term.buffer, term.index);
    term.index = access.address;
    term.mask = access.mask;
  } else {
    term.index = translate(term.index);
    if (has_buffer || term.kind == Kind::loop)
      term.mask = both(term.mask, is_wanted(stage_.nest.vars(id)));
  }
  if (has_buffer) term.buffer = frame_.buffers[tensor];
  return term;
}

Store StageCopier::translate_store(const Store& old) {
  const TensorId tensor = stage_.tensors[old.buffer];
  const bool is_on_chip = frame_.pipeline.tensors[tensor].on_chip;
  Store store = old;
  store.buffer = frame_.buffers[tensor];
  store.address = is_on_chip ? on_chip(old.buffer, old.address).address : translate(old.address);
  store.value = translate(old.value);
  store.mask = translate(old.mask);
  store.axis = variable_for(old.axis);
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const Dimension& dimension = frame_.tiling.cuts[i].dimension;
    const bool writes_all =
        old_pool_.extent(dimension.walks[number_].var) ==
        frame_.pipeline.tensors[tensor].shape.value()[dimension.axes[tensor].value()];
    if (!is_on_chip || !writes_all) store.mask = both(store.mask, places_[i].in_domain);
    if (!is_on_chip) store.mask = both(store.mask, places_[i].in_tile);
  }
  return store;
}

std::vector<std::size_t> StageCopier::copy() {
  for (TermId id = 0; id < stage_.nest.size(); ++id)
    terms_.push_back(nest_.add(translate_term(id)));
  std::vector<std::size_t> stores;
  for (const Store& old : stage_.nest.stores) {
    const Store store = translate_store(old);
    stores.push_back(nest_.stores.size());
    nest_.stores.push_back(store);
  }
  return stores;
}

}  // namespace kiln::detail::passes::transform
