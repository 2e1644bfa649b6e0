#pragma once

#include <map>
#include <memory>
#include <vector>

#include "dist/communicator.hpp"
#include "dist/nccl.hpp"
#include "kiln/dist.hpp"

namespace kiln::detail::collective {

struct GroupState {
  explicit GroupState(MPI_Comm parent) : ranks(parent) {}

  Communicator ranks;
  std::map<std::vector<GpuId>, std::unique_ptr<Transport>> nccl;  ///< by each rank's GPU
};

}  // namespace kiln::detail::collective
