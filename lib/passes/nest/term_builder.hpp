#pragma once

#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include <set>
#include "passes/nest/build.hpp"
#include "passes/nest/view_index.hpp"

namespace kiln::detail::passes {

/// An element of a tensor, as the loop variables reach it.
struct Place {
  Position at;
  TermId mask = no_term;  ///< where it is wanted; elsewhere `at` may be out of range
  bool covers = false;    ///< the variables reach every element of the tensor
  ir::Var axis = no_var;  ///< for a store, the reduction axis that it is made along
};

/// Turns elements of a group's nodes into terms, by pushing positions down to the loads. Its depth
/// of recursion is bounded by the size of a kernel.
class TermBuilder {
 public:
  /// Where a reduction or scan was read. The shape of the nest follows from these.
  struct Demand {
    ir::VarSet vars = 0;                ///< that its result changes with, apart from `along`
    std::vector<ir::Index> at;          ///< all of its indices
    ir::Index along = ir::Index::zero;  ///< a scan's index along its axis
  };

  /// While `probing`, a scan may be read anywhere, and the terms are only good for `demands`.
  TermBuilder(const ir::Graph& graph, const Group& group, Nest& nest, bool probing);

  /// From now on a reduction becomes a chain of terms, or is refused.
  void write_out_reductions() { writes_out_ = true; }

  /// Adds the stores that write the node's element at `place`.
  void store(ir::NodeId id, const Place& place);
  /// The real (0) or imaginary (1) part of a complex node's element.
  TermId complex_part(ir::NodeId id, const Place& place, std::int64_t part);
  /// Where another output has read each element of this one exactly once, if it has.
  [[nodiscard]] const Place* covering(ir::NodeId id) const;

  /// Whether 0 <= index < extent. None if it always is.
  TermId within(ir::Index index, std::int64_t extent);
  /// A new loop variable, with a limit if its extent is a multiple of a dynamic one.
  ir::Var add_variable(std::int64_t extent);
  /// The reduction axis of that extent which lies just inside `outer`.
  ir::Var reduction_axis(std::int64_t extent, ir::VarSet outer);

  [[nodiscard]] const std::vector<Demand>& demands() const { return demands_; }
  /// Why the terms cannot be used. Empty if they can.
  [[nodiscard]] Reason refusal() const { return refusal_; }
  /// If an index was refused, the node to store so that the chain of views is shorter.
  [[nodiscard]] std::optional<ir::NodeId> cut() const { return cut_; }

  /// Stands in for `complex_part` on the Fourier transforms among the group's members.
  std::function<TermId(ir::NodeId, const Place&, std::int64_t part)> read_transform;

 private:
  struct Coordinate {
    ir::Index index;
    TermId valid = no_term;
  };

  /// What a negative coordinate means.
  enum class Negative : std::uint8_t { from_end, first, invalid };
  /// Where a window starts in the tensor that it is a part of.
  struct Origin {
    Position at;
    std::vector<std::int64_t> steps;
    TermId valid = no_term;  ///< the checks of its starts

    /// The position in the tensor of a position inside the window.
    [[nodiscard]] Position position(ir::IndexPool& pool, const Position& inside) const;
  };

  TermId value(ir::NodeId id, const Place& place);
  void note_covering(ir::NodeId id, Place place);
  TermId compute_node(ir::NodeId id, const Place& place);
  TermId operand(const ir::Node& node, std::size_t i, const Place& place);
  std::vector<TermId> operands(const ir::Node& node, const Place& place);
  TermId load(ir::NodeId id, const Place& place, std::int64_t part = 0);
  void note_position(BufferId buffer, ir::Index address, const Position& at, const Shape& shape);
  TermId map(const ir::Node& node, const Place& place);
  TermId view(ir::NodeId id, const Place& place);
  TermId through_view(const ir::Node& node, ir::NodeId source, const Place& place);
  TermId refuse_index(DType dtype);
  TermId concatenate(const ir::Node& node, const Place& place);
  Origin origin_of(ir::NodeId id);
  TermId dynamic_slice(ir::NodeId id, const Place& place);
  TermId updated(ir::NodeId id, const Place& place);
  TermId sorted(const ir::Node& node, const Place& place);
  /// Of `count` parts of a tuple from `first` on, the one with that number among them.
  TermId pick(TermId tuple, DType dtype, std::int64_t first, std::int64_t count, ir::Index which);
  TermId random(const ir::Node& node, const Place& place);
  TermId gather(ir::NodeId id, const Place& place);
  TermId reduce(const ir::Node& node, const Place& place);
  TermId scan(const ir::Node& node, const Place& place);
  TermId written_out(const ir::Node& node, const Place& place);
  TermId scaled_product(const std::vector<TermId>& factors, DType dtype);
  TermId linalg_tuple(const ir::Node& node, const Place& in_stack);
  TermId linalg_result(const ir::Node& node, const Place& place, std::int64_t part);
  /// Takes an element's place within its matrix out of an address, and gives it.
  std::int64_t take_field(ir::Index& address);
  Coordinate coordinate(ir::NodeId id, std::size_t axis, const Place& place);
  /// The first of `span` elements along an axis of the node's first operand. A negative `given`
  /// counts from the end, and one that is out of range is reported where `mask` holds.
  Coordinate checked_coordinate(ir::NodeId id, std::size_t axis, TermId given, std::int64_t span,
                                TermId mask);
  /// `given` if it is in [0, extent - span], and else the last of those.
  Coordinate clamped(TermId given, std::int64_t extent, std::int64_t span, Negative negative);
  /// The term, in a form that keeps a check alive although its value may not depend on it.
  TermId after_check(TermId check, TermId term);
  /// Where an update writes. Also says in `store` how, and under what condition.
  Position destination(ir::NodeId id, const Place& place, Store& store);

  /// The position in memory of an element of a dense tensor.
  ir::Index address_in(const Shape& shape, const Position& at);
  /// Whether the limits of the variables make a position cover just the real extents of a shape.
  bool follows_limits(const Shape& shape, const Position& at);

  TermId compute(ScalarOp op, DType dtype, std::vector<TermId> operands);
  TermId integer(DType dtype, std::int64_t value);
  TermId index_value(DType dtype, ir::Index index);
  TermId result(TermId tuple, DType dtype, std::int64_t part);
  TermId both(TermId a, TermId b);
  TermId refuse(Reason reason, DType dtype);
  [[nodiscard]] bool is_false(TermId condition) const;
  [[nodiscard]] bool is_inlined(ir::NodeId id) const;
  [[nodiscard]] ir::VarSet vars_of(const Place& place) const;
  [[nodiscard]] int depth_of(ir::VarSet vars) const;
  [[nodiscard]] Buffer buffer_of(ir::NodeId id, Buffer::Role role) const;

  const ir::Graph& graph_;
  const Group& group_;
  Nest& nest_;
  ir::IndexPool& pool_;
  bool probing_;
  bool writes_out_ = false;
  std::map<std::tuple<ir::NodeId, Position, TermId, bool>, TermId> values_;
  std::map<ir::NodeId, Place> coverings_;
  std::map<ir::Var, int> depths_;                      ///< of the reduction axes; rows have none
  std::map<const ir::Node*, ir::Var> reduction_axes_;  ///< of the reductions that round
  std::set<std::pair<ir::NodeId, Position>> updates_read_;
  int repeated_updates_ = 0;
  std::vector<Demand> demands_;
  std::vector<ir::NodeId> chain_;  ///< what could be stored for each view that is being read
  Reason refusal_ = Reason::none;
  std::optional<ir::NodeId> cut_;
};

}  // namespace kiln::detail::passes
