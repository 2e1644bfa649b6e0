#pragma once

#include <string>
#include <variant>
#include <vector>

#include <memory>
#include "passes/loops/loops.hpp"
#include "passes/stages/tiling.hpp"

// The transforms of the loop IR. Each is a few numbers and a function from a tree to a tree that
// computes the same values, apart from the order in which a reduction meets its elements. None
// decides anything: one that does not apply is an `InternalError`. Most have the names and the
// meanings that they have in Halide and TVM.

namespace kiln::detail::passes {

/// An axis where it is inside `depth` reductions, its own included. Rows have a depth of 0. Several
/// reductions may walk one axis, and a transform changes the loops of them all.
struct Axis {
  ir::Var var = no_var;
  int depth = 0;
  bool operator==(const Axis&) const = default;
};

/// The outermost loop of an axis that has this step.
struct LoopName {
  Axis axis;
  std::int64_t step = 1;
};

namespace transform {

// These three rewrite the nest's index expressions and build its loops anew, so they come first.

/// Computes every stage of a pipeline at the level of a tile, with its halo: overlapped tiling. If
/// the pipeline has a loop, the turns are inside the tile too. The rows of the result are the
/// tiles' counters, that of the turns, and then those of `tiling.rows` in order.
struct ComputeAt {
  std::shared_ptr<const Pipeline> pipeline;
  Tiling tiling;
};

/// Makes one row axis of each list of the old ones, in this order. An empty list has one element.
struct Fuse {
  std::vector<std::vector<ir::Var>> axes;
};

/// Views a reduction axis as a row-major tensor of `shape`, and walks its transpose.
struct Permute {
  ir::Var axis = 0;
  std::vector<std::int64_t> shape;
  std::vector<std::size_t> permutation;
};

/// Puts a new serial loop around a serial one, which is left with `factor` trips.
struct Split {
  LoopName loop;
  std::int64_t factor = 1;
};

/// Moves these loops, in this order, outside the other loops of the rows.
struct Reorder {
  std::vector<LoopName> loops;
};

/// Changes how a serial loop's trips run. A lockstep loop of one trip is dropped.
struct Bind {
  LoopName loop;
  LoopKind kind = LoopKind::grid;
  int dimension = 0;
};

/// Lets the groups of a grid loop start from its end, where they have the most to do.
struct Reverse {
  LoopName loop;
};

struct HandleTail {
  LoopName loop;
  Tail tail = Tail::mask;
};

/// Gives reductions several accumulators, so that their steps do not wait for each other.
struct Interleave {
  Axis axis;
  int copies = 1;
};

/// Sums floats a block at a time, so that rounding error grows with neither the length of a block
/// nor their number alone. It leaves short loops as they are.
struct BlockSums {
  static constexpr std::int64_t steps = 1024;  ///< of each accumulator in a block
  Axis axis;
};

/// Deals the one reduction of a row out to groups, as TVM's `rfactor` does. A reduction leaves a
/// partial result for each chunk to `finishing_nest`. A scan needs the chunks before its own, so a
/// kernel for their totals comes first, and one more for each scan that feeds another.
struct SplitReduction {
  ir::Var axis = 0;
  std::int64_t chunks = 1;
};

/// After `SplitReduction`, moves the walk along the chunk outside the serial loops of the rows. A
/// group then crosses all its rows for each tile of the axis.
struct HoistReduction {
  ir::Var axis = 0;
};

/// Computes inner sums once for all of a row axis that they do not change with. One group must have
/// the whole of that axis.
struct LiftReduction {
  Axis axis;
  ir::Var row = 0;
};

/// Gives each tile of a row's one reduction to a group. Scans get their prefixes in the same launch
/// by decoupled look-back (Merrill and Garland, 2016); reductions are as for `SplitReduction`.
struct ChainScan {
  ir::Var axis = 0;
};

/// Gives each tile of the axis to a group, for all of a row's reductions. The groups of a row wait
/// for each other's totals with their tiles still in registers, so all must run at once.
struct AllReduce {
  ir::Var axis = 0;
};

/// Replaces a row's one reduction, a sum of products, with a `TileProduct`, as TVM's `tensorize`
/// does. It comes last, since it fits the tiles of the two axes.
struct Tensorize {
  ProductForm form;
  ir::Var major = 0, minor = 0;
  int depth = 1;
  int slots =
      0;  ///< blocks in shared memory at once. With none, a core reads factors where they are
};

/// Stores a term in a private array where a row first computes it, for its later reductions.
struct Cache {
  TermId term = no_term;
};

/// While a row's second reduction works from cache, fetches what a later row's first will read.
struct PrefetchRow {
  int rows_ahead = 1;
};

/// Memory would idle while a tile of a scan looks back, so it first fetches a later group's tile.
struct PrefetchScan {
  std::int64_t elements_ahead = 1;
};

/// A core that reduces or scans a large matrix is too busy to run far ahead of its loads, and its
/// prefetcher stops at every page. So each access to one fetches what lies further on.
struct PrefetchSweeps {
  std::int64_t bytes_ahead = 4096;
  std::int64_t least_bytes = 0;  ///< of the matrix
};

/// The same for an element-wise nest that reads its operands in the order in which they lie. Of the
/// loads from one operand, only that which is furthest on misses the cache.
struct PrefetchLeads {
  std::int64_t bytes_ahead = 4096;
  std::int64_t least_bytes = 0;  ///< of an operand
};

/// A tile's rows are too short for a CPU to notice them in time, so each access to memory fetches
/// what it will touch a few rows further down.
struct PrefetchTile {
  int rows_ahead = 1;
};

/// Memory would idle while a band of a pipeline makes its turns, so each turn fetches a piece of
/// what the next band will load and store.
struct PrefetchBand {
  std::int64_t rows = 1;  ///< of a band
  int line_bytes = 64;
};

/// Lets a buffer's accesses bypass the caches.
struct Stream {
  BufferId buffer = 0;
};

/// Moves a serial loop's tiles, in each row, to where their stores are aligned and so can be
/// streamed. No position may bend along its axis.
struct AlignStores {
  LoopName loop;
};

/// Lets each group of an element-wise nest leave its results on chip, and then copy them to memory
/// along `minor`, on which they are contiguous. No position may bend along that, and since groups
/// overlap, no operand may be overwritten.
struct StageStore {
  ir::Var major = 0, minor = 0;
  int lanes = 1;
  int line_bytes = 64;
};

/// Passes a store through a buffer on chip, from which it is streamed in whole lines. Other
/// transforms expect a block to begin with its loop, so this comes last.
struct CombineWrites {
  std::size_t store = 0;
  /// The buffer must hold what a loop stores out of the order of its addresses: up to so much.
  std::int64_t most_trip_bytes = 32 << 10;
  int line_bytes = 64;
};

/// Gives each group a copy on chip of a scatter's small target, as GPU histograms have.
struct Privatize {
  BufferId buffer = 0;
};

void apply(const ComputeAt& compute, LoopNest& loops);
void apply(const Fuse& fuse, LoopNest& loops);
void apply(const Permute& permute, LoopNest& loops);
void apply(const Split& split, LoopNest& loops);
void apply(const Reorder& reorder, LoopNest& loops);
void apply(const Bind& bind, LoopNest& loops);
void apply(const Reverse& reverse, LoopNest& loops);
void apply(const HandleTail& handle, LoopNest& loops);
void apply(const Interleave& interleave, LoopNest& loops);
void apply(const BlockSums& block, LoopNest& loops);
void apply(const SplitReduction& split, LoopNest& loops);
void apply(const HoistReduction& hoist, LoopNest& loops);
void apply(const LiftReduction& lift, LoopNest& loops);
void apply(const ChainScan& chain, LoopNest& loops);
void apply(const AllReduce& share, LoopNest& loops);
void apply(const Tensorize& tensorize, LoopNest& loops);
void apply(const Cache& cache, LoopNest& loops);
void apply(const PrefetchRow& prefetch, LoopNest& loops);
void apply(const PrefetchScan& prefetch, LoopNest& loops);
void apply(const PrefetchSweeps& prefetch, LoopNest& loops);
void apply(const PrefetchLeads& prefetch, LoopNest& loops);
void apply(const PrefetchTile& prefetch, LoopNest& loops);
void apply(const PrefetchBand& prefetch, LoopNest& loops);
void apply(const Stream& stream, LoopNest& loops);
void apply(const AlignStores& align, LoopNest& loops);
void apply(const StageStore& stage, LoopNest& loops);
void apply(const CombineWrites& combine, LoopNest& loops);
void apply(const Privatize& privatize, LoopNest& loops);

}  // namespace transform

using Transform = std::variant<
    transform::ComputeAt, transform::Fuse, transform::Permute, transform::Split, transform::Reorder,
    transform::Bind, transform::Reverse, transform::HandleTail, transform::Interleave,
    transform::BlockSums, transform::SplitReduction, transform::HoistReduction,
    transform::LiftReduction, transform::ChainScan, transform::AllReduce, transform::Tensorize,
    transform::Cache, transform::PrefetchRow, transform::PrefetchScan, transform::PrefetchSweeps,
    transform::PrefetchLeads, transform::PrefetchTile, transform::PrefetchBand, transform::Stream,
    transform::AlignStores, transform::StageStore, transform::CombineWrites, transform::Privatize>;

/// A transform in words. `nest` is that of the finished schedule, which names the axes.
std::string describe(const Transform& transform, const Nest& nest);

/// The nest that merges partial results and makes the stores that the kernels leave, if any.
std::optional<Nest> finishing_nest(const LoopNest& loops);

}  // namespace kiln::detail::passes
