#include <filesystem>
#include <set>
#include <sstream>

#include "api/inspect/host_copy.hpp"
#include "api/inspect/words.hpp"
#include "command.hpp"
#include "files.hpp"
#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "kiln/npy.hpp"
#include "runtime/evaluate/buffers.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/formats/npy.hpp"
#include "runtime/graph/import.hpp"
#include "runtime/support/json.hpp"

namespace kiln::detail::command {
namespace {

namespace fs = std::filesystem;
using runtime::Json;

/// Before anything runs, so that no work is lost to a slip of the keyboard.
void check_outputs(const ir::Graph& graph, const std::vector<std::string>& paths) {
  if (!paths.empty() && !is_archive(paths) && paths.size() != graph.outputs.size()) {
    fail<ValueError>("the program has {}, but -o gives {}",
                     inspect::counted(graph.outputs.size(), "output"), paths.size());
  }
  std::set<fs::path> files;
  for (const std::string& path : paths) {
    std::error_code unknown;
    const fs::path file = fs::weakly_canonical(fs::absolute(path, unknown), unknown);
    if (fs::is_other(path, unknown)) continue;  // such as /dev/null
    if (fs::is_directory(file, unknown) || !fs::is_directory(file.parent_path(), unknown)) {
      fail<IoError>("cannot write '{}': it is not a file in a folder that exists", path);
    }
    if (!files.insert(file).second) fail<ValueError>("-o names '{}' twice", path);
  }
}

std::string npy_bytes(const Handle& value) {
  std::string bytes = runtime::npy_preamble(runtime::type_of(value));
  const std::size_t start = bytes.size();
  const std::int64_t size = runtime::type_of(value).bytes();
  allocate_on_host("-o -", size, [&] { bytes.resize(start + size); });
  runtime::read(value, bytes.data() + start);
  return bytes;
}

Json number_json(const ir::Literal& number) {
  if (number.dtype == DType::boolean) return number.bits != 0;
  if (is_float(number.dtype)) return number.as_double();
  return is_signed(number.dtype) ? Json(number.as_integer()) : Json(number.bits);
}

Json elements_json(const Handle& value) {
  const ir::HostTensor tensor = inspect::host_copy(value);
  std::vector<Json> elements;
  for (std::int64_t i = 0, count = tensor.type.count(); i < count; ++i) {
    const ir::Element element = tensor.at(i);
    elements.push_back(element.is_complex()
                           ? Json::array({number_json(element.real), number_json(element.imag)})
                           : number_json(element.real));
  }
  return Json::array(elements);
}

std::string results_json(const ir::Graph& graph, const std::vector<Handle>& results,
                         const std::vector<std::string>& paths) {
  const ir::NodePrinter printer(graph);
  std::vector<Json> items;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const ir::Type& type = runtime::type_of(results[i]);
    items.push_back(Json::object(
        {{"name", printer.name(graph.outputs[i])},
         {"dtype", ir::name_of(type.dtype)},
         {"shape", Json::array(type.shape, [](std::int64_t extent) { return extent; })},
         {paths.empty() ? "values" : "file",
          paths.empty() ? elements_json(results[i]) : paths[paths.size() > 1 ? i : 0]}}));
  }
  return Json::object({{"outputs", Json::array(items)}}).text() + '\n';
}

std::string results_text(const ir::Graph& graph, const std::vector<Handle>& results) {
  const ir::NodePrinter printer(graph);
  std::ostringstream out;
  for (std::size_t i = 0; i < results.size(); ++i) {
    out << printer.name(graph.outputs[i]) << ": " << ir::to_string(runtime::type_of(results[i]));
    print(out << '\n', results[i]) << '\n';
  }
  return out.str();
}

}  // namespace

std::string run(const Request& request) {
  const ir::Graph graph = read_graph(request.file);
  check_outputs(graph, request.outputs);
  const std::vector<Handle> results =
      runtime::import_graph(graph, load_inputs(graph, request.inputs));
  runtime::evaluate(results);
  // A bad index in any result is reported before a file is written.
  for (const Handle& result : results) runtime::checked_buffer(result);
  std::string piped;
  for (std::size_t i = 0; i < request.outputs.size(); ++i) {
    if (is_archive(request.outputs)) {
      save_archive(request.outputs[i], graph, results);
    } else if (request.outputs[i] == "-") {
      piped = npy_bytes(results[i]);
    } else {
      save_npy(request.outputs[i], results[i]);
    }
  }
  if (request.json) return results_json(graph, results, request.outputs);
  return request.outputs.empty() ? results_text(graph, results) : piped;
}

}  // namespace kiln::detail::command
