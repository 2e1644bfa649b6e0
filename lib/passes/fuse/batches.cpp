// Horizontal fusion of like work. Element-wise work on a small tensor costs little more than its
// launch, and an optimiser has one such piece for every weight. One kernel can serve them all if
// the size is a parameter, and one launch if each group first looks up whose arguments it has:
//
//   (a, n) = instance of this group;  for i in its part of 0..n: a'[i] = f(a[i])

#include "passes/fuse/batches.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "ir/checked.hpp"
#include "passes/nest/term_builder.hpp"

namespace kiln::detail::passes {
namespace {

/// A batch's kernel serves no other program, so it must save a number of launches.
constexpr std::size_t fewest_instances = 8;
/// Several instances must fit the fewest arguments that any device allows.
constexpr std::size_t most_arguments = 32;
constexpr std::int64_t least_bound = 4096;

std::int64_t size_of(const ir::Graph& graph, const Cluster& cluster) {
  return graph[cluster.outputs[0]].type.count();
}

/// Kernels that nothing reads are independent of each other.
bool may_be_instance(const ir::Graph& graph, const Clusters& clusters, ClusterId id) {
  const Cluster& cluster = clusters[id];
  const auto is_element_wise = [&](ir::NodeId node) { return graph[node].is<ir::op::Map>(); };
  // A single element has the same address at every trip, so all would read what one overwrites.
  const auto suits = [&](ir::NodeId node) {
    const ir::Type& type = graph[node].type;
    return type.count() > 1 && type.count() == size_of(graph, cluster) &&
           !graph.has_dynamic_axis(type.shape);
  };
  return clusters.is_live(id) && std::ranges::all_of(cluster.members, is_element_wise) &&
         std::ranges::all_of(cluster.outputs, suits) && clusters.readers(id).empty();
}

/// All that the kernel of an instance's nest depends on. It names every field, those that
/// element-wise work leaves unset too, so that a new one does not compile until it is considered.
class Structure {
 public:
  explicit Structure(const Nest& nest) : pool_(nest.indices) {
    for (const Buffer& buffer : nest.buffers) {
      [[maybe_unused]] const auto& [role, node, dtype, count, aligned, axis, zeroed, target,
                                    contents] = buffer;
      put(role, dtype, count, aligned);
    }
    for (TermId id = 0; id < nest.size(); ++id) {
      [[maybe_unused]] const auto& [kind, dtype, operands, imm, op, index, mask, buffer, node, var,
                                    feed] = nest[id];
      put(kind, dtype, kind == Term::Kind::scalar ? 0 : imm, op, mask, buffer, operands.size());
      words.insert(words.end(), operands.begin(), operands.end());
      put_index(index);
    }
    for (const auto& [buffer, address, part, value, mask, axis, mode, collides, in_order] :
         nest.stores) {
      put(buffer, part, value, mask, axis, mode, collides, in_order);
      put_index(address);
    }
  }

  std::vector<std::int64_t> words;

 private:
  void put(auto... fields) { (words.push_back(static_cast<std::int64_t>(fields)), ...); }

  void put_index(ir::Index index) {
    const ir::Sum& sum = pool_.sum(index);
    put(sum.constant, sum.terms.size());
    for (const auto& [id, coefficient] : sum.terms) {
      const ir::Atom& atom = pool_.atom(id);
      put(coefficient, atom.kind, atom.id, atom.divisor);
      put_index(atom.a);
      put_index(atom.b);
    }
  }

  const ir::IndexPool& pool_;
};

struct Family {
  std::vector<ClusterId> members;
  std::set<ir::NodeId> inputs;
};

}  // namespace

std::optional<Nest> instance_nest(const ir::Graph& graph, const Cluster& cluster,
                                  const std::vector<bool>& stored, std::int64_t bound) try {
  const Group group{cluster.members, cluster.outputs, &stored};
  Nest nest;
  TermBuilder builder(graph, group, nest, /*probing=*/false);
  nest.rows.push_back(nest.indices.add_variable(bound));
  const ir::Index row = nest.indices.variable(nest.rows[0]);
  for (const ir::NodeId id : cluster.outputs)
    builder.store(id, {nest.indices.unflatten(row, graph[id].type.shape)});
  if (builder.refusal() != Reason::none || !nest.limits.empty()) return std::nullopt;

  nest.limits[nest.rows[0]] = {instance_size};
  for (Buffer& buffer : nest.buffers) {
    const std::int64_t elements = graph[buffer.node].type.count();
    if (elements == size_of(graph, cluster)) buffer.count = buffer.count / elements * bound;
  }
  return nest;
} catch (const ir::IndexOverflow&) {
  return std::nullopt;
}

std::vector<std::uint32_t> scalars_of(const Nest& nest) {
  std::vector<std::uint32_t> scalars;
  for (TermId id = 0; id < nest.size(); ++id) {
    if (nest[id].kind == Term::Kind::scalar)
      scalars.push_back(static_cast<std::uint32_t>(nest[id].imm));
  }
  return scalars;
}

void merge_into_batches(const ir::Graph& graph, const std::vector<bool>& stored,
                        Clusters& clusters) {
  std::vector<ClusterId> candidates;
  std::int64_t bound = least_bound;
  for (ClusterId id = 0; id < clusters.size(); ++id) {
    if (!may_be_instance(graph, clusters, id)) continue;
    candidates.push_back(id);
    bound = std::max(bound, size_of(graph, clusters[id]));
  }
  if (candidates.size() < fewest_instances) return;
  bound |= 1;  // so that the kernel counts on no factor of a size

  std::map<std::vector<std::int64_t>, Family> families;
  for (const ClusterId id : std::views::reverse(candidates)) {
    const std::optional<Nest> nest = instance_nest(graph, clusters[id], stored, bound);
    if (!nest || nest->argument_count() > most_arguments) continue;
    Family& family = families[Structure(*nest).words];
    // Kernels that read the same tensor gain more from sharing their loop.
    const auto is_shared = [&](ir::NodeId input) {
      return graph[input].type.count() > 1 && family.inputs.contains(input);
    };
    if (std::ranges::any_of(clusters[id].inputs, is_shared)) continue;
    family.members.push_back(id);
    family.inputs.insert(clusters[id].inputs.begin(), clusters[id].inputs.end());
  }

  for (const auto& [structure, family] : families) {
    if (family.members.size() < fewest_instances) continue;
    Cluster batch = clusters.merged(family.members);
    for (const ClusterId id : family.members) batch.instances.push_back(clusters[id]);
    batch.instance_bound = bound;
    clusters.replace(family.members, std::move(batch));
  }
}

}  // namespace kiln::detail::passes
