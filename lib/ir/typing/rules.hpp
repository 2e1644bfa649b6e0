#pragma once

#include <fmt/format.h>

#include <optional>

#include "ir/graph.hpp"
#include "ir/support.hpp"

// The typing rule of each primitive. A rule gives the result's type, or throws `ValueError`.

namespace kiln::detail::ir::typing {

template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail<ValueError>(format, std::forward<Args>(args)...);
}

/// A use of an operation: its operands' types, and the type that was written for it.
struct Use {
  const Graph& graph;
  const std::vector<NodeId>& operands;
  const std::optional<Type>& written;

  [[nodiscard]] std::size_t size() const { return operands.size(); }
  [[nodiscard]] const Type& operator[](std::size_t i) const { return graph[operands[i]].type; }
  /// The written type, for an operation that cannot do without one.
  [[nodiscard]] const Type& declared() const;

  void takes(std::size_t count) const;
  void takes_at_least(std::size_t count) const;
  /// Requires that operand `i` has the element type.
  void holds(std::size_t i, DType dtype) const;
  /// Requires that operand `i` is one element of the type.
  void is_single(std::size_t i, DType dtype) const;
  /// Requires that operand `i` broadcasts to the shape.
  void fits(std::size_t i, const Shape& shape) const;
  /// The broadcast of the operands from `first` on.
  [[nodiscard]] Shape common_shape(std::size_t first) const;
  /// The same, or the written shape, to which they must broadcast.
  [[nodiscard]] Shape result_shape(std::size_t first) const;
};

/// Requires extents that are not negative, and a size in bytes that fits in 63 bits.
void check_size(const Type& type);
void check_axis(std::int64_t axis, const Shape& shape);

Type rule(const Use& use, const op::Input& input);
Type rule(const Use& use, const op::Scalar& scalar);
Type rule(const Use& use, const op::Constant& constant);
Type rule(const Use& use, const op::Parameter& parameter);
Type rule(const Use& use, const op::Iota& iota);
Type rule(const Use& use, const op::Random& random);
Type rule(const Use& use, const op::Map& map);
Type rule(const Use& use, const op::Result& result);

Type rule(const Use& use, const op::Reshape& reshape);
Type rule(const Use& use, const op::Broadcast& broadcast);
Type rule(const Use& use, const op::Transpose& transpose);
Type rule(const Use& use, const op::Slice& slice);
Type rule(const Use& use, const op::Roll& roll);
Type rule(const Use& use, const op::Strided& strided);
Type rule(const Use& use, const op::Pad& pad);
Type rule(const Use& use, const op::Concatenate& concatenate);
Type rule(const Use& use, const op::Gather& gather);
Type rule(const Use& use, const op::Scatter& scatter);
Type rule(const Use& use, const op::Update& update);
Type rule(const Use& use, const op::DynamicSlice& slice);
Type rule(const Use& use, const op::DynamicUpdate& update);
Type rule(const Use& use, const op::Subscript& subscript);
Type rule(const Use& use, const op::Assign& assign);

Type rule(const Use& use, const op::For& loop);
Type rule(const Use& use, const op::Series& series);

Type rule(const Use& use, const op::Reduce& reduce);
Type rule(const Use& use, const op::Scan& scan);
Type rule(const Use& use, const op::Loop& loop);
Type rule(const Use& use, const op::Sort& sort);

Type rule(const Use& use, const op::Matmul& matmul);
Type rule(const Use& use, const op::Conv& conv);

Type rule(const Use& use, const op::Linalg& linalg);
Type rule(const Use& use, const op::Fourier& fourier);
Type rule(const Use& use, const op::Twiddles& table);

Type rule(const Use& use, const op::External& external);
Type rule(const Use& use, const op::LibraryCall& call);
Type rule(const Use& use, const op::LinalgCall& call);
Type rule(const Use& use, const op::FourierCall& call);
Type rule(const Use& use, const op::DynamicReshape& reshape);
Type rule(const Use& use, const op::Composite& composite);
Type rule(const Use& use, const op::LinearCall& call);
Type rule(const Use& use, const op::ExternalGradient& gradient);
Type rule(const Use& use, const op::Checkpoint& checkpoint);

}  // namespace kiln::detail::ir::typing

/// Lets messages name types without the cost of printing them when nothing is wrong.
template <>
struct fmt::formatter<kiln::detail::ir::Type> : fmt::formatter<fmt::string_view> {
  format_context::iterator format(const kiln::detail::ir::Type& type, format_context& out) const {
    return formatter<string_view>::format(kiln::detail::ir::to_string(type), out);
  }
};
