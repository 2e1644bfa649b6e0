#include "runtime/observe/plan_history.hpp"

#include <memory>

#include "ir/text/print.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/lifetime.hpp"
#include "runtime/support/lru_cache.hpp"

namespace kiln::detail::runtime {
namespace {

struct Planned {
  const DeviceState* device = nullptr;
  ir::Graph graph;
  passes::CompileOptions options;
};

/// Weighed in nodes.
struct History : LruCache<std::shared_ptr<const Planned>> {
  History() : LruCache(1 << 16) {}
};

/// Of the operations' names and how they are joined, but of no type or attribute.
std::uint64_t structure_of(const ir::Graph& graph) {
  std::vector<std::uint64_t> words;
  for (const ir::Node& node : graph.nodes) {
    words.push_back(digest(ir::name_of(node.operation)).low);
    words.insert(words.end(), node.operands.begin(), node.operands.end());
  }
  return hash(words);
}

std::string first_line(const ir::Graph& graph, ir::NodeId id) {
  const std::string text = ir::NodePrinter(graph).line(id);
  return text.substr(0, text.find('\n'));
}

std::string difference(const Planned& before, const Planned& now) {
  if (before.device != now.device) return "they were last planned for " + before.device->info.id;
  if (before.options.fuse != now.options.fuse) {
    return now.options.fuse ? "fusion is now on" : "fusion is now off";
  }
  for (ir::NodeId id = 0; id < now.graph.size(); ++id) {
    const ir::Node& old_node = before.graph[id];
    const ir::Node& new_node = now.graph[id];
    if (ir::same_operation(old_node.operation, new_node.operation) &&
        old_node.type == new_node.type) {
      continue;
    }
    const std::string old_line = first_line(before.graph, id);
    const std::string new_line = first_line(now.graph, id);
    if (old_line == new_line) return fmt::format("`{}` has another lambda or definition", new_line);
    return fmt::format("`{}` was `{}`", new_line, old_line);
  }
  if (before.graph.outputs != now.graph.outputs)
    return "other values are asked for or externally referenced";
  if (before.options.donated != now.options.donated) return "other inputs may be overwritten";
  return "the fallback option changed, or their plan has left the cache";
}

}  // namespace

std::string why_planned(const DeviceState& device, const ir::Graph& graph,
                        const passes::CompileOptions& options) {
  const std::uint64_t key = structure_of(graph);
  const auto now = std::make_shared<const Planned>(Planned{&device, graph, options});
  const auto before = immortal<History>().find(key).value_or(nullptr);
  immortal<History>().insert(key, now, graph.size(), [](const auto&) { return false; });
  if (!before || before->graph.size() != graph.size()) return "they are new";
  return difference(*before, *now);
}

}  // namespace kiln::detail::runtime
