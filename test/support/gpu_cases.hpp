#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/kernel/kernel.hpp"
#include "ir/literal.hpp"
#include "ir/target.hpp"

// Kernels that between them use every instruction of a GPU on every type.

namespace kiln::detail::test {

/// How to read a run of results.
struct Row {
  std::string what;
  DType dtype = DType::u64;
  bool exact = true;  ///< otherwise within the error that maths libraries are allowed
  bool either_zero = false;
};

/// A kernel whose last global array is its results: the bits of each value in a u64, in rows with
/// one for each thread.
struct Case {
  kernel::Kernel kernel;
  std::int64_t groups = 1;
  std::vector<std::vector<std::byte>> arrays;
  std::vector<ir::Literal> parameters;
  std::vector<Row> rows;
};

Case integer_operations();
Case float_operations(DType dtype);
/// Loads, stores, vectors and parameters.
Case accesses();
Case atomics();
/// Variables, blocks and barriers, and warps and waiting where the target has them.
Case control_flow(const ir::Target& target);

}  // namespace kiln::detail::test
