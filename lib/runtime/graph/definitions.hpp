#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

// What users give to `custom_op`. Graphs and caches know a definition by its serial number. Its
// address would not do: they do not keep it alive, so another could come to have the same one.

namespace kiln {
struct CustomOpDefinition;
}

namespace kiln::detail::runtime {

using Definition = std::shared_ptr<const CustomOpDefinition>;
using Definitions = std::vector<Definition>;

/// The definition, with a serial number that is never used again.
Definition numbered(CustomOpDefinition parts);
std::uint64_t serial_of(const CustomOpDefinition& definition);

/// Where the one with that serial number is, or else the size of the list.
std::size_t position_of(const Definitions& definitions, std::uint64_t serial);
/// That one, which must be there.
const Definition& find_definition(const Definitions& definitions, std::uint64_t serial);

/// Appends those that are not there already.
void add_definitions(std::span<const Definition> more, Definitions& definitions);

}  // namespace kiln::detail::runtime
