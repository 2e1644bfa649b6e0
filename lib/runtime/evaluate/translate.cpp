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

/// Finds the usage of a snapshot's entries, in their order.
class UsageFinder {
 public:
  explicit UsageFinder(const DeviceState& device) : device_(device) {}

  [[nodiscard]] passes::Usage of_input(const Entry& entry) const {
    if (!entry.is_dead_input()) return {.required = entry.root};
    return {.dead_input = true, .donatable = entry.node->storage.buffer->device == &device_};
  }

  passes::Usage of_pending(const Entry& entry) {
    const PendingNode& node = *entry.node;
    if (entry.root || entry.operand_count == 0) return {.required = entry.root};
    passes::Usage usage;
    if (node.is_broadcast_expanded()) usage.broadcast_expanded = true;
    if (entry.external) usage.optional = true;
    if (!node.left_pending) return usage;
    usage.superseded = !entry.external;
    // Storing it only saves time, so it must not be what makes an evaluation run out of memory.
    usage.recomputed = node.costly && node.bytes() <= (free_bytes(device_) / 4) - recomputed_bytes_;
    if (usage.recomputed) recomputed_bytes_ += node.bytes();
    return usage;
  }

 private:
  const DeviceState& device_;
  std::int64_t recomputed_bytes_ = 0;
};

}  // namespace

void find_usage(Snapshot& snapshot, const DeviceState& device) {
  UsageFinder usage(device);
  for (Entry& entry : snapshot.entries())
    entry.usage = entry.input ? usage.of_input(entry) : usage.of_pending(entry);
}

[[gnu::flatten]] void describe(Snapshot& snapshot, const DeviceState& device,
                               passes::Description& description) {
  UsageFinder usage(device);
  const auto tag = [](passes::Usage bits, std::uint64_t more) {
    return (std::uint64_t{std::bit_cast<std::uint8_t>(bits)} << 24) | (more << 32);
  };
  for (Entry& entry : snapshot.entries()) {
    const PendingNode& node = *entry.node;
    if (entry.input) {
      entry.usage = usage.of_input(entry);
      description.add_input(node.type, tag(entry.usage, is_aligned(entry) ? 1 : 0));
    } else {
      entry.usage = usage.of_pending(entry);
      description.add(node.operation, node.type, tag(entry.usage, entry.operand_count));
    }
  }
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
