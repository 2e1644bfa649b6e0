// Common subexpression elimination, by value numbering. Programs and derivatives record the same
// work many times over, and the fuser would plan each copy. A node's operation, type and operands
// are its key in a hash table. The operands have been merged already, so equal keys mean equal
// values.

#include "passes/simplify/cse.hpp"

#include <string>
#include <unordered_map>

#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {

using namespace ir;

Graph merge_common_nodes(const Graph& graph) {
  std::unordered_map<std::string, NodeId> seen(graph.size());
  std::vector<std::uint64_t> words;
  const auto merge = [&](const Graph& out, const Node& node) -> std::optional<NodeId> {
    if (has_trait(node.operation, Trait::distinct)) return std::nullopt;
    words.clear();
    encode(node.operation, words);
    encode(node.type, words);
    words.insert(words.end(), node.operands.begin(), node.operands.end());
    std::string key(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(words[0]));
    const auto [entry, is_new] = seen.try_emplace(std::move(key), out.size());
    return is_new ? std::nullopt : std::optional(entry->second);
  };
  return rewrite(graph, merge, merge_common_nodes);
}

}  // namespace kiln::detail::passes
