// The nodes of a kernel have many shapes, and must share one set of loops. One output, the anchor,
// decides them. If there are reductions or scans under it, a probe finds which factors of its shape
// they all change with. Those become the rows, and the other factors a loop within each row, so
// that a softmax finds its maximum once and not for each element. Every other output is stored
// where the nest already computes it, or else is laid over the same rows. If one fits neither way,
// the group is refused with the reason.

#include "passes/nest/build.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include "ir/checked.hpp"
#include "passes/nest/components.hpp"
#include "passes/nest/matrix_rows.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/nest/term_builder.hpp"
#include "passes/nest/transform_rows.hpp"

namespace kiln::detail::passes {
namespace {

using ir::Index;

/// A short axis may be written out within a row, as long as that makes no more terms than this.
constexpr std::int64_t most_unrolled_terms = 512;

/// One factor of an output's row-major position.
struct Factor {
  std::int64_t extent = 1;
  bool flipped = false;
  bool reduced = false;
  bool is_component = false;  ///< its elements would gain from being in one row
};
using Layout = std::vector<Factor>;

Layout layout_of(const Shape& shape) {
  Layout layout;
  for (const std::int64_t extent : shape) {
    if (extent > 1) layout.push_back({extent});
  }
  return layout;
}

/// The shape that the kernel runs over to store the node.
Shape stored_shape(const ir::Graph& graph, const Group& group, ir::NodeId id) {
  return group.writes_part_of(graph[id]) ? domain_of(graph, graph[id]) : graph[id].type.shape;
}

/// The place that runs over `shape`: `row` goes through the factors that are not reduced, and a
/// reduction axis through the others.
Place place_in(const Shape& shape, const Layout& layout, Index row, Nest& nest,
               TermBuilder& builder) {
  ir::IndexPool& pool = nest.indices;
  std::int64_t reduced = 1;
  for (const Factor& factor : layout) reduced *= factor.reduced ? factor.extent : 1;
  const ir::Var axis = reduced > 1 ? builder.reduction_axis(reduced, 0) : no_var;
  Index column = reduced > 1 ? pool.variable(axis) : Index::zero;

  Index position = Index::zero;
  std::int64_t stride = 1;
  for (const Factor& factor : std::views::reverse(layout)) {
    Index& rest = factor.reduced ? column : row;
    Index digit = pool.mod(rest, factor.extent);
    rest = pool.div(rest, factor.extent);
    if (factor.flipped) digit = pool.linear(digit, -1, factor.extent - 1);
    position = pool.add(position, pool.linear(digit, stride));
    stride *= factor.extent;
  }
  return {pool.unflatten(position, shape), no_term, true, axis};
}

/// Gives the nest a row variable for each factor that is not reduced, and their row-major position.
Index add_rows(const Layout& layout, Nest& nest, TermBuilder& builder) {
  Index row = Index::zero;
  for (const Factor& factor : layout) {
    if (factor.reduced) continue;
    nest.rows.push_back(builder.add_variable(factor.extent));
    row = nest.indices.add(nest.indices.linear(row, factor.extent),
                           nest.indices.variable(nest.rows.back()));
  }
  return row;
}

/// Splits a factor that a reshape has made of a reduction's rows and columns, or turns round one
/// along which a scan runs backwards. In the probe, variable i is factor i.
bool refine(Layout& layout, const TermBuilder::Demand& demand, ir::IndexPool& pool) {
  for (ir::Var var = 0; var < layout.size(); ++var) {
    Factor& factor = layout[var];
    const Index plain = pool.variable(var);
    if (!factor.flipped && demand.along == pool.linear(plain, -1, factor.extent - 1)) {
      return factor.flipped = true;
    }
    for (const Index index : demand.at) {
      for (const ir::AtomId id : pool.atoms_in(index)) {
        const ir::Atom& atom = pool.atom(id);
        const bool digit = atom.kind == ir::Atom::Kind::div || atom.kind == ir::Atom::Kind::mod;
        if (!digit || atom.a != plain || factor.extent % atom.divisor != 0) continue;
        factor.extent /= atom.divisor;
        layout.insert(layout.begin() + var + 1, {atom.divisor, factor.flipped});
        return true;
      }
    }
  }
  return false;
}

/// Whether the reductions of each row compute something that is the same all along the last row
/// variable, as the distance of two points is for the components of a force.
bool repeats_work_along_last_row(const Nest& nest) {
  bool repeats = false;
  for (TermId id = 0; id < nest.size(); ++id) {
    const bool is_reduction = nest[id].kind == Term::Kind::reduce;
    // A matrix product shares it in its tiles already.
    if (is_reduction && nest[id].node->as<ir::op::Reduce>()->of_product) return false;
    const ir::VarSet rows = nest.vars(id) & nest.row_vars();
    repeats |= (is_reduction || nest[id].kind == Term::Kind::compute) && rows != 0 &&
               rows != nest.vars(id) && (rows & ir::bit(nest.rows.back())) == 0;
  }
  return repeats;
}

/// Rows are the factors that every reduction and scan under the anchor changes with. Looping over
/// the rest lets each of those be computed once for all the elements that read it.
Layout choose_layout(const ir::Graph& graph, const Group& group, ir::NodeId anchor) {
  const Shape shape = stored_shape(graph, group, anchor);
  Layout layout = layout_of(shape);
  while (true) {
    Nest probe;
    TermBuilder builder(graph, group, probe, true);
    const Index row = add_rows(layout, probe, builder);
    builder.store(anchor, place_in(shape, layout, row, probe, builder));
    const auto& demands = builder.demands();
    if (layout.size() < max_rank && std::ranges::any_of(demands, [&](const auto& demand) {
          return refine(layout, demand, probe.indices);
        })) {
      continue;
    }
    for (const TermBuilder::Demand& demand : demands) {
      for (ir::Var var = 0; var < layout.size(); ++var) {
        if ((demand.vars & ir::bit(var)) == 0) layout[var].reduced = true;
      }
    }
    const bool plain = std::ranges::none_of(
        layout, [](const Factor& factor) { return factor.reduced || factor.flipped; });
    if (plain && layout.size() > 1 && layout.back().extent <= most_unrolled_terms / probe.size() &&
        graph.dynamic(layout.back().extent) == nullptr)
      layout.back().is_component = repeats_work_along_last_row(probe);
    return layout;
  }
}

/// How an output that no other output reads can share a nest's rows, if it can.
std::optional<Layout> sibling_layout(const ir::Graph& graph, const Group& group, const Shape& shape,
                                     std::int64_t rows) {
  const std::int64_t count = ir::element_count(shape);
  if (count == rows) return Layout{{rows}};
  if (count % rows != 0) return std::nullopt;
  std::optional<Layout> layout;
  for (const ir::NodeId id : group.members) {
    const auto* reduce = graph[id].as<ir::op::Reduce>();
    if (reduce == nullptr || graph[id].type.count() != rows) continue;
    if (graph[graph[id].operands[0]].type.shape != shape) {
      layout = Layout{{rows}, {.extent = count / rows, .reduced = true}};
      continue;
    }
    layout.emplace();
    for (const std::int64_t extent : shape) layout->push_back({extent});
    for (const std::int64_t axis : reduce->axes) (*layout)[axis].reduced = true;
    break;
  }
  return layout;
}

/// What each member is to the others.
struct Roles {
  std::map<ir::NodeId, bool> reduces;  ///< whether there is a reduction or scan under it
  std::map<ir::NodeId, bool> read;     ///< whether another member reads it
};

Roles find_roles(const ir::Graph& graph, const Group& group) {
  Roles roles;
  for (const ir::NodeId id : group.members) {
    bool reduces = is_reduction_or_scan(graph[id]);
    for (ir::NodeId operand : graph[id].operands) {
      while (!roles.reduces.contains(operand) && ir::is_view(graph[operand].operation)) {
        operand = graph[operand].operands[0];
      }
      if (const auto member = roles.reduces.find(operand); member != roles.reduces.end()) {
        reduces = reduces || member->second;
        roles.read[operand] = true;
      }
    }
    roles.reduces[id] = reduces;
  }
  return roles;
}

std::int64_t count_of(const ir::Graph& graph, const Group& group, ir::NodeId id) {
  return ir::element_count(stored_shape(graph, group, id));
}

bool combines_from(const Nest& nest, TermId first) {
  for (TermId id = first; id < nest.size(); ++id) {
    if (nest[id].kind == Term::Kind::reduce || nest[id].kind == Term::Kind::scan) return true;
  }
  return false;
}

/// The nest whose rows are those of the first output's layout.
Built with_layout(const ir::Graph& graph, const Group& group,
                  const std::vector<ir::NodeId>& outputs, const Layout& layout, Roles& roles) {
  Nest nest;
  TermBuilder builder(graph, group, nest, false);
  const Index row = add_rows(layout, nest, builder);
  for (const ir::NodeId id : outputs) {
    const Shape shape = stored_shape(graph, group, id);
    const Place* covering = group.writes_part_of(graph[id]) ? nullptr : builder.covering(id);
    const TermId known_terms = nest.size();
    if (builder.refusal() != Reason::none) break;
    if (covering != nullptr) {
      builder.store(id, Place(*covering));
    } else if (roles.read[id] && !is_update(graph[id])) {
      return {{}, Reason::partly_read};
    } else if (count_of(graph, group, id) == count_of(graph, group, outputs.front())) {
      builder.store(id, place_in(shape, layout, row, nest, builder));
    } else if (const auto shared = sibling_layout(graph, group, shape, nest.row_count())) {
      builder.store(id, place_in(shape, *shared, row, nest, builder));
    } else {
      return {{}, Reason::shapes_differ};
    }
    // An update may be computed once for its readers and once to be stored, unless that would round
    // a sum in two ways.
    if (roles.read[id] && covering == nullptr && combines_from(nest, known_terms))
      return {{}, Reason::partly_read};
  }
  if (builder.refusal() != Reason::none) return {{}, builder.refusal(), builder.cut()};

  const bool reduces =
      std::ranges::any_of(roles.reduces, [](const auto& role) { return role.second; });
  if (reduces && std::ranges::any_of(nest.stores, &Store::collides)) {
    return {{}, Reason::scatter_order};
  }
  return {std::move(nest), {}};
}

Components last_axis_as_components(const Layout& layout) {
  Components components{.axis = layout.size() - 1};
  for (const Factor& factor : layout) components.shape.push_back(factor.extent);
  return components;
}

Built build(const ir::Graph& graph, const Group& group) {
  Roles roles = find_roles(graph, group);

  // The anchor, which shapes the nest, comes first. Readers come before what they read.
  std::vector<ir::NodeId> outputs(group.outputs.rbegin(), group.outputs.rend());
  const auto first = std::ranges::max_element(outputs, {}, [&](ir::NodeId id) {
    return std::tuple{!roles.read[id], roles.reduces[id], count_of(graph, group, id)};
  });
  std::rotate(outputs.begin(), first, first + 1);
  const ir::NodeId anchor = outputs.front();
  const Layout layout = roles.reduces[anchor] ? choose_layout(graph, group, anchor)
                                              : layout_of(stored_shape(graph, group, anchor));
  Built built = with_layout(graph, group, outputs, layout, roles);
  std::optional<Components> components =
      built.nest ? sorted_axis_as_components(*built.nest) : std::nullopt;
  if (!components && !layout.empty() && layout.back().is_component)
    components = last_axis_as_components(layout);
  if (!components) components = pieces_as_components(graph, group, count_of(graph, group, anchor));
  if (!components) return built;
  std::optional<Nest> unrolled = with_components_in_rows(graph, group, outputs, *components);
  if (!unrolled) return built;
  return {.nest = std::move(unrolled), .alternative = std::move(built.nest)};
}

}  // namespace

Built build_nest(const ir::Graph& graph, const Group& group) {
  // The builder would not notice this of a scatter whose result is overwritten before it is read.
  const auto scatters_into_a_member = [&](ir::NodeId id) {
    return graph[id].is<ir::op::Scatter>() &&
           std::ranges::binary_search(group.members, storage_of(graph, graph[id].operands[0]));
  };
  if (std::ranges::any_of(group.members, scatters_into_a_member))
    return {{}, Reason::update_target};
  try {
    if (has_transforms(graph, group)) return with_transforms_in_rows(graph, group);
    Built by_matrix = with_matrices_in_rows(graph, group);
    if (needs_matrix_rows(graph, group)) return by_matrix;
    if (!by_matrix.nest) return build(graph, group);
    // A long chain of products is too deep a nest of loops to be worth building.
    Group bounded = group;
    bounded.max_terms = std::min<std::size_t>(group.max_terms, most_unrolled_terms);
    by_matrix.alternative = build(graph, bounded).nest;
    return by_matrix;
  } catch (const ir::IndexOverflow&) {
    return {{}, Reason::complex_index};
  }
}

}  // namespace kiln::detail::passes
