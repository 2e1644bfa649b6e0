#pragma once

#include <optional>

#include "support/random/expected.hpp"
#include "support/random/generate.hpp"

namespace kiln::test {

using detail::ScalarOp;
using ir::NodeId;
using Integers = std::vector<std::int64_t>;

/// A random graph under construction, and the choices that all its steps make.
class Generator : public Dice {
 public:
  Generator(std::uint64_t seed, const Features& features, Size size = {});

  ir::Graph run() &&;

  [[nodiscard]] const ir::Graph& graph() const { return graph_; }
  [[nodiscard]] ir::Type type(NodeId id) const { return graph_[id].type; }
  [[nodiscard]] Shape shape(NodeId id) const { return graph_[id].type.shape; }
  [[nodiscard]] DType dtype(NodeId id) const { return graph_[id].type.dtype; }
  [[nodiscard]] bool has(std::string_view feature) const { return features_.contains(feature); }
  [[nodiscard]] bool is_exact(NodeId id) { return expected_.of(id).slack.empty(); }

  NodeId add(const ir::Operation& operation, const std::vector<NodeId>& operands,
             const std::optional<ir::Type>& type = {});
  NodeId map(ScalarOp op, const std::vector<NodeId>& operands);
  NodeId constant(DType dtype, std::int64_t value);
  NodeId cast(NodeId x, DType to);
  /// A view of x with the given shape.
  NodeId view(const ir::Operation& operation, NodeId x, const Shape& shape);
  /// Adds a tuple, offers its results to later steps, and gives the first.
  NodeId tuple(const ir::Operation& operation, const std::vector<NodeId>& operands);
  /// The gradient of the sum of a float tensor for one of its inputs; itself if there is none.
  NodeId differentiate(NodeId loss);

  NodeId input(const ir::Type& type);
  /// A constant or a run-time scalar.
  NodeId single(DType dtype);
  /// A value of this very type: an earlier one if there is one, mostly.
  NodeId value(const ir::Type& wanted);
  /// A value that broadcasts to `whole`.
  NodeId partner(DType dtype, const Shape& whole);
  /// The same, but known bit for bit.
  NodeId exact_partner(DType dtype, const Shape& whole);
  /// x if it has an axis, or else a view of it that has.
  NodeId with_axis(NodeId x);

  DType any_dtype();
  /// `dtype` if `suits` it, or else a random type that does.
  template <class Predicate>
  DType dtype_where(DType dtype, Predicate suits) {
    while (!suits(dtype)) dtype = any_dtype();
    return dtype;
  }
  /// An extent by which `others` elements can be multiplied within the graph's budget.
  std::int64_t extent(std::int64_t others);
  std::int64_t axis_of(NodeId x) { return below(shape(x).size()); }

 private:
  Shape any_shape();
  Shape awkward_shape();
  /// Says whether it added a value that later steps may use.
  bool step();
  bool offer(NodeId id);
  void keep_every_step();
  template <class Predicate>
  std::optional<NodeId> earlier(Predicate suits);

  const Features& features_;
  std::int64_t budget_;  ///< roughly the most elements in a tensor
  Size size_;
  bool chains_views_ = false;
  DType usual_dtype_ = DType::f32;
  ir::Graph graph_;
  Expectations expected_{graph_};
  std::vector<NodeId> pool_;  ///< what steps may use
  std::uint32_t inputs_ = 0, scalars_ = 0;
};

// A step adds an operation on x, with whatever else that needs, and gives its result.
namespace steps {

NodeId map(Generator& g, NodeId x);
NodeId function(Generator& g, NodeId x);
NodeId cast(Generator& g, NodeId x);
NodeId iota(Generator& g, NodeId x);
NodeId random(Generator& g, NodeId x);

NodeId reshape(Generator& g, NodeId x);
NodeId broadcast(Generator& g, NodeId x);
NodeId transpose(Generator& g, NodeId x);
NodeId slice(Generator& g, NodeId x);
NodeId roll(Generator& g, NodeId x);
NodeId strided(Generator& g, NodeId x);
NodeId pad(Generator& g, NodeId x);
NodeId concatenate(Generator& g, NodeId x);
NodeId gather(Generator& g, NodeId x);
NodeId scatter(Generator& g, NodeId x);
NodeId update(Generator& g, NodeId x);
NodeId overwrite(Generator& g, NodeId x);
NodeId moving_slice(Generator& g, NodeId x);
NodeId moving_update(Generator& g, NodeId x);
NodeId fori_loop(Generator& g, NodeId x);
NodeId view_chain(Generator& g, NodeId x);

NodeId reduce(Generator& g, NodeId x);
NodeId normalize(Generator& g, NodeId x);
NodeId custom_reduce(Generator& g, NodeId x);
NodeId scan(Generator& g, NodeId x);
NodeId recurrence(Generator& g, NodeId x);
NodeId custom_scan(Generator& g, NodeId x);
NodeId loop(Generator& g, NodeId x);
NodeId sort(Generator& g, NodeId x);

NodeId matmul(Generator& g, NodeId x);
NodeId conv(Generator& g, NodeId x);
NodeId fourier(Generator& g, NodeId x);
NodeId linalg(Generator& g, NodeId x);
NodeId gradient(Generator& g, NodeId x);

}  // namespace steps

/// The elements of a shape, with an extent of 0 taken as 1: a step may drop or resize that axis.
std::int64_t volume(const Shape& shape);

/// 0, 1, 2, ... along one axis of the shape, with an extent of 1 along the others.
NodeId iota_along(Generator& g, DType dtype, const Shape& shape, std::size_t axis);

}  // namespace kiln::test
