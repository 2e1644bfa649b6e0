#include "dist/call.hpp"

#include <set>

#include "runtime/support/environment.hpp"

namespace kiln::detail::collective {
namespace {

enum class UseNccl : std::uint8_t { never, if_present, always };

UseNccl use_nccl(const Device& device) {
  static const std::optional<bool> setting = runtime::flag_variable("KILN_NCCL");
  if (!setting.value_or(true) || device.backend() != "cuda") return UseNccl::never;
  return setting.has_value() ? UseNccl::always : UseNccl::if_present;
}

GpuId gpu_for_nccl(const Device& device) {
  const UseNccl use = use_nccl(device);
  if (use == UseNccl::never) return {};
  try {
    return identify_for_nccl(device);
  } catch (const DeviceError& error) {
    if (use == UseNccl::always) fail<DeviceError>("KILN_NCCL=1: {}", error.what());
    runtime::log(runtime::Verbosity::events, "staging through the host: {}", error.what());
    return {};
  }
}

}  // namespace

bool is_alone(const GroupState& group, const Handle& x) {
  return group.ranks.size() == 1 && use_nccl(device_of(x)) != UseNccl::always;
}

Call::Call(GroupState& group, std::string text, const Handle& x, CallOptions options)
    : ranks_(group.ranks), dtype_(element_type(x)), home_(device_of(x)), memory_(home_) {
  if (is_alone(group, x)) return;
  // The backward pass has collectives too, which all ranks or none must reach.
  if (is_differentiated(x)) text += " under grad";
  Intent mine(text, x);
  try {
    if (options.reads_operand) std::ignore = elements_of(x);
    mine.gpu = gpu_for_nccl(home_);
  } catch (...) {
    mine.failed = true;
    std::ignore = ranks_.gather(mine);
    throw;
  }
  const std::vector<Intent> all = agree(ranks_, mine, options.rows);
  std::int64_t first = 0;
  for (const Intent& intent : all) {
    parts_.push_back({first, intent.shape.empty() ? 0 : intent.shape[0]});
    first = end_of(parts_.back());
  }
  choose_route(group, all);
}

void Call::choose_route(GroupState& group, const std::vector<Intent>& all) {
  std::vector<GpuId> gpus(all.size());
  std::ranges::transform(all, gpus.begin(), &Intent::gpu);
  const std::set distinct(gpus.begin(), gpus.end());
  if (distinct.size() < gpus.size() || distinct.contains(GpuId{})) {
    transport_ = &group.ranks;
    memory_ = device("cpu");
    return;
  }
  std::unique_ptr<Transport>& nccl = group.nccl[gpus];
  if (!nccl) nccl = connect_nccl(ranks_, home_);
  transport_ = nccl.get();
}

const std::byte* Call::outgoing(const Handle& x) {
  if (device_of(x) == memory_) return elements_of(x);
  const Unwritten copy = incoming(shape_of(x));
  copy_out(x, copy.data, memory_, nullptr);
  staged_.push_back(copy.value);
  return copy.data;
}

const std::byte* Call::outgoing(const Handle& x, Part rows) {
  if (device_of(x) != memory_) return outgoing(take_rows(x, rows));
  return elements_of(x) + (rows.first * row_bytes(shape_of(x), dtype_));
}

Unwritten Call::incoming(const Shape& shape) const { return unwritten(dtype_, shape, memory_); }

Handle Call::delivered(const Handle& value) const { return to_device(value, home_); }

Handle gather_parts(Call& call, const Handle& x, const std::vector<Part>& parts) {
  const std::int64_t row = row_bytes(shape_of(x), element_type(x));
  const Unwritten whole = call.incoming(with_rows(shape_of(x), end_of(parts.back())));
  const std::byte* mine = call.outgoing(x);
  std::vector<Send> sends;
  std::vector<Receive> receives;
  for (int peer = 0; peer < call.size(); ++peer) {
    sends.push_back({peer, mine, shape_of(x)[0] * row});
    receives.push_back({peer, whole.data + (parts[peer].first * row), parts[peer].count * row});
  }
  call.transport().exchange(sends, receives);
  return whole.value;
}

}  // namespace kiln::detail::collective
