#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "ir/kernel/kernel.hpp"
#include "passes/nest/nest.hpp"
#include "passes/nest/product_form.hpp"

// The loop IR. A `Nest` says what is computed, as terms that are functions of its axes; a
// `LoopNest` says in what order, and on which threads and lanes. It begins as one serial loop for
// each axis, transforms rewrite it, and lowering turns any tree that verifies into kernel IR.
//
// Terms never mention loops. The position along an axis is the sum of trip * step over the loops of
// that axis around a statement, so splitting a loop changes no index expression. The tree does not
// hold extents either: the outermost loop of an axis covers whatever the axis has, and each inner
// one covers a step of the loop outside it.

namespace kiln::detail::passes {

struct Statement;
using Block = std::vector<Statement>;

/// The last three kinds run their trips in lockstep, statement by statement, so an unrolled loop is
/// also jammed into the loops inside it. The lockstep loops of an axis are its *tile*: they are its
/// innermost loops, each directly inside the one before.
enum class LoopKind : std::uint8_t {
  serial,
  grid,  ///< a trip for each thread group; outside every other kind
  unrolled,
  thread,  ///< a trip for each thread of a group
  lane,    ///< SIMD lanes; where kernels compute on single values, the elements of one wide access
};

/// What the loop just outside a tile does where the tile overhangs the end of the axis.
enum class Tail : std::uint8_t {
  mask,    ///< every tile masks its accesses
  branch,  ///< only a tile that overhangs does
  peel,    ///< serial loops: the rest gets a loop of its own, which is not unrolled
  shift,   ///< the tile moves back over its neighbour, and masks only its stores
  none,    ///< the tile divides the extent, and the kernel serves no other extent
  skip,    ///< as `mask`, but a thread that is past the end branches around the body
  align,   ///< as `peel`, and so does what comes before `For::aligned` is a multiple of the step
};

struct For {
  ir::Var axis = 0;
  std::int64_t step = 1;
  LoopKind kind = LoopKind::serial;
  /// The trips of a lockstep loop. A grid loop that has a count deals its axis out in that many
  /// *chunks*, which are whole numbers of steps and differ by at most one.
  std::int64_t count = 0;
  int dimension = 0;  ///< of the grid or of the group; 0 varies fastest
  Tail tail = Tail::mask;
  ir::Var counter = no_var;  ///< for a grid loop, a variable through which terms see the trip
  bool backwards = false;    ///< the groups of a grid loop start from its end
  /// For `Tail::align`: the address of a store, which grows by one along the axis.
  ir::Index aligned = ir::Index::zero;
  /// A serial loop goes on for so many elements into the next group's part of its axis. With
  /// `Tail::align`, it goes on to the first of them that is aligned, and starts where the group
  /// before it stops.
  std::int64_t overlap = 0;
  Block body;

  [[nodiscard]] bool is_peeled() const { return tail == Tail::peel || tail == Tail::align; }
  [[nodiscard]] bool is_lockstep() const { return kind >= LoopKind::unrolled; }
  [[nodiscard]] bool deals_chunks() const { return kind == LoopKind::grid && count > 0; }
};

/// Computes terms, in order. They may be used until the end of the block.
struct Let {
  std::vector<TermId> terms;
};

/// Gives a term the value of a load from where it was stored, in place of computing it again.
struct Reload {
  TermId term = no_term, load = no_term;
};

/// Makes some of the nest's stores.
struct Write {
  std::vector<std::size_t> stores;
};

/// Puts a scratch buffer on chip until the end of the block. One that is private to a thread must
/// be a whole number of tiles, since its accesses are not masked.
struct Allocate {
  BufferId buffer = 0;
  kernel::Space space = kernel::Space::local;
  bool has_margins = false;  ///< as for `kernel::Array`
};

/// Gives one of the graph's run-time scalars the value of a term, as a loop in the kernel does for
/// each turn.
struct Define {
  std::uint32_t scalar = 0;
  TermId value = no_term;
};

/// Lets a group's threads read what the others have written.
struct Barrier {};

/// Asks the cache for what an access will touch `distance` elements further on. It is left out
/// after a store that has bypassed the cache.
struct Prefetch {
  BufferId buffer = 0;
  ir::Index index;  ///< with no data in it
  std::int64_t distance = 0;
  int lines = 1;  ///< of the cache, from there on
};

/// Until the end of the block, a store goes to `array`, from which whole cache lines are streamed
/// to memory. The block must fill one range of addresses: `span` steps along `axis`, or as many as
/// are left of it.
struct WriteBuffer {
  std::size_t store = 0;
  BufferId array = 0;
  ir::Var axis = 0;
  std::int64_t span = 1;
  /// The lines at a range's ends must be read. It fetches those of the range so much further on.
  std::int64_t ahead = 0;
};

/// Streams the lines of a write buffer that lie before an address, all of which must have been
/// stored. Each axis in it stands for the first position that the loops around it leave.
struct Drain {
  std::size_t store = 0;
  ir::Index ready = ir::Index::zero;
  /// If not 0, just so many lines go, or none if fewer are ready. That takes no loop, and the back
  /// end simplifies the addresses only of a loop that holds no other.
  int lines = 0;
};

/// Begins a trip of a loop that fills a write buffer in order, with up to `length` elements each.
/// If the array has no room for those, what has not been drained moves to its front.
struct Rewind {
  std::size_t store = 0;
  std::int64_t length = 1;
};

/// The running state of a reduction or a scan, in registers. If the axis is dealt out in chunks,
/// states pass between them through scratch buffers, one for each part of the state.
struct Accumulator {
  TermId term = no_term;
  /// Receive the chunk's total, for a later kernel, in place of a result.
  std::vector<BufferId> partial;
  /// Hold the totals that an earlier kernel left. A scan starts from those before its own chunk.
  std::vector<BufferId> earlier;
  /// Keep the state between the trips of a serial loop of the axis that is outside the `Reduction`.
  std::vector<BufferId> carried;
  /// The tile status through which running groups exchange their totals.
  std::optional<BufferId> status;
};

/// The loops of a reduction axis, and the accumulators that live across them. At its end the states
/// of all lanes and threads are merged, and each of those has the result.
struct Reduction {
  ir::Var axis = 0;
  std::vector<Accumulator> accumulators;
  /// Copies of each reduction's accumulator, which unrolled trips take in turn.
  int interleave = 1;
  /// For the accumulators' buffers: the row's number, and the place of its state for this chunk.
  ir::Index row = ir::Index::zero, address = ir::Index::zero;
  /// A row axis that its sums do not change with, and whose loops it therefore runs as if outside.
  ir::Var outside = no_var;
  Block body;
};

/// Feeds the element in hand to reductions of the enclosing `Reduction`.
struct Accumulate {
  std::vector<TermId> terms;
};

/// Computes scans of the enclosing `Reduction` over its tile. They do not depend on each other, so
/// they share their exchanges between threads.
struct Prefix {
  std::vector<TermId> terms;
};

/// Adds reductions' accumulators to a second level of totals, and starts them again.
struct Flush {
  std::vector<TermId> terms;
};

/// Takes the place of a `Reduction` whose terms are sums of products. It computes them, and all the
/// terms under them, for the group's whole part of two row axes, a block of `axis` at a time.
struct TileProduct {
  /// How a block of one factor lies on chip.
  struct Panel {
    BufferId buffer = 0;
    ir::Var across = no_var,
            along = no_var;    ///< the axis that it keeps, and the one that is summed
    int width = 1, depth = 1;  ///< its extents along those
    bool is_along_sum = true;  ///< whether neighbours in memory are so along that
    int pitch = 1;
    int slots = 1;  ///< for the blocks that are on their way
    /// Each line has its strips of 16 bytes in an order of its own, in place of padding.
    bool is_swizzled = false;

    [[nodiscard]] int lines() const { return is_along_sum ? width : depth; }
    [[nodiscard]] int line_length() const { return is_along_sum ? depth : width; }
    [[nodiscard]] int size() const { return lines() * pitch; }
  };

  ProductForm form;  ///< the left factors change with `major`, and the right ones with `minor`
  ir::Var major = 0, minor = 0;
  int depth = 1;  ///< the steps of a block
  int slots = 1;
  std::map<TermId, Panel> panels;  ///< of the factors that are kept on chip
  /// A core's sums, which are too many for its registers, and two more lines for a softmax's own.
  std::optional<BufferId> totals;
};

struct Statement
    : std::variant<For, Reduction, TileProduct, Let, Reload, Write, Accumulate, Prefix, Flush,
                   Allocate, Define, Barrier, Prefetch, WriteBuffer, Drain, Rewind> {
  using variant::variant;

  template <class T>
  [[nodiscard]] T* as() {
    return std::get_if<T>(this);
  }
  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(this);
  }
  /// Null unless it is a `For` or a `Reduction`.
  [[nodiscard]] Block* body() {
    if (auto* loop = as<For>()) return &loop->body;
    return as<Reduction>() != nullptr ? &as<Reduction>()->body : nullptr;
  }
  [[nodiscard]] const Block* body() const { return const_cast<Statement*>(this)->body(); }

  template <class Visitor>
  decltype(auto) visit(Visitor&& visitor) const {
    return std::visit(std::forward<Visitor>(visitor), static_cast<const variant&>(*this));
  }
};

struct LoopNest {
  /// Candidate schedules share it until one of them changes it.
  std::shared_ptr<const Nest> nest;
  /// A launch for each, in order. Stores that none of them makes are left to `finishing_nest`.
  std::vector<Block> kernels;
  /// A counter from which groups take their numbers, so that they may wait for each other.
  std::optional<BufferId> tickets;
  std::vector<BufferId> streamed;  ///< buffers whose accesses bypass the caches
  /// Small offsets are compiled in, so that unrolled rows share the loads of a stencil.
  bool exact_offsets = false;
  /// Targets of scatters. Each group combines its values in a copy of its own, and merges that.
  std::vector<BufferId> privatized;

  /// A copy of the nest that is this one's own.
  Nest& edit() {
    const auto copy = std::make_shared<Nest>(*nest);
    nest = copy;
    return *copy;
  }
  [[nodiscard]] std::int64_t extent(ir::Var axis) const { return nest->indices.extent(axis); }
};

/// Calls `function` on every `T` in a block, outer ones first.
template <class T, class B, class F>
void for_each(B& block, const F& function) {
  for (auto& statement : block) {
    if (auto* found = statement.template as<T>()) function(*found);
    if (auto* body = statement.body()) for_each<T>(*body, function);
  }
}

/// The innermost block of a sequence of loops, each of which begins the body of the one before.
template <class B>
B& inside_loops(B& block) {
  auto* loop = block.empty() ? nullptr : block.front().template as<For>();
  return loop != nullptr ? inside_loops(loop->body) : block;
}

/// The outermost loop of the axis in a block, if it has one.
const For* first_loop_of(const Block& block, ir::Var axis);

/// The trips of a loop that covers `range` elements.
std::int64_t trips_of(const For& loop, std::int64_t range);

/// The elements that one of those trips covers, unless it meets the end of the axis.
std::int64_t span_of(const For& loop, std::int64_t range);

/// The threads along each dimension of a kernel's groups.
std::vector<int> group_shape(const Block& kernel);

}  // namespace kiln::detail::passes
