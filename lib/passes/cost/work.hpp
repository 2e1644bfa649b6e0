#pragma once

#include <map>

#include "ir/target.hpp"
#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

/// What one kernel does, counted from its tree.
struct Work {
  double groups = 1;
  int threads = 1;  ///< in a group

  // For each thread:
  double instructions = 0;
  double lines = 0;            ///< as in `AccessCost`
  double stalls_ns = 0;        ///< in loads, barriers and chains of dependent steps
  double code = 0;             ///< instructions that are compiled
  double registers = 0;        ///< 32-bit values that are live at once
  double scratch_bytes = 0;    ///< of shared memory
  double allocated_bytes = 0;  ///< that its group keeps on chip

  // For the whole launch:
  double operations = 0;  ///< that the nest asks for, with none for idle lanes or for exchanges
  /// The bytes that move, by buffer and by which of a row's reductions moves them.
  std::map<std::pair<BufferId, int>, double> traffic;
  double row_bytes = 0;  ///< that a group reads in one reduction, and may again in the next
  double gathers = 0, table_bytes = 0;
  bool all_reduces = false;
};

Work count_work(const LoopNest& loops, const Block& kernel, const ir::Target& target);

}  // namespace kiln::detail::passes
