#include <dlpack/dlpack.h>
#include <omp.h>

#include <cstring>
#include <memory>

#include "programs/programs.hpp"

namespace bench {
namespace {

/// The C library's copy, on all cores.
void copy_on_host(Trial& trial) {
  const HostArray<float> from(trial.n(), [](Index i) { return i; });
  const HostArray<float> to(trial.n(), [](Index) { return 0; });
  trial.run_baseline(8 * trial.n(), [&] {
#pragma omp parallel
    {
      // One piece for each thread: the C library bypasses the cache only for large ones.
      const Index thread = omp_get_thread_num(), threads = omp_get_num_threads();
      const Index begin = trial.n() * thread / threads, end = trial.n() * (thread + 1) / threads;
      std::memcpy(to.span().data() + begin, from.span().data() + begin,
                  (end - begin) * sizeof(float));
    }
  });
}

/// The driver's copy, into the memory of a tensor that is never read again.
void copy_on_device(Trial& trial, const kl::Device& device) {
  const auto from = trial.input(trial.n());
  void* const queue = kl::native_handles(device).queue;
  const auto release = [](DLManagedTensor* tensor) { tensor->deleter(tensor); };
  const std::unique_ptr<DLManagedTensor, decltype(release)> to(
      kl::to_dlpack(-from.tensor(), queue));
  trial.run_baseline(8 * trial.n(),
                     [&] { from.tensor().copy_to(to->dl_tensor.data, device, queue); });
}

}  // namespace

void run_copy(Trial& trial) {
  const kl::Device device = kl::current_device();
  device.backend() == "cpu" ? copy_on_host(trial) : copy_on_device(trial, device);
}

}  // namespace bench
