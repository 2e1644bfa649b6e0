// Jobs that start or end in a special way, which the one argument names.

#include <mpi.h>
#include <omp.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <kiln/create.hpp>
#include <kiln/dist.hpp>
#include <kiln/error.hpp>
#include <string_view>

namespace kl = kiln;

namespace {

template <class Function>
bool throws(std::string_view text, Function function) {
  try {
    function();
  } catch (const kl::ValueError& error) {
    std::cout << error.what() << '\n';
    return std::string_view(error.what()).find(text) != std::string_view::npos;
  }
  return false;
}

bool cores_are_shared_out(int ranks) {
  return std::getenv("OMP_NUM_THREADS") != nullptr ||
         omp_get_max_threads() == std::max(omp_get_num_procs() / ranks, 1);
}

/// The application starts and ends MPI, and splits its three ranks into {0, 2} and {1}.
bool runs_in_its_own_mpi() {
  const auto too_early = [] { return kl::dist::Group{MPI_COMM_WORLD}; };
  if (!throws("MPI to have been started", too_early)) return false;
  MPI_Init(nullptr, nullptr);
  const kl::dist::Group world = kl::dist::world();
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world.rank() % 2, 0, &half);
  const kl::dist::Group group{half};
  MPI_Comm_free(&half);
  const int sum = group.all_reduce(kl::tensor<int>({1 + world.rank()})).item();
  const bool refuses_null = throws("is null", [] { return kl::dist::Group{MPI_COMM_NULL}; });
  MPI_Finalize();
  return sum == (world.rank() == 1 ? 2 : 4) && group.rank() == world.rank() / 2 && refuses_null &&
         cores_are_shared_out(world.size()) &&
         throws("after MPI_Finalize", [&] { world.barrier(); });
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view job = argc > 1 ? argv[1] : "";
  if (job == "own-mpi") return runs_in_its_own_mpi() ? 0 : 1;

  const kl::dist::Group world = kl::dist::world();
  if (world.rank() == 1) {
    if (job == "is-killed") std::raise(SIGKILL);
    return job == "fails" ? 3 : 0;
  }
  const auto reduce = [&] { return world.all_reduce(kl::tensor<int>({1})); };
  const auto expected = "rank 0 called all_reduce(sum), but rank 1 called exit";
  return throws(expected, reduce) && throws(expected, reduce) ? 0 : 1;
}
