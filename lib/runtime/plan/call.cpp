#include "runtime/plan/call.hpp"

#include <limits>
#include <utility>

#include "ir/support.hpp"
#include "kiln/custom_op.hpp"
#include "runtime/cache/kernel_cache.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/floating_point.hpp"
#include "runtime/support/isolate.hpp"
#include "runtime/transfer/transfer.hpp"
#include "runtime/vendor/choose.hpp"
#include "runtime/vendor/routines.hpp"

namespace kiln::detail::runtime {
namespace {

std::vector<TensorType> public_types(const std::vector<ir::Type>& types) {
  std::vector<TensorType> result;
  result.reserve(types.size());
  for (const ir::Type& type : types) {
    result.push_back(Access::make<TensorType>(type.dtype, type.shape));
  }
  return result;
}

template <class Void>
std::vector<HostView<Void>> host_tensors(const std::vector<ir::Type>& types, Arguments addresses) {
  std::vector<HostView<Void>> tensors;
  for (const TensorType& type : public_types(types)) {
    tensors.emplace_back(type, reinterpret_cast<Void*>(addresses[tensors.size()]));
  }
  return tensors;
}

/// The last argument is the definition, which the run has bound.
void call_host(const ir::Call& call, Arguments addresses) {
  const CallersFloats floats;
  reinterpret_cast<const CustomOpDefinition*>(addresses.back())
      ->host(host_tensors<const void>(call.operand_types, addresses),
             host_tensors<void>(call.result_types, addresses.subspan(call.operands.size())));
  ++counters.kernels_launched;
}

/// Runs an action of the CPU's on copies of a device's buffers.
void call_through_host(const ir::Call& call, const Action& action, DeviceState& device,
                       Arguments on_device) {
  std::vector<BufferRef> buffers;
  std::vector<Address> on_host;
  for (const auto* types : {&call.operand_types, &call.result_types}) {
    for (const ir::Type& type : *types) {
      on_host.push_back(buffers.emplace_back(host_device().pool.allocate(type.bytes()))->address);
    }
  }
  const std::size_t operands = call.operands.size();
  for (std::size_t i = 0; i < operands; ++i) {
    download(device, reinterpret_cast<void*>(on_host[i]), on_device[i], buffers[i]->bytes);
  }
  on_host.insert(on_host.end(), on_device.begin() + std::ssize(on_host), on_device.end());
  action(on_host);
  for (std::size_t i = operands; i < buffers.size(); ++i) {
    upload(device, on_device[i], reinterpret_cast<void*>(on_host[i]), buffers[i]->bytes);
  }
  counters.transfers += std::ssize(buffers);
  ++counters.fallbacks;
}

std::shared_ptr<const Executable> load_kernel(const std::string& name, const DeviceKernel& kernel,
                                              std::size_t arguments, DeviceState& device) {
  const EntryPoint entry{kernel.entry.empty() ? name : kernel.entry, kernel.group_size,
                         std::vector<int>(arguments, sizeof(std::uint64_t))};
  const Recipe recipe{
      .name = name,
      .contents = digest(fmt::format("{} {} {} {}{}", arguments, entry.group_size,
                                     entry.name.size(), entry.name, kernel.source)),
      .compile = [&] { return device.driver().compile_source(kernel.source); },
      .load =
          [&](const std::string& binary) { return device.driver().load_source(entry, binary); }};
  try {
    return obtain({&recipe, 1}, device)[0];
  } catch (const DeviceError& error) {
    fail<DeviceError>("{}: {}", name, error.what());
  }
}

KernelLaunch launch_of(const DeviceKernel& kernel, const ir::Call& call) {
  const std::int64_t count = call.result_types[0].count();
  if (!kernel.launch) return {count, {count}};
  const CallersFloats floats;
  return kernel.launch(public_types(call.operand_types));
}

Action prepare_kernel(const ir::Call& call, const DeviceKernel& kernel, DeviceState& device) {
  const std::string& name = std::get<ir::op::External>(call.operation).name;
  const KernelLaunch launch = launch_of(kernel, call);
  const std::int64_t groups = ceil_div(launch.threads, kernel.group_size);
  if (launch.threads < 0 || groups > std::numeric_limits<std::int32_t>::max()) {
    fail<ValueError>("{}: cannot launch {} threads in groups of {}", name, launch.threads,
                     kernel.group_size);
  }
  if (groups == 0) return nullptr;
  const std::size_t arguments =
      call.operands.size() + call.results.size() + launch.arguments.size();
  return [executable = load_kernel(name, kernel, arguments, device), groups,
          last = launch.arguments](Arguments buffers) {
    std::vector<std::uint64_t> all(buffers.begin(), buffers.end());
    all.insert(all.end(), last.begin(), last.end());
    executable->launch(groups, all, 0);
    ++counters.kernels_launched;
  };
}

Action action_of(vendor::Routine routine) {
  return [run = std::move(routine.run)](Arguments buffers) {
    isolated([&] { run(buffers); });
    ++counters.kernels_launched;
  };
}

Action through_host(const ir::Call& call, Action action, DeviceState& device) {
  return [call, action = std::move(action), &device](Arguments addresses) {
    call_through_host(call, action, device, addresses);
  };
}

Action prepare_linalg(const ir::Call& call, DeviceState& device, bool fallback) {
  const auto& function = std::get<ir::op::LinalgCall>(call.operation);
  if (function.provider == ir::op::LinalgProvider::library)
    return action_of(vendor::routine_for(function, call.operand_types, device));
  fall_back(device, fmt::format("has no library for {}", function.name), fallback);
  return through_host(
      call, action_of(vendor::routine_for(function, call.operand_types, host_device())), device);
}

}  // namespace

void prepare_call(const ir::Call& call, const Definitions& definitions, DeviceState& device,
                  bool fallback, Plan::Step& step) {
  if (const auto* library = std::get_if<ir::op::LibraryCall>(&call.operation)) {
    // A library may still compile, or load code, at any call.
    step.action = [run = vendor::resolve(*library, device)](Arguments buffers) {
      isolated([&] { run(buffers); });
    };
    return;
  }
  if (std::holds_alternative<ir::op::LinalgCall>(call.operation)) {
    step.action = prepare_linalg(call, device, fallback);
    return;
  }
  if (const auto* transform = std::get_if<ir::op::FourierCall>(&call.operation)) {
    step.action = action_of(vendor::routine_for(*transform, call.operand_types[0], device));
    return;
  }
  const auto* external = std::get_if<ir::op::External>(&call.operation);
  if (external == nullptr) fail("the runtime was left `{}`", ir::name_of(call.operation));
  const CustomOpDefinition& definition = *find_definition(definitions, external->serial);
  if (!device.is_host()) {
    const bool cuda = device.info.target.language == ir::Language::cuda;
    const DeviceKernel& kernel = cuda ? definition.cuda : definition.opencl;
    if (!kernel.source.empty()) {
      step.action = prepare_kernel(call, kernel, device);
      return;
    }
  }
  if (!definition.host) {
    fail<DeviceError>("{} has neither a kernel for {} nor a host function", external->name,
                      device.info.id);
  }
  step.definition = position_of(definitions, external->serial);
  step.action = [call](Arguments addresses) { call_host(call, addresses); };
  if (device.is_host()) return;
  fall_back(device, fmt::format("has no kernel for {}", external->name), fallback);
  step.action = through_host(call, std::move(step.action), device);
}

}  // namespace kiln::detail::runtime
