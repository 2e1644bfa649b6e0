#pragma once

#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "kiln/detail/handle.hpp"

namespace kiln::detail::command {

/// Reads a `.kir` file, or standard input for "-".
ir::Graph read_graph(const std::string& path);

/// The graph's input nodes, by ascending number.
std::vector<ir::NodeId> input_nodes(const ir::Graph& graph);

/// Loads a `.npy` file for each input, in the order of their numbers, and gives the stored tensors
/// by number. Where numbers are skipped, files for them may be given too. "-" is standard input.
/// One archive may stand for all the files.
std::vector<Handle> load_inputs(const ir::Graph& graph, const std::vector<std::string>& paths);

/// Whether the paths are one `.npz` or `.safetensors` file. Throws if such a file has company.
bool is_archive(const std::vector<std::string>& paths);

/// Writes the graph's results to such a file, under their names.
void save_archive(const std::string& path, const ir::Graph& graph,
                  const std::vector<Handle>& results);

}  // namespace kiln::detail::command
