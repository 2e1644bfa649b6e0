#include "runtime/evaluate/batches.hpp"

#include <algorithm>

namespace kiln::detail::runtime {
namespace {

namespace op = ir::op;

/// A larger share is likely a stencil's shift, which is faster where the compiler sees it.
constexpr std::int64_t least_batches = 8;
constexpr int most_conversions = 8;

/// Whether it is a stored tensor, but for reshapes and arithmetic with scalars.
bool is_stored_data(const Snapshot& snapshot, const Entry* entry) {
  for (int depth = 0; depth < most_conversions && !entry->input; ++depth) {
    const ir::Operation& operation = entry->node->operation;
    if (!std::holds_alternative<op::Map>(operation) &&
        !std::holds_alternative<op::Reshape>(operation))
      return false;
    const Entry* source = nullptr;
    for (const ir::NodeId id : snapshot.operands(*entry)) {
      const Entry& operand = snapshot.entries()[id];
      if (operand.node->type.shape.empty()) continue;
      if (source != nullptr) return false;
      source = &operand;
    }
    if (source == nullptr) return false;
    entry = source;
  }
  return entry->input;
}

bool is_batch(const Snapshot& snapshot, const Entry& entry, const op::Slice& slice) {
  const Shape& shape = entry.node->type.shape;
  if (shape.empty() || shape.size() == max_rank || entry.node->count == 0) return false;
  const Entry& source = snapshot.entries()[snapshot.operands(entry)[0]];
  // The view of all windows must have a size that fits.
  return slice.steps[0] == 1 && shape[0] <= source.node->type.shape[0] / least_batches &&
         shape[0] <= (std::int64_t{1} << 56) / source.node->count &&
         is_stored_data(snapshot, &source);
}

}  // namespace

void mark_batches(Snapshot& snapshot) {
  // An update may be in place only if the compiler sees what else reads its target.
  const auto updates = [](const Entry& entry) {
    return !entry.input && std::holds_alternative<op::Update>(entry.node->operation);
  };
  if (std::ranges::any_of(snapshot.entries(), updates)) return;
  for (Entry& entry : snapshot.entries()) {
    const auto* slice = entry.input ? nullptr : std::get_if<op::Slice>(&entry.node->operation);
    entry.moving = slice != nullptr && is_batch(snapshot, entry, *slice);
  }
}

}  // namespace kiln::detail::runtime
