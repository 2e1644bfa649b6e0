// ThreadSanitizer cannot see how OpenMP's threads meet, so this file is built without it. The
// threads run nothing else but generated code, which it does not watch either. Nor may clang's
// UndefinedBehaviorSanitizer look for a signature in front of that code, where nothing is mapped.

#include "runtime/cpu/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>

namespace kiln::detail::runtime::cpu {
namespace {

/// A fork and join takes about 2 us, and far more once the threads have gone to sleep.
constexpr double min_parallel_ns = 12'000;
/// Long kernels are dealt out in pieces, so that one slow core does not hold up the rest.
constexpr double min_piece_ns = 100'000;
constexpr double max_pieces_per_thread = 16;

// libgomp's threads do not exist in a forked child, which would wait for them for ever. Dismissing
// them just before a fork lets both processes start new ones. This is set up when the library
// loads, because the threads may be those of the program's own parallel regions.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

}  // namespace

void run_groups(Entry entry, const std::uint64_t* arguments, std::int64_t groups, double work_ns) {
  const int threads = groups > 1 && work_ns >= min_parallel_ns ? omp_get_max_threads() : 1;
  if (threads == 1) {
    entry(arguments, 0, static_cast<std::int32_t>(groups));
    return;
  }

  const auto each = static_cast<std::int64_t>(
      std::clamp(work_ns / threads / min_piece_ns, 1.0, max_pieces_per_thread));
  const std::int64_t pieces = std::min(groups, each * threads);
  const auto run_piece = [=](std::int64_t piece) {
    entry(arguments, static_cast<std::int32_t>(groups * piece / pieces),
          static_cast<std::int32_t>(groups * (piece + 1) / pieces));
  };

  // The team is always whole: libgomp ends the threads that a smaller one leaves out.
  if (each == 1) {
    // A thread gets the same groups each time, whose data may still be in its cache.
#pragma omp parallel for schedule(static)
    for (std::int64_t piece = 0; piece < pieces; ++piece) run_piece(piece);
    return;
  }
#pragma omp parallel for schedule(dynamic)
  for (std::int64_t piece = 0; piece < pieces; ++piece) run_piece(piece);
}

}  // namespace kiln::detail::runtime::cpu
