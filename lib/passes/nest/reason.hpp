#pragma once

#include <cstdint>
#include <string_view>

namespace kiln::detail::passes {

/// Why two pieces of work are not one kernel.
enum class Reason : std::uint8_t {
  none,
  fusion_off,
  own_kernels,
  independent,
  copied_view,
  // One kernel cannot be built.
  kernel_between,
  unfinished_update,
  update_target,
  scan_order,
  scatter_order,
  partly_read,
  shapes_differ,
  overwrites_operand,
  dynamic_axis,
  transform_rows,
  // It would pass a limit.
  too_large,
  complex_index,
  too_many_arguments,
  many_readers,
  // It would be slower.
  idle_device,
  repeated_work,
  slower,
};

/// A reason as users see it.
struct ReasonText {
  std::string_view id;  ///< for programs that read JSON, so it never changes
  std::string_view cause;
  std::string_view advice;  ///< what the user could change
};

ReasonText text_of(Reason reason);

}  // namespace kiln::detail::passes
