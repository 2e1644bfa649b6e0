#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/type.hpp"

namespace kiln::detail::runtime {

/// What the JSON at the head of a `.safetensors` file says of one tensor.
struct SafetensorsEntry {
  std::string name;
  ir::Type type;
  std::int64_t offset = 0;  ///< of its elements, in bytes from the end of the header
};

/// The tensors, each of which has the bytes that its type needs. Throws `IoError` with what is
/// wrong.
std::vector<SafetensorsEntry> parse_safetensors_header(std::string_view text);

/// Throws `IoError` for a name or a type that the format cannot hold.
std::string format_safetensors_header(std::span<const SafetensorsEntry> entries);

}  // namespace kiln::detail::runtime
