#include "runtime/evaluate/translate.hpp"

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

std::uint64_t bit(bool set, int position) { return std::uint64_t{set} << position; }

}  // namespace

[[gnu::flatten]] void encode(const Snapshot& snapshot, std::vector<std::uint64_t>& words) {
  words.push_back(snapshot.entries().size());
  for (const Entry& entry : snapshot.entries()) {
    const PendingNode& node = *entry.node;
    const std::uint64_t head = static_cast<std::uint64_t>(node.type.dtype) | bit(entry.output, 8) |
                               (std::uint64_t{entry.operand_count} << 32);
    // The three common kinds are spelt out here, for speed.
    if (entry.input) {
      words.push_back(head | bit(true, 9) | bit(entry.donated, 10) | bit(is_aligned(entry), 11) |
                      (node.type.shape.size() << 16));
      for (const std::int64_t extent : node.type.shape) words.push_back(extent);
    } else if (const auto* map = std::get_if<op::Map>(&node.operation)) {
      words.push_back(head | bit(true, 12) | (static_cast<std::uint64_t>(map->op) << 16));
    } else if (std::holds_alternative<op::Scalar>(node.operation)) {
      words.push_back(head | bit(true, 13));
    } else if (entry.moving) {
      const auto& slice = std::get<op::Slice>(node.operation);
      words.push_back(head | bit(true, 15));
      ir::encode(node.type, words);
      words.insert(words.end(), slice.starts.begin() + 1, slice.starts.end());
      words.insert(words.end(), slice.steps.begin(), slice.steps.end());
    } else {
      words.push_back(head | bit(entry.in_order, 14));
      ir::encode(node.operation, words);
      ir::encode(node.type, words);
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
    if (entry.in_order) keep_order(operation);
    exporter.add(std::move(operation), entry.node->type, snapshot.operands(entry));
  }
  ir::Graph graph = std::move(exporter).finish();
  for (ir::NodeId id = 0; id < snapshot.entries().size(); ++id) {
    const Entry& entry = snapshot.entries()[id];
    if (const auto label = label_of(*entry.node)) graph.labels.emplace(id, *label);
    if (!entry.output) continue;
    if (!ir::is_tuple(entry.node->operation)) {
      graph.outputs.push_back(id);
      continue;
    }
    std::uint32_t index = 0;
    for (const ir::Type& type : result_types(*entry.node)) {
      graph.outputs.push_back(graph.add(op::Result{index++}, type, {id}));
    }
  }
  return graph;
}

Definitions definitions_of(const Snapshot& snapshot) {
  Definitions definitions;
  for (const Entry& entry : snapshot.entries()) {
    if (!entry.input && entry.node->definition) definitions.push_back(entry.node->definition);
  }
  return definitions;
}

passes::CompileOptions compile_options(const Snapshot& snapshot, bool fuse) {
  passes::CompileOptions options{.fuse = fuse};
  for (ir::NodeId id = 0; id < snapshot.entries().size(); ++id) {
    const Entry& entry = snapshot.entries()[id];
    if (entry.input) options.donated.push_back(entry.donated);
    if (entry.moving) options.moving.push_back(id);
  }
  return options;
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

void keep_order(ir::Operation& operation) {
  if (auto* reduce = std::get_if<op::Reduce>(&operation)) reduce->in_order = true;
  if (auto* scan = std::get_if<op::Scan>(&operation)) scan->in_order = true;
}

}  // namespace kiln::detail::runtime
