#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "kiln/device.hpp"

namespace kiln::test {

/// Makes calls of one kind fail.
class Fault {
 public:
  /// Lets this many calls pass, and fails all later ones.
  void arm(std::int64_t calls) { left_ = calls; }
  void disarm() { left_ = INT64_MAX; }
  /// Counts a call, and says whether it fails.
  bool strikes() { return left_-- <= 0; }

 private:
  std::atomic<std::int64_t> left_ = INT64_MAX;
};

struct Faults {
  Fault allocation, compilation, launch;
};

struct FaultyDeviceOptions {
  bool has_double = true;
  bool has_command_graphs = false;  ///< each of which counts as one launch
  /// Devices with the same one share entries of the disk cache. By default a device shares none.
  const char* toolchain = nullptr;
};

/// A new device, with an empty pool and no kernels or plans, that passes its work on to the CPU's
/// driver and fails on request.
struct FaultyDevice {
  explicit FaultyDevice(const FaultyDeviceOptions& options = {});

  /// As `KILN_MEMORY_LIMIT` does.
  void limit_memory(std::int64_t bytes) const;

  std::shared_ptr<Faults> faults = std::make_shared<Faults>();
  Device device;
};

}  // namespace kiln::test
