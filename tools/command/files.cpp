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
#include "kiln/archives.hpp"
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

Handle load_file(const std::string& path) {
  return path == "-" ? load_standard_input() : load_npy(path, std::nullopt);
}

/// A value's key in an archive: its name, with no `%` and no quotes.
std::string key_of(const ir::Graph& graph, const ir::NodePrinter& printer, ir::NodeId id) {
  const std::string& name = printer.name(id);
  const std::size_t quote = name.rfind('"');
  return quote == std::string::npos ? name.substr(1) : graph.labels.at(id) + name.substr(quote + 1);
}

/// The tensors for these inputs, by their names or else as `np.savez` numbers its arguments.
std::vector<Handle> load_archive(const std::string& path, const ir::Graph& graph,
                                 const std::vector<ir::NodeId>& nodes) {
  const auto tensors = path.ends_with(".npz") ? load_npz(path) : load_safetensors(path);
  const ir::NodePrinter printer(graph);
  std::vector<Handle> values;
  for (const ir::NodeId id : nodes) {
    const std::string key = key_of(graph, printer, id);
    const std::string numbered = fmt::format("arr_{}", values.size());
    const auto found = tensors.find(tensors.contains(key) ? key : numbered);
    if (found == tensors.end()) {
      fail<ValueError>("'{}' has no tensor named '{}' or '{}'", path, key, numbered);
    }
    values.push_back(Access::peek(found->second));
  }
  return values;
}

}  // namespace

bool is_archive(const std::vector<std::string>& paths) {
  const auto found = std::ranges::find_if(paths, [](const std::string& path) {
    return path.ends_with(".npz") || path.ends_with(".safetensors");
  });
  if (found != paths.end() && paths.size() > 1) {
    fail<ValueError>("'{}' stands for all the inputs or all the outputs, so give it alone", *found);
  }
  return found != paths.end();
}

void save_archive(const std::string& path, const ir::Graph& graph,
                  const std::vector<Handle>& results) {
  const ir::NodePrinter printer(graph);
  std::map<std::string, AnyTensor> tensors;
  for (std::size_t i = 0; i < results.size(); ++i) {
    tensors.emplace(key_of(graph, printer, graph.outputs[i]),
                    Access::make<AnyTensor>(runtime::type_of(results[i]).dtype, results[i]));
  }
  (path.ends_with(".npz") ? save_npz : save_safetensors)(path, tensors);
}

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
  const bool archived = is_archive(paths);
  const auto entries = archived ? load_archive(paths[0], graph, nodes) : std::vector<Handle>();
  if (!archived && paths.size() != nodes.size() && paths.size() != inputs.size()) {
    fail<ValueError>("the program takes {} ({}), but -i gives {}",
                     inspect::counted(nodes.size(), "input"), inspect::listed(nodes, describe),
                     paths.size());
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const std::uint32_t number = number_of(graph[nodes[i]]);
    const std::string& path =
        archived ? paths[0] : paths[paths.size() == nodes.size() ? i : number];
    const Handle& value = inputs[number] = archived ? entries[i] : load_file(path);
    if (runtime::type_of(value) != graph[nodes[i]].type) {
      fail<ValueError>("'{}' holds {}, but input {} is {}", path,
                       ir::to_string(runtime::type_of(value)), number, describe(nodes[i]));
    }
    runtime::evaluate({&value, 1});  // a file in Fortran order is a pending transpose
  }
  return inputs;
}

}  // namespace kiln::detail::command
