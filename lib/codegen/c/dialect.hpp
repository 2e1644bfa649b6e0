#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "ir/kernel/kernel.hpp"

namespace kiln::detail::codegen::c {

class Unit;

/// One load, store or atomic, with its operands as C expressions.
struct Place {
  kernel::Space space = kernel::Space::global;
  kernel::Access access;
  kernel::Type type;
  std::string array, index;
  std::string mask;  ///< empty if there is none

  [[nodiscard]] std::string address() const { return "&" + array + "[" + index + "]"; }
};

/// The words in which the dialects differ. `{}` stands for an argument.
struct Vocabulary {
  std::string_view heading;
  std::string_view kernel;         ///< qualifiers, given the group size
  std::string_view with_barriers;  ///< lines ahead of a kernel that has any
  std::string_view function;       ///< qualifiers of a helper
  std::string_view long_type;
  std::string_view double_heading;
  std::string_view f32_suffix;                    ///< of the maths functions
  std::array<std::string_view, 3> pointer_space;  ///< by `kernel::Space`
  std::string_view shared;
  std::string_view dynamic_shared;  ///< declares the bytes that a launch gives, if it can give any
  std::string_view long_pair;       ///< the vector of two u64
  std::string_view vector;          ///< given its type and its parts
  std::string_view group_id, thread_id, barrier, fence;
  std::string_view shuffle, ballot;  ///< empty where there are no warps
  std::string_view prefetch;         ///< empty if the hint is dropped
  /// Before a computed value. OpenCL has none: clang tries to evaluate each `const` with all that
  /// it reads, which takes exponential time on a chain of selects.
  std::string_view immutable;
  /// Whether a volatile load may meet an atomic update. In OpenCL that is a race, and may tear.
  bool volatile_is_atomic = false;
};

/// What CUDA C and OpenCL C say differently. The functions give nothing where plain C will do.
class Dialect {
 public:
  virtual ~Dialect() = default;

  [[nodiscard]] virtual const Vocabulary& words() const = 0;

  /// A spelling, as scalar.hpp describes them, of an operation from one type to another.
  [[nodiscard]] virtual std::string_view spelling(ScalarOp op, DType from, DType to) const = 0;

  /// The function for an atomic operation. Without one it is a loop of `compare_and_swap`.
  virtual std::string_view atomic(Unit& unit, ScalarOp op, DType dtype) const = 0;
  virtual std::string_view compare_and_swap(Unit& unit, DType dtype) const = 0;

  /// An expression that loads `Unit::carrier(place.type)`, and obeys the mask.
  virtual std::optional<std::string> load(Unit& /*unit*/, const Place& /*place*/) const {
    return std::nullopt;
  }
  /// An expression that stores such a carrier, and obeys the mask.
  virtual std::optional<std::string> store(Unit& /*unit*/, const Place& /*place*/,
                                           const std::string& /*value*/) const {
    return std::nullopt;
  }

  /// An expression for `Opcode::match`, if the language has warps.
  virtual std::optional<std::string> match(Unit& /*unit*/, const std::string& /*value*/,
                                           int /*bits*/) const {
    return std::nullopt;
  }
};

const Dialect& cuda_dialect();
const Dialect& opencl_dialect();

}  // namespace kiln::detail::codegen::c
