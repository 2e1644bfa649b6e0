#include "runtime/gpu/process.hpp"

#include <pthread.h>

#include "ir/support.hpp"

namespace kiln::detail::runtime {
namespace {

/// The forks between the first process and this one. Reading it is far cheaper than `getpid`.
unsigned generation = 0;

}  // namespace

ForkGuard::ForkGuard(const char* backend) : backend_(backend), generation_(generation) {
  static const int failed = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  if (failed != 0) fail<DeviceError>("cannot start {}: pthread_atfork failed", backend);
}

bool ForkGuard::forked() const { return generation != generation_; }

void ForkGuard::check() const {
  if (!forked()) return;
  fail<DeviceError>(
      "{} was started before this process was forked, and cannot be used in it; fork before the "
      "first use of a device, or use the CPU",
      backend_);
}

}  // namespace kiln::detail::runtime
