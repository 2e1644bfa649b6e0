#include "files.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <system_error>

#include "api/inspect/words.hpp"
#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "kiln/npy.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/graph/pending.hpp"

namespace kiln::detail::command {
namespace {

std::uint32_t number_of(const ir::Node& input) {
  return std::get<ir::op::Input>(input.operation).index;
}

/// The reader checks a file's size before it allocates, so a pipe goes into a file in memory first.
Handle load_standard_input() {
  const std::unique_ptr<FILE, int (*)(FILE*)> spool(::fdopen(::memfd_create("stdin", 0), "w"),
                                                    std::fclose);
  if (!spool) fail<IoError>("there is no room for standard input");
  const std::string path = fmt::format("/proc/self/fd/{}", ::fileno(spool.get()));
  std::ofstream(path, std::ios::binary) << std::cin.rdbuf();
  try {
    return load_npy(path, std::nullopt);
  } catch (const IoError& error) {
    fail<IoError>("standard input: {}", error.what());
  }
}

}  // namespace

ir::Graph read_graph(const std::string& path) {
  if (path == "-") return ir::parse(std::cin, "<stdin>");
  std::error_code unknown;
  if (std::filesystem::is_directory(path, unknown)) fail<IoError>("'{}' is a folder", path);
  std::ifstream in(path, std::ios::binary);
  if (!in) fail<IoError>("cannot open '{}': {}", path, std::generic_category().message(errno));
  return ir::parse(in, path);
}

std::vector<ir::NodeId> input_nodes(const ir::Graph& graph) {
  std::vector<ir::NodeId> nodes;
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].is<ir::op::Input>()) nodes.push_back(id);
  }
  std::ranges::sort(nodes, {}, [&](ir::NodeId id) { return number_of(graph[id]); });
  return nodes;
}

std::vector<Handle> load_inputs(const ir::Graph& graph, const std::vector<std::string>& paths) {
  const std::vector<ir::NodeId> nodes = input_nodes(graph);
  const ir::NodePrinter printer(graph);
  const auto describe = [&](ir::NodeId id) {
    return printer.name(id) + ": " + ir::to_string(graph[id].type);
  };
  std::vector<Handle> inputs(nodes.empty() ? 0 : number_of(graph[nodes.back()]) + 1);
  if (paths.size() != nodes.size() && paths.size() != inputs.size()) {
    fail<ValueError>("the program takes {} ({}), but -i gives {}",
                     inspect::counted(nodes.size(), "input"), inspect::listed(nodes, describe),
                     paths.size());
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const std::uint32_t number = number_of(graph[nodes[i]]);
    const std::string& path = paths[paths.size() == nodes.size() ? i : number];
    const Handle& value = inputs[number] =
        path == "-" ? load_standard_input() : load_npy(path, std::nullopt);
    if (runtime::type_of(value) != graph[nodes[i]].type) {
      fail<ValueError>("'{}' holds {}, but input {} is {}", path,
                       ir::to_string(runtime::type_of(value)), number, describe(nodes[i]));
    }
    runtime::evaluate({&value, 1});  // a file in Fortran order is a pending transpose
  }
  return inputs;
}

}  // namespace kiln::detail::command
