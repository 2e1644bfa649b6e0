#include "dist/process.hpp"

#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "dist/communicator.hpp"
#include "ir/support.hpp"
#include "kiln/device.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/floating_point.hpp"

namespace kiln::detail::collective {
namespace {

struct ExitAction {
  void (*run)();
  pid_t process;
};

void run_exit_action(int status, void* argument) {
  const std::unique_ptr<ExitAction> action(static_cast<ExitAction*>(argument));
  if (status != 0 || action->process != getpid()) return;
  try {
    action->run();
  } catch (const std::exception& error) {
    runtime::write_log(error.what());
    std::fflush(nullptr);
    std::_Exit(EXIT_FAILURE);
  }
}

/// Each core is divided among the ranks that may run on it, however the launcher has bound them.
void share_cores(const Communicator& host) {
  cpu_set_t mine{};
  sched_getaffinity(0, sizeof(mine), &mine);  // an empty set, if it fails, leaves one thread
  const std::vector<cpu_set_t> all = host.gather(mine);
  if (host.size() == 1 || !runtime::variable("OMP_NUM_THREADS").empty()) return;
  double cores = 1e-6;  // against rounding
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    const auto may_run = [&](const cpu_set_t& set) { return CPU_ISSET(core, &set); };
    if (may_run(mine)) cores += 1 / static_cast<double>(std::ranges::count_if(all, may_run));
  }
  omp_set_num_threads(std::clamp(static_cast<int>(cores), 1, omp_get_max_threads()));
}

void share_gpus(const Communicator& host) {
  const bool is_named = runtime::variable("KILN_DEVICE").find(':') != std::string_view::npos;
  if (host.rank() == 0 || is_named) return;
  // Another thread sees the default device, whatever scope this one is in.
  const Device usual = std::async(std::launch::async, current_device).get();
  if (!usual.is_gpu()) return;
  std::vector<Device> gpus = devices();
  std::erase_if(gpus,
                [&](const Device& d) { return !d.is_gpu() || d.backend() != usual.backend(); });
  if (usual == gpus.front()) set_default_device(gpus[host.rank() % gpus.size()]);
}

}  // namespace

bool start_mpi() {
  int started = 0;
  KILN_MPI(MPI_Initialized, &started);
  if (started != 0) return false;
  const runtime::DefaultFloats floats;
  // Without mpirun, Open MPI would start a daemon, which a group of one has no use for.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  int provided = 0;
  KILN_MPI(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  return true;
}

void at_successful_exit(void (*action)()) {
  if (on_exit(run_exit_action, new ExitAction{action, getpid()}) != 0) {
    fail<OutOfMemory>("there is no room for an exit handler");
  }
}

void share_host() {
  const runtime::DefaultFloats floats;
  const Communicator host(MPI_COMM_WORLD, Communicator::Ranks::on_this_host);
  share_cores(host);
  share_gpus(host);
}

}  // namespace kiln::detail::collective
