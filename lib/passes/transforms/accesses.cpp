#include "passes/transforms/accesses.hpp"

#include <algorithm>

#include "passes/loops/sizes.hpp"

namespace kiln::detail::passes::transform {

std::vector<Access> accesses_in(const Nest& nest, const Block& block) {
  std::vector<Access> accesses;
  const auto note = [&](BufferId buffer, ir::Index index, bool is_store) {
    if (nest.buffers[buffer].role != Buffer::Role::scratch && !nest.indices.has_data(index))
      accesses.push_back({buffer, index, is_store});
  };
  for (const Statement& statement : block) {
    if (const Let* let = statement.as<Let>()) {
      for (const TermId id : let->terms) {
        if (nest[id].kind == Term::Kind::load) note(nest[id].buffer, nest[id].index, false);
      }
    } else if (const Write* write = statement.as<Write>()) {
      for (const std::size_t store : write->stores)
        note(nest.stores[store].buffer, nest.stores[store].address, true);
    }
  }
  return accesses;
}

bool starts_aligned(const Nest& nest, const Access& access, ir::Var axis, int bytes) {
  const ir::Sum& sum = nest.indices.sum(access.index);
  const int element = size_of(nest.buffers[access.buffer].dtype);
  return sum.constant == 0 && std::ranges::all_of(sum.terms, [&](const auto& term) {
           return nest.indices.atom(term.first).vars == ir::bit(axis) ||
                  known_factor(term.second) * element % bytes == 0;
         });
}

}  // namespace kiln::detail::passes::transform
