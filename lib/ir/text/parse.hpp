#pragma once

#include <cstddef>
#include <iosfwd>
#include <string_view>

#include "ir/graph.hpp"

namespace kiln::detail::ir {

/// The most that one `.kir` file may hold. Operations are counted with those of regions.
inline constexpr std::size_t max_text_bytes = std::size_t{1} << 28;
inline constexpr std::size_t max_text_operations = std::size_t{1} << 22;

/// The valid graph that `.kir` text describes, in linear time. Anything else throws a `ParseError`
/// that gives `file:line:column`, the cause, and the line with a caret.
Graph parse(std::string_view text, std::string_view file = "<text>");

/// The same for a stream, which is read no further than the limit. Throws `IoError` if it fails.
Graph parse(std::istream& in, std::string_view file);

}  // namespace kiln::detail::ir
