#include "dist/group.hpp"

#include "dist/agreement.hpp"
#include "dist/process.hpp"
#include "dist/rows.hpp"
#include "ir/support.hpp"

namespace kiln::dist {
namespace {

using namespace detail::collective;
using detail::fail;

GroupRef duplicate(MPI_Comm communicator) {
  if (!mpi_is_running()) {
    fail<ValueError>("a group needs MPI to have been started, and not yet finalized");
  }
  if (communicator == nullptr || communicator == MPI_COMM_NULL) {
    fail<ValueError>("Group: the communicator is null");
  }
  int joins_two_groups = 0;
  KILN_MPI(MPI_Comm_test_inter, communicator, &joins_two_groups);
  if (joins_two_groups != 0) fail<ValueError>("Group: an intercommunicator is not one group");
  return std::make_shared<GroupState>(communicator);
}

const GroupRef& world_state();

void end_mpi() {
  if (!mpi_is_running()) return;
  agree_to_exit(world_state()->ranks);
  detail::collective::check_mpi(MPI_Finalize(), "MPI_Finalize");
}

const GroupRef& world_state() {
  static const GroupRef& state = []() -> const GroupRef& {
    const bool is_ours = start_mpi();
    const GroupRef& created = *new GroupRef(duplicate(MPI_COMM_WORLD));  // outlives exit handlers
    if (is_ours) at_successful_exit(end_mpi);
    return created;
  }();
  return state;
}

}  // namespace

Group::Group(MPI_Comm communicator) : state_(duplicate(communicator)) {}

int Group::rank() const { return state_->ranks.rank(); }

int Group::size() const { return state_->ranks.size(); }

Part Group::part(detail::Integer count) const {
  if (count < 0) fail<ValueError>("part: the count {} is negative", std::int64_t{count});
  return even_part(count, rank(), size());
}

void Group::barrier() const { agree(state_->ranks, Intent("barrier")); }

Group world() {
  const GroupRef& state = world_state();
  [[maybe_unused]] static const bool shared = (share_host(), true);
  return Group(state);
}

}  // namespace kiln::dist
