#include "runtime/plan/plan.hpp"

#include <algorithm>
#include <utility>

#include "ir/support.hpp"
#include "runtime/cache/kernel_cache.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/observe/observe.hpp"
#include "runtime/observe/trace.hpp"
#include "runtime/plan/call.hpp"
#include "runtime/plan/command_graphs.hpp"
#include "runtime/plan/layout.hpp"
#include "runtime/plan/observe_steps.hpp"
#include "runtime/plan/tuning.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/vendor/choose.hpp"

namespace kiln::detail::runtime {
namespace {

bool uses_double(const ir::Step& step) {
  const auto* launch = std::get_if<ir::Launch>(&step.action);
  return launch != nullptr &&
         std::ranges::any_of(launch->kernel->code, [](const auto& instruction) {
           return instruction.type.element == DType::f64;
         });
}

Action launch_action(const ir::Launch& launch, std::shared_ptr<const Executable> executable) {
  constexpr double core_bytes_per_ns = 16;
  constexpr double core_operations_per_ns = 8;
  const double work_ns =
      std::max(launch.bytes / core_bytes_per_ns, launch.operations / core_operations_per_ns);
  std::vector<std::pair<std::size_t, double>> shares;  // an argument, and its share of the work
  for (std::size_t i = 0; i < launch.parameters.size(); ++i) {
    const auto* scalar = std::get_if<ir::ScalarArgument>(&launch.parameters[i]);
    for (const ir::DynamicExtent& extent : launch.extents) {
      if (scalar != nullptr && scalar->index == extent.index)
        shares.emplace_back(launch.buffers.size() + i, 1 / static_cast<double>(extent.bound));
    }
  }
  return [executable = std::move(executable), groups = launch.groups, work_ns,
          shares = std::move(shares)](Arguments arguments) {
    double real_ns = work_ns;
    for (const auto& [at, share] : shares) real_ns *= static_cast<double>(arguments[at]) * share;
    executable->launch(groups, arguments, real_ns);
    ++counters.kernels_launched;
  };
}

/// A step has all its buffers before its parameters, and a batch's kernel wants them by instance.
Action in_rows(const ir::Launch& batch, Action launch) {
  const std::size_t count = batch.first_groups.size();
  return [launch = std::move(launch), firsts = batch.first_groups,
          buffers = batch.buffers.size() / count,
          parameters = batch.parameters.size() / count](Arguments arguments) {
    std::vector<std::uint64_t> rows;
    rows.reserve(arguments.size() + firsts.size());
    const auto append = [&](Arguments part) { rows.insert(rows.end(), part.begin(), part.end()); };
    for (std::size_t i = 0; i < firsts.size(); ++i) {
      append(arguments.subspan(i * buffers, buffers));
      append(arguments.subspan((firsts.size() * buffers) + (i * parameters), parameters));
      rows.push_back(firsts[i]);
    }
    launch(rows);
  };
}

std::vector<std::shared_ptr<const Executable>> load_kernels(const ir::Program& program,
                                                            DeviceState& device) {
  std::vector<Recipe> recipes;
  for (const ir::Step& step : program.steps) {
    if (const auto* launch = std::get_if<ir::Launch>(&step.action)) {
      recipes.push_back(recipe_for(*launch->kernel, device));
    }
  }
  return obtain(recipes, device);
}

/// Gives the kernel of each step that launches one.
std::vector<std::optional<CommandNode>> add_actions(Plan& plan, const ir::Program& program,
                                                    const Definitions& definitions, bool fallback) {
  DeviceState& device = *plan.device;
  const auto executables = load_kernels(program, device);
  auto executable = executables.begin();
  std::vector<std::optional<CommandNode>> kernels(program.steps.size());
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    Plan::Step& step = plan.steps[i];
    const auto& action = program.steps[i].action;
    if (const auto* launch = std::get_if<ir::Launch>(&action)) {
      step.action = launch_action(*launch, *executable);
      if (launch->first_groups.empty()) {
        kernels[i] = CommandNode{*executable, launch->groups};
      } else {
        step.action = in_rows(*launch, std::move(step.action));
      }
      ++executable;
      step.parameters = launch->parameters;
    } else if (std::holds_alternative<ir::Copy>(action)) {
      step.copies = true;
      step.action = [&device](Arguments arguments) {
        device.driver().copy(arguments[1], arguments[0], static_cast<std::int64_t>(arguments[2]));
      };
    } else if (const auto* call = std::get_if<ir::Call>(&action)) {
      prepare_call(*call, definitions, device, fallback, step);
    }
  }
  return kernels;
}

/// Tells the step that begins each loop where that ends.
void match_loops(Plan& plan) {
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const std::optional<Plan::Control>& control = plan.steps[i].control;
    if (control && std::holds_alternative<ir::LoopBegin>(*control)) open.push_back(i);
    if (!control || !std::holds_alternative<ir::LoopEnd>(*control)) continue;
    plan.steps[open.back()].loop_end = i;
    open.pop_back();
  }
}

}  // namespace

void fall_back(const DeviceState& device, std::string_view shortcoming, bool allowed) {
  if (!allowed) {
    fail<DeviceError>("{} {}, and the fallback to the CPU is off", device.info.id, shortcoming);
  }
  log(Verbosity::events, "{} {}: falling back to the CPU", device.info.id, shortcoming);
}

PlacedProgram compile_for(DeviceState& device, const ir::Graph& graph,
                          const passes::CompileOptions& options, bool fallback) {
  passes::CompileOptions placed = options;
  placed.libraries = vendor::libraries_of(device);
  placed.schedules = schedule_options_for(device, options.schedules);
  ir::Program program = passes::compile(graph, device.info.target, placed);
  if (can_run(program, device)) return {std::move(program), &device};
  fall_back(device, "cannot compute in double", fallback);
  DeviceState& host = host_device();
  return {passes::compile(graph, host.info.target,
                          {.fuse = options.fuse, .observer = options.observer}),
          &host};
}

bool can_run(const ir::Program& program, const DeviceState& device) {
  return device.info.has_double || std::ranges::none_of(program.steps, uses_double);
}

Plan plan_of(const PlacedProgram& placed, std::size_t inputs, const Definitions& definitions,
             bool fallback) {
  Plan plan{.device = placed.device};
  lay_out_buffers(placed.program, inputs, plan);
  const auto kernels = add_actions(plan, placed.program, definitions, fallback);
  observe_steps(placed.program, plan);
  // Logs and traces show each launch.
  if (!trace::enabled() && !logs(Verbosity::events)) build_command_graphs(plan, kernels);
  match_loops(plan);
  return plan;
}

Plan make_plan(DeviceState& device, const ir::Graph& graph, const Definitions& definitions,
               const passes::CompileOptions& options, bool fallback) {
  for (const ir::NodeId output : graph.outputs) {
    const std::int64_t bytes = graph[output].type.bytes();
    if (bytes > device.info.memory_bytes && graph.extents.empty()) device.pool.refuse(bytes);
  }
  ++counters.plans_made;
  ObservedPlanning planning(device, graph, options);
  const PlacedProgram placed = compile_for(device, graph, planning.options(), fallback);
  const auto inputs = std::ranges::count_if(graph.nodes, &ir::Node::is<ir::op::Input>);
  Plan plan = plan_of(placed, inputs, definitions, fallback);
  plan.fell_back = placed.device != &device;
  return plan;
}

}  // namespace kiln::detail::runtime
