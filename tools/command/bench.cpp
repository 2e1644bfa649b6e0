#include <algorithm>
#include <random>

#include "api/inspect/bandwidth.hpp"
#include "api/inspect/comparison.hpp"
#include "command.hpp"
#include "files.hpp"
#include "ir/interpret/host_tensor.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/graph/import.hpp"

namespace kiln::detail::command {
namespace {

constexpr std::int64_t usual_integer_limit = 100;
constexpr std::int64_t no_limit = INT64_MAX;

/// By node, the shortest axis that it helps to index, if any.
std::vector<std::int64_t> index_limits(const ir::Graph& graph) {
  std::vector<std::int64_t> limits(graph.size(), no_limit);
  for (ir::NodeId id = graph.size(); id-- > 0;) {
    const ir::Node& node = graph[id];
    const std::size_t first_coordinate = node.is<ir::op::Gather>()    ? 1
                                         : node.is<ir::op::Scatter>() ? 2
                                                                      : node.operands.size();
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      std::int64_t& limit = limits[node.operands[i]];
      limit = std::min(limit, i < first_coordinate
                                  ? limits[id]
                                  : graph[node.operands[0]].type.shape[i - first_coordinate]);
    }
  }
  return limits;
}

/// Floats are in (0, 1], where most functions are defined.
ir::Literal random_number(DType dtype, std::int64_t limit, std::mt19937_64& engine) {
  if (is_float(dtype)) {
    return ir::Literal::floating(dtype, static_cast<double>((engine() >> 11) + 1) * 0x1p-53);
  }
  if (limit == no_limit) limit = usual_integer_limit;
  const std::uint64_t highest = ir::Literal::highest(dtype).bits;
  const auto last = std::min<std::uint64_t>(std::max<std::int64_t>(limit - 1, 0), highest);
  return ir::Literal::integer(dtype, static_cast<std::int64_t>(engine() % (last + 1)));
}

Handle random_tensor(const ir::Type& type, std::int64_t limit, std::mt19937_64& engine) {
  const DeviceState& device = state_of(current_device());
  if (type.bytes() > std::min(device.info.memory_bytes, device.pool.limit())) {
    device.pool.refuse(type.bytes());
  }
  ir::HostTensor tensor(type);
  for (std::int64_t i = 0, count = type.count(); i < count; ++i) {
    ir::Element element{random_number(real_type(type.dtype), limit, engine)};
    if (is_complex(type.dtype)) element.imag = random_number(real_type(type.dtype), limit, engine);
    tensor.set(i, element);
  }
  return runtime::from_host(type, tensor.bytes.data());
}

std::vector<Handle> random_inputs(const ir::Graph& graph, std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  const std::vector<std::int64_t> limits = index_limits(graph);
  std::vector<Handle> inputs;
  for (const ir::NodeId id : input_nodes(graph)) {
    inputs.resize(std::get<ir::op::Input>(graph[id].operation).index);
    inputs.push_back(random_tensor(graph[id].type, limits[id], engine));
  }
  return inputs;
}

}  // namespace

std::string bench(const Request& request) {
  ir::Graph graph = read_graph(request.file);
  const std::vector<Handle> inputs = request.inputs.empty() ? random_inputs(graph, request.seed)
                                                            : load_inputs(graph, request.inputs);
  // Recording is timed too, and only the results' labels are shown.
  std::erase_if(graph.labels, [&](const auto& label) {
    return std::ranges::find(graph.outputs, label.first) == graph.outputs.end();
  });
  // First, so that neither side's compile time includes the start of the compiler.
  inspect::copy_bandwidth(current_device());
  const Comparison comparison =
      detail::benchmark([&] { return runtime::import_graph(graph, inputs); },
                        BenchmarkOptions{.samples = request.samples, .seconds = request.seconds});
  return request.json ? inspect::to_json(comparison).text() + '\n' : inspect::to_text(comparison);
}

}  // namespace kiln::detail::command
