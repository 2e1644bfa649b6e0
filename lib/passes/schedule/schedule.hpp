#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/target.hpp"
#include "passes/nest/loop_tree.hpp"

namespace kiln::detail::passes {

/// How one axis is cut. From neighbouring elements outwards, a tile is made of SIMD `lanes`, a
/// `run` that one thread takes, a `stripe` of threads, `unroll` repeats, and the remaining
/// `threads`.
struct Tiling {
  int lanes = 1;
  int run = 1;
  int threads = 1;
  int unroll = 1;
  int stripe = 0;  ///< 0 is all the threads

  [[nodiscard]] int stripe_threads() const { return stripe == 0 ? threads : stripe; }
  /// The unrolled copies of the body.
  [[nodiscard]] int copies() const { return run * unroll; }
  [[nodiscard]] std::int64_t tile() const { return std::int64_t{lanes} * copies() * threads; }
  [[nodiscard]] bool is_serial() const { return lanes == 1 && threads == 1; }
};

enum class Preset : std::uint8_t {
  flat,    ///< element-wise
  tiled,   ///< element-wise, in two dimensions, for operands that lie across the result
  row,     ///< threads or lanes share the sweeps of a row
  serial,  ///< each thread or lane has rows of its own
  column,  ///< neighbouring threads or lanes take neighbouring rows, and the sweep is shared out
  contraction,  ///< each thread has a tile of sums of products, whose rows and columns share loads
};

/// The parameters of the one loop nest that every kernel is. Its rows are three variables: batch,
/// major and minor. Groups of threads cover those and the splits of the sweep.
struct Schedule {
  Preset preset = Preset::flat;
  Tiling major, minor;
  /// Elements of each that one group loops over, in whole tiles. 0 is one tile and no loop.
  std::int64_t major_span = 0, minor_span = 0;
  bool major_first = false;  ///< groups that follow each other are neighbours along major

  Tiling sweep;          ///< for the sweeps at `sweep_depth`
  int sweep_depth = 1;   ///< 1 is directly inside the row
  int serial_run = 1;    ///< the run of the other sweeps
  int unroll_limit = 1;  ///< a serial sweep that is no longer than this has no loop

  /// If not 0, a group takes about this much of the sweep, and leaves partial states to another
  /// kernel.
  std::int64_t chunk = 0;
  /// If not 0, it takes its chunk this much at a time, crossing all its rows for each.
  std::int64_t pass = 0;
  bool look_back = false;  ///< a split scan gets its prefix from earlier groups of the same launch

  bool one_by_one = false;  ///< one thread makes all the stores, in row-major order
  bool keep = false;        ///< a row's sweeps hand values on in thread-local arrays
  bool prefetch =
      false;  ///< a row's second sweep, which finds its data in cache, fetches the next row
  bool stream_loads = false, stream_stores = false;  ///< large buffers bypass the caches

  [[nodiscard]] int group_size() const { return major.threads * minor.threads * sweep.threads; }
};

/// A nest whose rows are (batch, major, minor), and how to run it.
struct ScheduledNest {
  Nest nest;
  Schedule schedule;
};

ScheduledNest schedule_nest(Nest nest, const ir::Target& target, bool may_split = true);

std::string_view name_of(Preset preset);
std::string to_string(const Schedule& schedule);

}  // namespace kiln::detail::passes
