#include "ir/kernel/opcodes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ir/type.hpp"

namespace kiln::detail::kernel {

std::string_view name_of(Opcode opcode) {
  static constexpr std::array names{
      "constant",    "parameter",  "group_id",   "thread_id",     "compute",
      "splat",       "lane_ids",   "extract",    "pack",          "permute",
      "any",         "load",       "store",      "atomic",        "prefetch",
      "variable",    "get",        "set",        "for",           "loop",
      "break_if",    "if",         "else",       "end",           "barrier",
      "shuffle",     "ballot",     "match",      "load_matrices", "mma",
      "narrow_pair", "rough_exp2", "copy_async", "commit_copies", "await_copies"};
  static_assert(names.size() == static_cast<std::size_t>(Opcode::await_copies) + 1);
  return names.at(static_cast<std::size_t>(opcode));
}

std::string to_string(Type type) {
  if (type.lanes == 1) return std::string(ir::name_of(type.element));
  return fmt::format("{}x{}", ir::name_of(type.element), type.lanes);
}

std::size_t global_array_count(const Kernel& kernel) {
  return static_cast<std::size_t>(std::ranges::count(kernel.arrays, Space::global, &Array::space));
}

std::int64_t shared_bytes(const Kernel& kernel) {
  std::int64_t bytes = 0;
  for (const Array& array : kernel.arrays) {
    if (array.space == Space::shared) bytes += (array.size * size_of(array.element) + 15) / 16 * 16;
  }
  return bytes;
}

}  // namespace kiln::detail::kernel
