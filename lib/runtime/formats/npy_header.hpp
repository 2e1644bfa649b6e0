#pragma once

#include <string>
#include <string_view>

#include "ir/type.hpp"

namespace kiln::detail::runtime {

/// What the Python dictionary at the head of a `.npy` file says.
struct NpyHeader {
  ir::Type type;
  bool byte_swapped = false;
  bool fortran_order = false;
};

/// Throws `IoError` with what is wrong. The shape is not checked for size.
NpyHeader parse_npy_header(std::string_view text);

/// The dictionary for a row-major tensor in this machine's byte order.
std::string format_npy_header(const ir::Type& type);

/// NumPy's name for a type: `float32`.
std::string numpy_name(DType dtype);

}  // namespace kiln::detail::runtime
