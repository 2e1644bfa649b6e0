#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "dist/communicator.hpp"
#include "dist/nccl.hpp"
#include "kiln/shape.hpp"

namespace kiln::detail::collective {

/// What a rank is about to do. Ranks show each other this before any data moves, so that a
/// mismatch is an error and not a hang.
struct Intent {
  /// `text` names the collective, and the arguments on which the ranks must agree.
  explicit Intent(std::string_view text = "");
  Intent(std::string_view text, const Handle& operand);

  std::array<char, 80> call{};
  Shape shape;
  GpuId gpu{};               ///< of the operand, if NCCL may carry it
  std::uint64_t digest = 0;  ///< of the types of a list of operands
  DType dtype{};
  bool failed = false;  ///< the operand could not be computed
};

/// Whether the ranks may have different extents along axis 0.
enum class Rows : std::uint8_t { equal, uneven };

/// Every rank's intent. If they do not fit together, every rank throws.
std::vector<Intent> agree(const Communicator& ranks, const Intent& mine, Rows rows = Rows::equal);

/// Waits for the other ranks to exit too. Any collective that they call meanwhile throws.
void agree_to_exit(const Communicator& ranks);

/// As C++ spells it.
std::string_view type_name(DType dtype);

}  // namespace kiln::detail::collective
