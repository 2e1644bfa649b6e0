#include "passes/nest/nest.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>

namespace kiln::detail::passes {

std::size_t Nest::Hash::operator()(const Term& term) const {
  auto hash = static_cast<std::size_t>(term.imm);
  const auto mix = [&](std::size_t word) { hash = (hash ^ word) * 0x9e3779b97f4a7c15U; };
  mix(static_cast<std::size_t>(term.op));
  mix(static_cast<std::size_t>(term.index));
  mix(term.buffer);
  for (const TermId operand : term.operands) mix(operand);
  return hash;
}

void Nest::add_data_of(ir::Index index, std::vector<TermId>& inputs) const {
  for (const ir::AtomId id : indices.atoms_in(index)) {
    if (indices.atom(id).kind == ir::Atom::Kind::data) inputs.push_back(indices.atom(id).id);
  }
}

TermId Nest::add(Term term) {
  const auto [known, added] = known_.try_emplace(term, size());
  if (!added) return known->second;

  Entry entry{.inputs = term.operands, .vars = indices.vars(term.index)};
  if (term.mask != no_term) entry.inputs.push_back(term.mask);
  add_data_of(term.index, entry.inputs);
  for (const TermId input : entry.inputs) entry.vars |= vars(input);
  if (term.kind == Term::Kind::reduce) entry.vars &= ~ir::bit(term.var);
  if (term.kind == Term::Kind::scan && term.var != no_var) entry.vars |= ir::bit(term.var);
  entry.term = std::move(term);
  terms_.push_back(std::move(entry));
  return known->second;
}

BufferId Nest::add_buffer(const Buffer& buffer) {
  const auto position = std::ranges::find(buffers, buffer) - buffers.begin();
  if (position == std::ssize(buffers) || buffer.role == Buffer::Role::scratch) {
    buffers.push_back(buffer);
    return static_cast<BufferId>(buffers.size() - 1);
  }
  return static_cast<BufferId>(position);
}

std::vector<TermId> Nest::inputs(const Store& store) const {
  std::vector<TermId> result{store.value};
  if (store.mask != no_term) result.push_back(store.mask);
  add_data_of(store.address, result);
  return result;
}

// They do not if `var` is the address's lowest digit.
bool Nest::collides_along(const Store& store, ir::Var var) const {
  if (!store.collides || indices.extent(var) == 1) return false;
  std::int64_t own = 0;
  std::int64_t others = 0;
  for (const auto& [id, stride] : indices.sum(store.address).terms) {
    const ir::Atom& atom = indices.atom(id);
    if (atom.kind == ir::Atom::Kind::variable && atom.id == var) {
      own = stride;
    } else {
      others = std::gcd(others, stride);
    }
  }
  return own <= 0 || (others != 0 && others / own < indices.extent(var));
}

bool Nest::slides(ir::Var row) const {
  const auto found = bounds.find(row);
  return band != no_var && found != bounds.end() &&
         (indices.vars(found->second.end) & ir::bit(band)) != 0;
}

std::size_t Nest::argument_count() const {
  const auto is_scalar = [](const Entry& entry) { return entry.term.kind == Term::Kind::scalar; };
  return buffers.size() + limits.size() +
         static_cast<std::size_t>(std::ranges::count_if(terms_, is_scalar));
}

ir::VarSet Nest::row_vars() const {
  ir::VarSet result = 0;
  for (const ir::Var var : rows) result |= ir::bit(var);
  return result;
}

std::int64_t Nest::points(ir::VarSet vars) const {
  std::int64_t count = 1;
  for (; vars != 0; vars &= vars - 1) {
    if (__builtin_mul_overflow(count, indices.extent(std::countr_zero(vars)), &count)) {
      return INT64_MAX;
    }
  }
  return count;
}

Nest Nest::rewritten(ir::IndexPool pool, const std::map<ir::Var, ir::Index>& bindings,
                     const std::function<void(Nest&, TermId, Term&)>& edit) const {
  std::vector<bool> live(size());
  for (const Store& store : stores) {
    for (const TermId input : inputs(store)) live[input] = true;
  }
  for (TermId id = size(); id-- > 0;) {
    if (!live[id]) continue;
    for (const TermId input : inputs(id)) live[input] = true;
  }

  Nest result;
  result.indices = std::move(pool);
  result.rows = rows;
  result.buffers = buffers;
  result.stores = stores;
  result.limits = limits;
  std::vector<TermId> moved(size(), no_term);
  std::map<ir::AtomId, ir::Index> done;
  const std::function<ir::Index(const ir::Atom&)> leaf = [&](const ir::Atom& atom) {
    if (atom.kind == ir::Atom::Kind::data) {
      return result.indices.data(moved[atom.id], atom.divisor, result.vars(moved[atom.id]));
    }
    const auto bound = bindings.find(atom.id);
    return bound != bindings.end() ? bound->second : result.indices.variable(atom.id);
  };
  const auto move = [&](TermId& id) { id = id == no_term ? id : moved[id]; };

  for (TermId id = 0; id < size(); ++id) {
    if (!live[id]) continue;
    Term term = (*this)[id];
    std::ranges::for_each(term.operands, move);
    move(term.mask);
    term.index = result.indices.substitute(term.index, leaf, done);
    if (edit) edit(result, id, term);
    moved[id] = result.add(std::move(term));
  }
  for (Store& store : result.stores) {
    move(store.value);
    move(store.mask);
    store.address = result.indices.substitute(store.address, leaf, done);
  }
  return result;
}

}  // namespace kiln::detail::passes
