#pragma once

#include <span>
#include <vector>

#include "ir/graph.hpp"
#include "ir/interpret/host_tensor.hpp"

// What the files of the graph interpreter share.

namespace kiln::detail::ir::interpreter {

using Operands = std::span<const HostTensor* const>;
using Results = std::vector<HostTensor>;

/// A coordinate for each axis.
using Index = Shape;

/// Calls `visit(index, position)` for each element of a shape, in row-major order.
template <class Visit>
void for_each_index(const Shape& shape, Visit visit) {
  Index index = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) index[axis] = 0;
  const std::int64_t count = element_count(shape);
  for (std::int64_t position = 0; position < count; ++position) {
    visit(std::as_const(index), position);
    for (std::size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) {
      index[axis] = 0;
    }
  }
}

/// The row-major position in `shape` of an index into anything that the shape broadcasts to.
inline std::int64_t position_of(const Index& index, const Shape& shape) {
  const std::size_t lead = index.size() - shape.size();
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) position = (position * shape[axis]) + index[lead + axis];
  }
  return position;
}

inline Element element_at(const HostTensor& tensor, const Index& index) {
  return tensor.at(position_of(index, tensor.type.shape));
}

Results run(const op::Reduce& reduce, const Type& type, Operands operands);
Results run(const op::Scan& scan, const Type& type, Operands operands);
Results run(const op::Loop& loop, const Type& type, Operands operands);
Results run(const op::For& loop, const Type& type, Operands operands);
Results run(const op::Sort& sort, const Type& type, Operands operands);
Results run(const op::Matmul& matmul, const Type& type, Operands operands);
Results run(const op::Conv& conv, const Type& type, Operands operands);
Results run(const op::Linalg& linalg, const Type& type, Operands operands);
Results run(const op::Fourier& fourier, const Type& type, Operands operands);
Results run(const op::Twiddles& table, const Type& type, Operands operands);

}  // namespace kiln::detail::ir::interpreter
