#pragma once

namespace kiln::detail::collective {

/// Starts MPI, unless the application has. Gives whether it did.
bool start_mpi();

/// Runs `action` if this process, and not a forked child, exits with status 0. After any other
/// status nothing waits for the other ranks, so that `mpirun` sees it and ends them.
void at_successful_exit(void (*action)());

/// Gives this rank its share of the host's cores, and a GPU.
void share_host();

}  // namespace kiln::detail::collective
