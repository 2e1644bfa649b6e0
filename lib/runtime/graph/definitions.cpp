#include "runtime/graph/definitions.hpp"

#include <algorithm>
#include <atomic>

#include "ir/support.hpp"
#include "kiln/custom_op.hpp"

namespace kiln::detail::runtime {
namespace {

struct NumberedDefinition : CustomOpDefinition {
  explicit NumberedDefinition(CustomOpDefinition parts) : CustomOpDefinition(std::move(parts)) {}

  static inline std::atomic<std::uint64_t> count = 0;
  std::uint64_t serial = ++count;
};

}  // namespace

Definition numbered(CustomOpDefinition parts) {
  return std::make_shared<const NumberedDefinition>(std::move(parts));
}

std::uint64_t serial_of(const CustomOpDefinition& definition) {
  return static_cast<const NumberedDefinition&>(definition).serial;
}

std::size_t position_of(const Definitions& definitions, std::uint64_t serial) {
  const auto number = [](const Definition& each) { return serial_of(*each); };
  return std::ranges::find(definitions, serial, number) - definitions.begin();
}

const Definition& find_definition(const Definitions& definitions, std::uint64_t serial) {
  const std::size_t at = position_of(definitions, serial);
  if (at == definitions.size()) fail("custom_op number {} has lost its definition", serial);
  return definitions[at];
}

void add_definitions(std::span<const Definition> more, Definitions& definitions) {
  for (const Definition& each : more) {
    if (std::ranges::find(definitions, each) == definitions.end()) definitions.push_back(each);
  }
}

}  // namespace kiln::detail::runtime
