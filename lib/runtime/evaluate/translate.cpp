#include "runtime/evaluate/translate.hpp"

#include <algorithm>
#include <bit>

#include "runtime/device/device_state.hpp"
#include "runtime/graph/export.hpp"
#include "runtime/graph/labels.hpp"

namespace kiln::detail::runtime {
namespace {

namespace op = ir::op;

bool is_aligned(const Entry& input) {
  const Buffer& buffer = *input.node->storage.buffer;
  if (!buffer.is_borrowed()) return true;
  // An OpenCL address is only a handle. Off a GPU, the buffer behind it may be any host memory.
  const DeviceInfo& info = buffer.device->info;
  return info.target.language == ir::Language::opencl ? info.is_gpu : buffer.address % 16 == 0;
}

/// Whether it takes a result from a tuple that is stored, and so only renames an input.
bool renames_input(const Snapshot& snapshot, const Entry& entry) {
  return std::holds_alternative<op::Result>(entry.node->operation) &&
         snapshot.entries()[snapshot.operands(entry)[0]].input;
}

std::int64_t free_bytes(const DeviceState& device) {
  return std::min(device.pool.limit(), device.info.memory_bytes) - device.pool.bytes_in_use();
}

/// Finds the usage of a snapshot's entries, in their order, and makes of it their tags for a
/// `Description`.
class UsageFinder {
 public:
  explicit UsageFinder(const DeviceState& device) : device_(device) {}

  passes::Usage usage_of(const Entry& entry) {
    return entry.input ? of_input(entry) : of_pending(entry);
  }

  static std::uint64_t tag_of(const Entry& entry, passes::Usage usage) {
    const std::uint64_t unaligned = entry.input && !is_aligned(entry) ? 1 : 0;
    return (std::uint64_t{std::bit_cast<std::uint8_t>(usage)} << 24) |
           ((entry.operand_count + unaligned) << 32);
  }

  /// The same, at less cost for the commonest entries: tensors that variables hold, and
  /// temporaries.
  std::uint64_t tag_of(const Entry& entry) {
    const PendingNode& node = *entry.node;
    const bool is_plain =
        entry.input ? entry.external && !node.storage.buffer->is_borrowed()
                    : !entry.external && !node.left_pending && node.count == node.core_count;
    if (is_plain && !entry.root) [[likely]]
      return std::uint64_t{entry.operand_count} << 32;
    return tag_of_unusual(entry);
  }

 private:
  [[gnu::noinline]] std::uint64_t tag_of_unusual(const Entry& entry) {
    return tag_of(entry, usage_of(entry));
  }

  [[nodiscard]] passes::Usage of_input(const Entry& entry) const {
    if (!entry.is_dead_input()) return {.required = entry.root};
    return {.dead_input = true, .donatable = entry.node->storage.buffer->device == &device_};
  }

  passes::Usage of_pending(const Entry& entry) {
    const PendingNode& node = *entry.node;
    if (entry.root || entry.operand_count == 0) return {.required = entry.root};
    passes::Usage usage{.optional = entry.external,
                        .broadcast_expanded = node.is_broadcast_expanded()};
    if (!node.left_pending) return usage;
    usage.superseded = !entry.external;
    // Storing it only saves time, so it must not be what makes an evaluation run out of memory.
    usage.recomputed = node.costly && node.bytes() <= (free_bytes(device_) / 4) - recomputed_bytes_;
    if (usage.recomputed) recomputed_bytes_ += node.bytes();
    return usage;
  }

  const DeviceState& device_;
  std::int64_t recomputed_bytes_ = 0;
};

}  // namespace

void find_usage(Snapshot& snapshot, const DeviceState& device) {
  UsageFinder usage(device);
  for (Entry& entry : snapshot.entries()) entry.usage = usage.usage_of(entry);
}

// The entries' first words come first, so that `is_described_by` finds each by its number.
void describe(Snapshot& snapshot, const DeviceState& device, std::uint64_t context,
              passes::Description& description) {
  find_usage(snapshot, device);
  description.numbers.clear();
  description.structure.resize(1 + snapshot.entries().size());
  description.structure[0] = context;
  std::size_t position = 0;
  for (const Entry& entry : snapshot.entries()) {
    const PendingNode& node = *entry.node;
    const std::uint64_t head = entry.input ? description.add_input_tail(node.type)
                                           : description.add_tail(node.operation, node.type);
    description.structure[++position] = head | UsageFinder::tag_of(entry, entry.usage);
  }
}

bool is_described_by(const Snapshot& snapshot, const DeviceState& device, std::uint64_t context,
                     std::span<const std::uint64_t> structure,
                     std::span<const std::int64_t> numbers) {
  if (structure.size() != 1 + snapshot.entries().size() || structure[0] != context) return false;
  UsageFinder usage(device);
  auto word = structure.begin();
  auto number = numbers.begin();
  for (const Entry& entry : snapshot.entries()) {
    const ir::Type& type = entry.node->type;
    if (!entry.input) {
      const std::uint64_t head = passes::Description::only_word_of(entry.node->operation, type);
      if (head == 0 || *++word != (head | usage.tag_of(entry))) return false;
      continue;
    }
    // The word has the rank, so as many numbers follow as there are extents.
    const std::uint64_t head = passes::Description::word_of_input(type);
    if (*++word != (head | usage.tag_of(entry))) return false;
    for (const std::int64_t extent : type.shape) {
      if (extent != *number++) return false;
    }
  }
  return true;
}

ir::Graph to_graph(const Snapshot& snapshot) {
  Exporter exporter;
  for (const Entry& entry : snapshot.entries()) {
    if (entry.input) {
      exporter.add_input(entry.node->type, is_aligned(entry));
      continue;
    }
    ir::Operation operation =
        renames_input(snapshot, entry) ? op::Reshape{} : entry.node->operation;
    exporter.add(std::move(operation), entry.node->type, snapshot.operands(entry));
  }
  ir::Graph graph = std::move(exporter).finish();
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    if (const auto label = label_of(*snapshot.entries()[id].node)) graph.labels.emplace(id, *label);
  }
  return graph;
}

Definitions definitions_of(const Snapshot& snapshot) {
  Definitions definitions;
  for (const Entry& entry : snapshot.entries()) {
    if (entry.input) continue;
    const Definitions& own = entry.node->definitions;
    definitions.insert(definitions.end(), own.begin(), own.end());
  }
  return definitions;
}

Translation translate(const Snapshot& snapshot, bool fuse) {
  Translation result{to_graph(snapshot), {.fuse = fuse}};
  std::vector<passes::Usage> usage;
  for (const Entry& entry : snapshot.entries()) usage.push_back(entry.usage);
  passes::Outputs outputs = passes::choose_outputs(result.graph, usage);
  result.options.donated = std::move(outputs.donated);
  result.fates = std::move(outputs.fates);
  return result;
}

std::vector<ir::Type> result_types(const PendingNode& tuple) {
  const ir::Operation& operation = tuple.operation;
  if (const auto* results = ir::listed_results(operation)) return *results;
  if (std::holds_alternative<op::Sort>(operation)) {
    return {tuple.type, {DType::i64, tuple.type.shape}};
  }
  const auto* reduce = std::get_if<op::Reduce>(&operation);
  const auto* scan = std::get_if<op::Scan>(&operation);
  const ir::Graph& region = reduce != nullptr ? *reduce->region
                            : scan != nullptr ? *scan->region
                                              : *std::get<op::Loop>(operation).body;
  std::vector<ir::Type> types;
  for (const ir::NodeId id : region.outputs) {
    types.push_back({region[id].type.dtype, tuple.type.shape});
  }
  return types;
}

}  // namespace kiln::detail::runtime
