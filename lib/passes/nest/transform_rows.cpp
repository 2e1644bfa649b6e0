// A Fourier transform needs all of a signal for each of its results, so a row of the nest is a
// whole signal. The transform's operand is a term along an axis of its own, and its result is an
// array on chip that later terms load from, anywhere within their own row:
//
//   for i in rows:
//     s = transform over j of x[i, j] * window[j]
//     t = transform over k of s[k] * filter[k]
//     for j: y[i, j] = abs(t[j + 7])

#include "passes/nest/transform_rows.hpp"

#include <algorithm>

#include "ir/support.hpp"
#include "passes/nest/term_builder.hpp"

namespace kiln::detail::passes {
namespace {

/// A last axis of this many elements fills a vector, and so is a row variable by itself.
constexpr std::int64_t least_own_variable = 16;

/// Each transform is thousands of instructions, and more would take seconds to compile.
constexpr std::size_t most_transforms = 3;

/// A tensor as a stack of signals: the elements outside their axis, along it, and inside it.
struct Signals {
  Signals(const Shape& shape, std::size_t axis) : length(shape[axis]) {
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (i != axis) (i < axis ? outer : inner) *= shape[i];
    }
  }
  explicit Signals(const ir::Node& transform)
      : Signals(transform.type.shape, transform.as<ir::op::Fourier>()->axis) {}

  std::int64_t outer = 1, length, inner = 1;
};

class TransformNest {
 public:
  /// With `in_pairs`, each point of an output's axis stores two neighbours.
  TransformNest(const ir::Graph& graph, const Group& group, const ir::Node& anchor, bool in_pairs)
      : graph_(graph),
        group_(group),
        anchor_(anchor),
        signals_(anchor),
        step_(in_pairs ? 2 : 1),
        builder_(graph, group, nest_, false) {
    builder_.read_transform = [this](ir::NodeId id, const Place& place, std::int64_t part) {
      return read(id, place, part);
    };
    const std::int64_t last = anchor.type.shape.back();
    const std::int64_t minor =
        signals_.inner > 1 && last >= least_own_variable ? last : signals_.inner;
    outer_ = add_row(signals_.outer);
    inner_ = pool_.linear(add_row(signals_.inner / minor), minor);
    inner_ = pool_.add(inner_, add_row(minor));
  }

  Built build() {
    for (const ir::NodeId id : group_.outputs) store(id);
    for (TermId id = 0; id < nest_.size(); ++id)
      fits_ &= nest_[id].kind <= Term::Kind::compute && !wraps_across_signals(nest_[id]);
    if (!fits_ || nest_.transforms.empty()) return {{}, Reason::transform_rows};
    if (nest_.transforms.size() > most_transforms) return {{}, Reason::too_large};
    if (builder_.refusal() != Reason::none) return {{}, builder_.refusal(), builder_.cut()};
    return {std::move(nest_), {}};
  }

  /// Whether neighbouring results of an output come from one element of a transform.
  [[nodiscard]] bool halves_an_index() const { return halves_an_index_; }

 private:
  ir::Index add_row(std::int64_t extent) {
    if (extent == 1) return ir::Index::zero;
    return pool_.variable(nest_.rows.emplace_back(pool_.add_variable(extent)));
  }

  /// Whether a load rolls or mirrors an axis inside the signals' own, along which lanes would have
  /// to gather. That is nearly always the end of a transform along that axis, where it is free.
  [[nodiscard]] bool wraps_across_signals(const Term& term) {
    if (term.kind != Term::Kind::load) return false;
    return std::ranges::any_of(pool_.atoms_in(term.index), [&](ir::AtomId id) {
      const ir::Atom& atom = pool_.atom(id);
      return atom.kind == ir::Atom::Kind::mod && (atom.vars & ~pool_.vars(inner_)) == 0 &&
             (pool_.sum(atom.a).constant != 0 || pool_.range(atom.a).low < 0);
    });
  }

  [[nodiscard]] Position position(const Shape& shape, std::int64_t length, ir::Index along) {
    const ir::Index in_stack = pool_.add(pool_.linear(outer_, length), along);
    return pool_.unflatten(pool_.add(pool_.linear(in_stack, signals_.inner), inner_), shape);
  }

  void store(ir::NodeId id) {
    const ir::Type& type = graph_[id].type;
    const std::int64_t length = type.count() / nest_.row_count();
    // A far longer output has nothing to do with the transforms, and needs more threads.
    fits_ &= length * nest_.row_count() == type.count() && length <= 4 * signals_.length &&
             !is_update(graph_[id]);
    if (!fits_) return;
    const auto [known, is_new] = store_axes_.try_emplace(length, 0);
    if (is_new) known->second = pool_.add_variable(ceil_div(length, step_));
    for (std::int64_t offset = 0; offset < std::min(step_, length); ++offset) {
      ir::Index along = pool_.linear(pool_.variable(known->second), step_, offset);
      const TermId exists = builder_.within(along, length);
      builder_.store(id, {position(type.shape, length, along), exists, false, known->second});
    }
  }

  /// The buffer of a transform's result. Its operand is built at its first use.
  BufferId result_of(ir::NodeId id) {
    if (const auto known = results_.find(id); known != results_.end()) return known->second;
    const ir::Node& node = graph_[id];
    const Signals own(node);
    RowTransform transform{
        .axis = pool_.add_variable(own.length),
        .backward = node.as<ir::op::Fourier>()->kind != ir::op::FourierKind::forward};
    const Place place{position(node.type.shape, own.length, pool_.variable(transform.axis))};
    transform.real = builder_.complex_part(node.operands[0], place, 0);
    transform.imag = builder_.complex_part(node.operands[0], place, 1);
    transform.result =
        nest_.add_buffer({Buffer::Role::scratch, id, real_type(node.type.dtype), 2 * own.length});
    nest_.transforms.push_back(transform);
    return results_[id] = transform.result;
  }

  /// The element after the last repeats the first, which saves a remainder that only wraps there.
  ir::Index without_wrap(ir::Index along, std::int64_t length) {
    const ir::Sum sum = pool_.sum(along);
    if (sum.terms.size() != 1 || sum.terms[0].second != 1 || sum.constant != 0) return along;
    const ir::Atom atom = pool_.atom(sum.terms[0].first);
    if (atom.kind != ir::Atom::Kind::mod || atom.divisor != length) return along;
    const ir::Index plain =
        pool_.linear(atom.a, 1, -floor_div(pool_.range(atom.a).low, length) * length);
    return pool_.range(plain).high <= length ? plain : along;
  }

  TermId read(ir::NodeId id, const Place& place, std::int64_t part) {
    const ir::Node& node = graph_[id];
    const Signals own(node);
    const DType dtype = real_type(node.type.dtype);
    const auto axis = static_cast<std::size_t>(node.as<ir::op::Fourier>()->axis);
    const auto flat = [&](std::size_t first, std::size_t count) {
      return pool_.flatten(std::span(place.at).subspan(first, count),
                           std::span(node.type.shape.begin() + first, count));
    };
    fits_ &= node.type.dtype == anchor_.type.dtype && own.outer == signals_.outer &&
             own.inner == signals_.inner && flat(0, axis) == outer_ &&
             flat(axis + 1, place.at.size() - axis - 1) == inner_ &&
             (pool_.vars(place.at[axis]) & nest_.row_vars()) == 0;
    if (!fits_) return nest_.add({.dtype = dtype});

    const ir::Index along = without_wrap(place.at[axis], own.length);
    const bool is_safe = pool_.range(place.at[axis]).within(own.length);
    for (const ir::AtomId atom : pool_.atoms_in(along))
      halves_an_index_ |= pool_.atom(atom).divisor == 2;
    return nest_.add({.kind = Term::Kind::load,
                      .dtype = dtype,
                      .imm = part,
                      .index = along,
                      .mask = is_safe ? no_term : place.mask,
                      .buffer = result_of(id)});
  }

  const ir::Graph& graph_;
  const Group& group_;
  const ir::Node& anchor_;
  Signals signals_;
  std::int64_t step_;
  Nest nest_;
  ir::IndexPool& pool_ = nest_.indices;
  TermBuilder builder_;
  ir::Index outer_, inner_;
  std::map<std::int64_t, ir::Var> store_axes_;  ///< by the length of an output's rows
  std::map<ir::NodeId, BufferId> results_;
  bool fits_ = true, halves_an_index_ = false;
};

}  // namespace

bool has_transforms(const ir::Graph& graph, const Group& group) {
  return std::ranges::any_of(group.members,
                             [&](ir::NodeId id) { return graph[id].is<ir::op::Fourier>(); });
}

// An inverse real transform gives the parts of its results in turn. Taken two at a time, its
// elements need neither a selection nor a division.
Built with_transforms_in_rows(const ir::Graph& graph, const Group& group) {
  const ir::Node* longest = nullptr;
  for (const ir::NodeId id : group.members) {
    const ir::Node& node = graph[id];
    if (graph.has_dynamic_axis(node.type.shape)) return {{}, Reason::transform_rows};
    if (node.is<ir::op::Fourier>() &&
        (longest == nullptr || node.type.count() > longest->type.count()))
      longest = &node;
  }
  TransformNest singly(graph, group, *longest, false);
  Built built = singly.build();
  if (!built.nest || !singly.halves_an_index()) return built;
  Built paired = TransformNest(graph, group, *longest, true).build();
  return paired.nest ? std::move(paired) : std::move(built);
}

}  // namespace kiln::detail::passes
