#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "kiln/eval.hpp"

namespace kiln {

/// A point on the way from recorded operations to machine code.
enum class Stage : std::uint8_t {
  graph,      ///< the operations as recorded, with stored tensors as inputs
  optimized,  ///< after simplification
  fused,      ///< grouped by kernel
  kernel,     ///< the kernel IR of each launch
  source,     ///< each kernel as LLVM IR, CUDA C or OpenCL C
};

namespace detail {
[[nodiscard]] KILN_API std::string dump(Stage stage, std::span<const Handle> values);
}  // namespace detail

/// What `eval(xs...)` would make of these tensors at one stage, as text. Nothing is evaluated. If
/// their graph spans devices, all of it is shown as for the device of the first.
template <class... Xs>
[[nodiscard]] std::string dump(Stage stage, const Xs&... xs) {
  return detail::dump(stage, detail::handles_of(xs...));
}

}  // namespace kiln
