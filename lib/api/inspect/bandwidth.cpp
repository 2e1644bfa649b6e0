#include "api/inspect/bandwidth.hpp"

#include <map>
#include <mutex>

#include "api/inspect/timing.hpp"
#include "api/record.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/support/lifetime.hpp"

namespace kiln::detail::inspect {
namespace {

constexpr int attempts = 5;

struct Measured {
  std::mutex mutex;
  std::map<const DeviceState*, double> bandwidths;
};

double measure(DeviceState& device) {
  const std::int64_t room =
      std::min(device.info.memory_bytes, device.pool.limit()) - device.pool.bytes_in_use();
  const std::int64_t wanted = (device.info.is_gpu ? 512 : 128) * (std::int64_t{1} << 20);
  const ir::Type type{DType::u32, {std::max<std::int64_t>(std::min(wanted, room / 4) / 4, 1)}};
  runtime::BufferRef buffer = device.pool.allocate(type.bytes());
  device.driver().zero(buffer->address, type.bytes());
  const Handle source = runtime::from_storage(type, device, {std::move(buffer)});
  // A plain copy would run no kernel, and the driver's own has one thread on the CPU.
  const auto copy = [&] {
    const Handle result = ops::record(ir::op::Map{ScalarOp::bit_not}, type, source);
    runtime::evaluate({&result, 1});
  };
  copy();
  double best = seconds_of(copy);
  for (int i = 1; i < attempts; ++i) best = std::min(best, seconds_of(copy));
  return 2 * static_cast<double>(type.bytes()) / best;
}

}  // namespace

double copy_bandwidth(const Device& device) {
  Measured& measured = runtime::immortal<Measured>();
  const std::scoped_lock guard(measured.mutex);
  double& bandwidth = measured.bandwidths[&state_of(device)];
  if (bandwidth == 0) {
    bandwidth = measure(state_of(device));
    device.trim();
  }
  return bandwidth;
}

}  // namespace kiln::detail::inspect
