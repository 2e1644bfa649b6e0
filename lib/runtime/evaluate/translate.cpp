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

}  // namespace

void find_usage(Snapshot& snapshot, const DeviceState& device) {
  std::int64_t recomputed_bytes = 0;
  for (Entry& entry : snapshot.entries()) {
    const PendingNode& node = *entry.node;
    passes::Usage& usage = entry.usage;
    usage.required = entry.root;
    if (entry.input) {
      usage.dead_input = entry.is_dead_input();
      usage.donatable = usage.dead_input && node.storage.buffer->device == &device;
      continue;
    }
    if (entry.root || entry.operand_count == 0) continue;
    usage.optional = entry.external;
    usage.superseded = node.left_pending && !entry.external;
    usage.broadcast_expanded = node.is_broadcast_expanded();
    // Storing it only saves time, so it must not be what makes an evaluation run out of memory.
    if (node.costly && node.bytes() <= (free_bytes(device) / 4) - recomputed_bytes) {
      usage.recomputed = true;
      recomputed_bytes += node.bytes();
    }
  }
}

void describe(const Snapshot& snapshot, passes::Description& description) {
  std::vector<std::uint64_t>& words = description.structure;
  words.push_back(snapshot.entries().size());
  for (const Entry& entry : snapshot.entries()) {
    const PendingNode& node = *entry.node;
    const std::uint64_t usage = std::uint64_t{std::bit_cast<std::uint8_t>(entry.usage)} << 24;
    if (entry.input) {
      description.add_input(node.type, usage | (std::uint64_t{is_aligned(entry)} << 32));
    } else {
      description.add(node.operation, node.type,
                      usage | (std::uint64_t{entry.operand_count} << 32));
    }
  }
  const std::span<const ir::NodeId> edges = snapshot.edges();
  for (std::size_t i = 0; i < edges.size(); i += 2) {
    words.push_back(edges[i] | (i + 1 < edges.size() ? std::uint64_t{edges[i + 1]} << 32 : 0));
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
