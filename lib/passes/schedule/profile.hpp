#pragma once

#include <cstdint>
#include <vector>

#include "passes/nest/loop_tree.hpp"

namespace kiln::detail::passes {

/// What a schedule is chosen from: a nest's loops, and how it walks through memory.
struct Profile {
  struct Access {
    BufferId buffer = 0;
    ir::Index index{};
    bool is_store = false;
    int element_bytes = 0;
    double bytes = 0;        ///< the distinct bytes that it touches
    ir::Var sweep = no_var;  ///< the loop that it is directly in
    int depth = 0;           ///< of that loop
    int pass = 0;            ///< which of the row's sweeps that loop is in, from 1
  };
  /// The longest sweep at one depth.
  struct Sweep {
    ir::Var var = no_var;
    std::int64_t extent = 0;
    int size = 0;  ///< instructions for one step of all the sweeps at that depth, roughly
  };

  explicit Profile(const Nest& nest);

  /// The bytes of the accesses that step to a neighbouring element along `var`, and of those that
  /// jump.
  [[nodiscard]] double contiguous_bytes(ir::Var var) const;
  [[nodiscard]] double strided_bytes(ir::Var var) const;
  /// Whether most bytes that are contiguous along `var` come in aligned runs of that many elements.
  [[nodiscard]] bool is_aligned(ir::Var var, int run) const;
  /// Whether a sweep at that depth loads something that is the same for every `var`.
  [[nodiscard]] bool shares_loads(ir::Var var, int depth) const;
  [[nodiscard]] const Sweep& sweep(int depth) const { return depth == 1 ? outer : inner; }

  const Nest* nest;
  std::vector<Access> accesses;
  Sweep outer, inner;  ///< `inner` stands for every depth past the first
  std::int64_t rows = 1;
  int row_size = 0;  ///< instructions outside the sweeps
  int passes = 0;    ///< sweeps of the row
  int scans = 0;
  int streams = 0;  ///< large buffers that it reads
  double read_bytes = 0, written_bytes = 0;
  double operations = 0;
  int widest_access = 1;  ///< element bytes, among the large accesses
  int widest_value = 1;   ///< and among the values computed
  bool has_scan = false, has_random = false, has_loop = false, has_region = false;
  bool has_gather = false;
  bool is_stencil = false;  ///< it reads one buffer at several positions
  bool in_order = false;    ///< a sweep must be serial
  bool can_split = false;   ///< the row is one sweep, which groups could share
};

}  // namespace kiln::detail::passes
