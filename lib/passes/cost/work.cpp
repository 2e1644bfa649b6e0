// One walk down the tree counts what lowering will write and how often it will run. It mirrors what
// the kernel builder does: copies that agree are one instruction, what a loop does not change is
// hoisted, and a row that is one tile is not computed again for a second reduction.

#include "passes/cost/work.hpp"

#include <algorithm>
#include <cmath>

#include <set>
#include "ir/support.hpp"
#include "passes/cost/access.hpp"
#include "passes/cost/tile_product.hpp"
#include "passes/loops/interior.hpp"
#include "passes/loops/tile_status.hpp"
#include "passes/nest/states.hpp"
#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {
namespace {

using Kind = Term::Kind;

constexpr double shuffle_instructions = 3;  // with the select that goes with one
constexpr double compensation_steps = 5;    // of a carry, for each tile
constexpr int exchange_radix = 8;

class Counter {
 public:
  Counter(const LoopNest& loops, const Block& kernel, const ir::Target& target)
      : nest_(*loops.nest),
        target_(target),
        rates_(target.rates),
        stack_(loops, target),
        group_(group_shape(kernel)),
        interiors_(find_interiors(nest_, kernel, target)),
        in_registers_(nest_.size()),
        shares_rows_(loops.exact_offsets) {
    for (const int threads : group_) work_.threads *= threads;
    count(kernel);
  }

  Work take() && { return std::move(work_); }

  void operator()(const For& loop) {
    stack_.push(loop);
    const double code = work_.code;
    if (loop.kind == LoopKind::grid) work_.groups *= stack_.levels().back().trips;
    if (loop.kind == LoopKind::serial) work_.instructions += 3 * stack_.visits();
    if (loop.kind == LoopKind::grid) work_.instructions += 8;
    const double instructions = work_.instructions;
    const double lines = work_.lines;
    count(loop.body);
    // Warps that have nothing to do in a stage cost nothing.
    if (loop.kind == LoopKind::thread && loop.tail == Tail::skip && loop.dimension > 0) {
      const auto busy = static_cast<double>(ceil_div(nest_.indices.extent(loop.axis), loop.step));
      const double share = std::min(1.0, busy / static_cast<double>(loop.count));
      work_.instructions = std::lerp(instructions, work_.instructions, share);
      work_.lines = std::lerp(lines, work_.lines, share);
    }
    const bool has_tail = nest_.indices.extent(loop.axis) % loop.step != 0 && !loop.is_lockstep();
    if (has_tail && loop.tail != Tail::mask)
      work_.code += (work_.code - code) * (loop.is_peeled() ? 0.5 : 1);
    stack_.pop();
  }

  void operator()(const Reduction& reduction) {
    if (reductions_.empty()) ++row_reduction_;
    const std::vector<LoopStack::Level> around = stack_.leave(reduction.outside);
    reductions_.push_back(&reduction);
    count(reduction.body);
    reductions_.pop_back();
    for (const Accumulator& accumulator : reduction.accumulators) count(accumulator, reduction);
    stack_.restore(around);
  }

  void operator()(const Let& let) {
    double wait = 0;
    double loaded = 0;
    std::set<std::pair<BufferId, ir::Sum>> addresses;
    for (const TermId id : let.terms) {
      const Term& term = nest_[id];
      const ir::VarSet vars = nest_.vars(id);
      if (in_registers_[id] || (vars == 0 && (nest_.turn == no_var || cost_of(term) == 0)))
        continue;
      in_registers_[id] = !reductions_.empty() && is_one_tile(reductions_.back()->axis);
      double share = interior_ != nullptr ? interior_->share_of(id) : 1;
      if (shares_rows_ && term.kind == Kind::load) share *= new_share(term, addresses);
      work_.operations += share * cost_of(term) * points(vars);
      if (term.kind != Kind::load) {
        issue(share * registers_for(term.dtype) * issue_cost(term), code_size_of(term), vars);
        continue;
      }
      access(term.buffer, term.index, false, share);
      loaded += share * stack_.copies(vars) * words(term.dtype);
      const std::int64_t bytes = nest_.buffers[term.buffer].bytes();
      // What a kernel has written to memory, it reads back from the last cache.
      const bool is_far = bytes > target_.near_cache_bytes ||
                          nest_.buffers[term.buffer].role == Buffer::Role::output;
      const double own = is_far ? rates_.load_ns : rates_.cached_load_ns;
      wait = std::max(wait, is_gather(nest_, id) ? own + rates_.load_ns : own);
      if (is_gather(nest_, id)) {
        work_.gathers += static_cast<double>(nest_.points(vars)) / elements_to_a_line(term);
        work_.table_bytes = std::max(work_.table_bytes, static_cast<double>(bytes));
      }
    }
    // A statement's loads are in flight together.
    work_.stalls_ns += wait * std::max(1.0, stack_.visits());
    work_.registers = std::max(work_.registers, loaded);
  }

  void operator()(const TileProduct& product) {
    count_work(product, nest_, stack_, target_, work_);
  }

  void operator()(const Reload& reload) {
    access(nest_[reload.load].buffer, nest_[reload.load].index, false);
  }

  void operator()(const Write& write) {
    for (const std::size_t position : write.stores) {
      const Store& store = nest_.stores[position];
      access(store.buffer, store.address, true);
      work_.operations += 2 * points(nest_.indices.vars(store.address));
    }
  }

  void operator()(const Accumulate& step) {
    const Reduction& reduction = *reductions_.back();
    double longest = 0;
    for (const TermId id : step.terms) {
      const Term& term = nest_[id];
      const ir::VarSet vars = nest_.vars(id) | ir::bit(term.var);
      issue(registers_for(term.dtype) * cost_of(term), code_size_of(term), vars);
      work_.operations += cost_of(term) * static_cast<double>(nest_.points(vars));
      longest = std::max(longest, std::sqrt(cost_of(term)));
    }
    chain(longest * stack_.copies(ir::bit(reduction.axis)) / reduction.interleave);
  }

  void operator()(const Prefix& scans) {
    const ir::Var axis = reductions_.back()->axis;
    const Sharing sharing = sharing_of(stack_, axis);
    const double copies = stack_.copies(ir::bit(axis));
    const bool is_serial = sharing.lanes * sharing.threads == 1;
    double live = 0;
    for (const TermId id : scans.terms) {
      const Term& term = nest_[id];
      const double merge = merge_cost(term);
      issue(is_serial ? merge + 2 : 2 * merge, code_size_of(term), nest_.vars(id));
      work_.operations += cost_of(term) * static_cast<double>(nest_.points(nest_.vars(id)));
      live += stack_.copies(nest_.vars(id)) * status_words(term);
      // Lanes and warps scan every strip, and shared scratch only what is left of the whole tile.
      const double strips = stack_.copies(nest_.vars(id)) / (is_serial ? 1 : sharing.strip);
      const double rows = stack_.copies(nest_.vars(id)) / copies;
      const double steps = is_serial ? 0 : std::log2(sharing.lanes * sharing.in_warp) + 2;
      exchange(term, steps * strips, sharing.threads / sharing.in_warp, rows);
      if (is_compensated(term)) {
        chain(compensation_steps * (is_in_order(term) ? copies : 1));
      } else {
        chain(is_serial ? copies : 1 + (strips / rows));
      }
    }
    work_.registers = std::max(work_.registers, 2 * live);
    stall_for_exchange(sharing);
    const Accumulator& any = accumulator_of(scans.terms.front());
    if (any.status) {
      const auto tiles = static_cast<std::int64_t>(stack_.trips(LoopKind::grid, axis));
      work_.stalls_ns +=
          StatusTree(tiles, static_cast<int>(sharing.threads)).levels * rates_.load_ns;
    }
  }

  void operator()(const Barrier& /*barrier*/) {
    work_.stalls_ns += rates_.barrier_ns * stack_.visits();
  }
  void operator()(const Allocate& allocate) {
    if (allocate.space != kernel::Space::shared) return;
    on_chip_.insert(allocate.buffer);
    work_.allocated_bytes += static_cast<double>(nest_.buffers[allocate.buffer].bytes());
  }
  void operator()(const auto& /*free*/) {}

 private:
  /// How a tile shares an axis out.
  struct Sharing {
    double lanes = 1, threads = 1;
    double in_warp = 1;  ///< of the threads, those that can shuffle with each other
    double strip = 1;    ///< neighbouring copies
  };

  void count(const Block& block) {
    const auto divided = interiors_.find(&block);
    if (divided != interiors_.end()) interior_ = &divided->second;
    for (const Statement& statement : block) statement.visit(*this);
    if (divided != interiors_.end()) interior_ = nullptr;
  }

  /// A load's address, as if no array on chip were folded into a ring.
  [[nodiscard]] ir::Sum unfolded(const Term& load) const {
    const ir::IndexPool& pool = nest_.indices;
    std::map<ir::AtomId, ir::Sum> rings;
    for (const auto& [id, stride] : pool.sum(load.index).terms) {
      const ir::Atom& atom = pool.atom(id);
      if (nest_.band != no_var && atom.kind == ir::Atom::Kind::mod) rings[id] = pool.sum(atom.a);
    }
    return straightened(pool, pool.sum(load.index), rings);
  }

  /// The share of a load's unrolled copies that read what no other load has.
  [[nodiscard]] double new_share(const Term& load,
                                 std::set<std::pair<BufferId, ir::Sum>>& read) const {
    for (const LoopStack::Level& level : stack_.levels()) {
      const std::int64_t slope = nest_.indices.slope(load.index, level.loop->axis).value_or(0);
      if (level.loop->kind != LoopKind::unrolled || level.loop->count < 2 || slope == 0) continue;
      ir::Sum address = unfolded(load);
      const std::size_t before = read.size();
      for (int copy = 0; copy < level.loop->count;
           ++copy, address.constant += slope * level.loop->step)
        read.emplace(load.buffer, address);
      return static_cast<double>(read.size() - before) / level.trips;
    }
    return 1;
  }

  [[nodiscard]] Sharing sharing_of(const LoopStack& stack, ir::Var axis) const {
    Sharing sharing;
    int nearest = std::ssize(group_);
    for (const LoopStack::Level& level : stack.levels()) {
      const For& loop = *level.loop;
      if (loop.axis != axis || !loop.is_lockstep()) continue;
      if (loop.kind == LoopKind::thread) {
        sharing.threads *= level.trips;
        nearest = std::min(nearest, loop.dimension);
      } else if (&loop == stack.simd_loop()) {
        sharing.lanes = level.trips;
      } else if (loop.step == 1) {
        sharing.strip = level.trips;
      }
    }
    double warp = target_.warp_size;
    for (int dimension = 0; dimension < nearest; ++dimension) warp /= group_[dimension];
    sharing.in_warp = std::clamp(warp, 1.0, sharing.threads);
    return sharing;
  }

  [[nodiscard]] bool is_one_tile(ir::Var axis) const {
    return std::ranges::none_of(stack_.levels(), [&](const LoopStack::Level& level) {
      return level.loop->axis == axis && level.loop->kind == LoopKind::serial;
    });
  }

  [[nodiscard]] const Accumulator& accumulator_of(TermId term) const {
    return *std::ranges::find(reductions_.back()->accumulators, term, &Accumulator::term);
  }

  /// A grid loop's counter follows from the position along its axis.
  [[nodiscard]] double points(ir::VarSet vars) const {
    for (const LoopStack::Level& level : stack_.levels()) {
      if (level.loop->counter != no_var && (vars & ir::bit(level.loop->axis)) != 0)
        vars &= ~ir::bit(level.loop->counter);
    }
    return static_cast<double>(nest_.points(vars));
  }

  static double words(DType dtype) { return size_of(dtype) == 8 ? 2 : 1; }

  /// `cost_of` counts a `double` twice, which a vector of half as many lanes already does.
  [[nodiscard]] double registers_for(DType dtype) const {
    if (!target_.simd) return 1;
    const For* simd = stack_.simd_loop();
    const double bytes = simd != nullptr ? static_cast<double>(simd->count) * size_of(dtype) : 0;
    return std::max(1.0, bytes / target_.vector_bytes) / (dtype == DType::f64 ? 2 : 1);
  }

  /// A core has one divider, which takes a vector in several steps.
  [[nodiscard]] double issue_cost(const Term& term) const {
    const bool divides = term.kind == Kind::compute && is_float(term.dtype) &&
                         (term.op == ScalarOp::div || term.op == ScalarOp::sqrt);
    return cost_of(term) * (divides && target_.simd ? 2 : 1);
  }

  [[nodiscard]] double merge_cost(const Term& term) const {
    const int own =
        term.kind == Kind::scan ? cost_of(term) - 3 + status_words(term) : cost_of(term);
    return std::max(1, own);
  }

  void issue(double instructions, double code, ir::VarSet vars) {
    work_.instructions += instructions * stack_.visits(vars) * stack_.copies(vars);
    work_.code += code * stack_.copies(vars);
  }

  /// Steps of one accumulator that wait for each other at every visit. A GPU's threads are slow
  /// enough to hide them, and a core overlaps the chains of short rows.
  void chain(double steps) {
    constexpr double overlapped = 32;
    const double length = steps * stack_.trips(LoopKind::serial, reductions_.back()->axis);
    if (!target_.is_gpu() && length > overlapped)
      work_.stalls_ns += steps * stack_.visits() * rates_.operation_ns;
  }

  /// `steps` shuffles or permutes of a state, and `rows` states that `peers` pass through scratch.
  void exchange(const Term& term, double steps, double peers, double rows) {
    const double parts = status_words(term);
    double instructions = steps * ((shuffle_instructions * parts) + merge_cost(term));
    for (; peers > 1; peers /= exchange_radix) {
      const double reads = rows * std::min<double>(peers, exchange_radix);
      instructions += reads * ((2 * parts) + merge_cost(term));
      work_.lines += reads * parts * stack_.visits();
      work_.scratch_bytes = std::max(work_.scratch_bytes, 4 * parts * work_.threads);
    }
    if (target_.is_gpu()) work_.lines += steps * parts * stack_.visits();
    work_.instructions += instructions * stack_.visits();
    work_.code += instructions / 2;
  }

  void stall_for_exchange(const Sharing& sharing) {
    const double rounds = std::ceil(std::log2(sharing.threads / sharing.in_warp) / 3);
    const double waits = (std::log2(sharing.in_warp) / 2) + (3 * rounds);
    work_.stalls_ns += waits * rates_.barrier_ns * stack_.visits();
  }

  /// What an accumulator costs outside its loops.
  void count(const Accumulator& accumulator, const Reduction& reduction) {
    const Term& term = nest_[accumulator.term];
    const double rows = stack_.copies(nest_.vars(accumulator.term));
    for (const BufferId buffer : accumulator.carried) access(buffer, reduction.address, false);
    for (const BufferId buffer :
         accumulator.carried.empty() ? accumulator.partial : accumulator.carried)
      access(buffer, reduction.address, true);
    if (!accumulator.earlier.empty()) {
      const double chunks = stack_.trips(LoopKind::grid, reduction.axis);
      work_.instructions += chunks / 2 * rows * (2 + merge_cost(term));
      work_.stalls_ns += chunks / 16 * rates_.load_ns / 2;
    }
    if (term.kind == Kind::scan) return;

    LoopStack inside = stack_;
    for (const For* loop = first_loop_of(reduction.body, reduction.axis); loop != nullptr;
         loop = first_loop_of(loop->body, reduction.axis)) {
      inside.push(*loop);
    }
    const Sharing sharing = sharing_of(inside, reduction.axis);
    const double steps =
        std::log2(sharing.lanes * sharing.in_warp) + ((reduction.interleave - 1) / 3.0);
    for (int round = 0; round < (accumulator.status ? 2 : 1); ++round) {
      exchange(term, steps * rows, sharing.threads / sharing.in_warp, rows);
      stall_for_exchange(sharing);
    }
    if (accumulator.status) work_.stalls_ns += 2 * rates_.load_ns;
    work_.all_reduces |= accumulator.status.has_value();
  }

  /// A gather of whole rows misses the cache only once for each line.
  [[nodiscard]] double elements_to_a_line(const Term& load) const {
    const ir::IndexPool& pool = nest_.indices;
    std::int64_t run = 1;
    for (const auto& [id, stride] : pool.sum(load.index).terms) {
      const ir::Atom& atom = pool.atom(id);
      if (atom.kind == ir::Atom::Kind::variable && pool.slope(load.index, atom.id) == 1)
        run = pool.extent(atom.id);
    }
    return static_cast<double>(
        std::min<std::int64_t>(run, rates_.line_bytes / size_of(load.dtype)));
  }

  /// `share` is that of the visits which make the access.
  void access(BufferId buffer, ir::Index index, bool is_store, double share = 1) {
    const ir::VarSet vars = nest_.indices.vars(index);
    const AccessCost cost =
        on_chip_.contains(buffer) && target_.is_gpu()
            ? cost_in_shared_memory(nest_, buffer, index, stack_)
            : cost_of_access(nest_, buffer, index, is_store, stack_, group_, interior_, target_);
    const double visits = share * stack_.visits(is_store ? ~ir::VarSet{0} : vars);
    work_.instructions += cost.instructions * visits;
    work_.lines += cost.lines * visits;
    work_.code += std::min(cost.instructions, 8 * stack_.copies(vars));
    if (on_chip_.contains(buffer)) return;

    const double bytes = bytes_touched(nest_, buffer, index);
    const bool is_scratch = nest_.buffers[buffer].role == Buffer::Role::scratch;
    double& moved = work_.traffic[{buffer, reductions_.empty() ? 0 : row_reduction_}];
    double all = bytes * (is_scratch ? 1 : cost.waste);
    // Tiles that slide are too long for a neighbour to find their halo in the cache.
    if (nest_.band != no_var && !is_store)
      all = std::max(
          all, static_cast<double>(nest_.points(vars)) * size_of(nest_.buffers[buffer].dtype));
    // A window that moves with the turns crosses its tensor, and finds its lines still in the
    // cache.
    if (nest_.turn != no_var && stack_.trips(LoopKind::serial, nest_.turn) > 1) {
      all = std::min(bytes * stack_.trips(LoopKind::serial, nest_.turn),
                     static_cast<double>(nest_.buffers[buffer].bytes()));
    }
    // Loads may come back to the same elements, but each store has its own.
    if (is_store && !is_scratch && moved > 0)
      all =
          std::max(all, std::min(moved + all, static_cast<double>(nest_.buffers[buffer].bytes())));
    const double more = std::max(0.0, all - moved);
    moved += more;
    if (row_reduction_ == 1 && !is_store && more > 0)
      work_.row_bytes += bytes * share_of_one_row(vars);
  }

  /// The share of an access that the rows in hand touch.
  [[nodiscard]] double share_of_one_row(ir::VarSet vars) const {
    double share = 1;
    for (const LoopStack::Level& level : stack_.levels()) {
      const bool is_row = (vars & nest_.row_vars() & ir::bit(level.loop->axis)) != 0;
      if (is_row && !level.loop->is_lockstep()) share /= std::max(1.0, level.trips);
    }
    return share;
  }

  const Nest& nest_;
  const ir::Target& target_;
  const ir::Rates& rates_;
  LoopStack stack_;
  std::vector<int> group_;
  std::map<const Block*, Interior> interiors_;
  const Interior* interior_ = nullptr;  ///< of the loop body in hand
  std::set<BufferId> on_chip_;
  std::vector<const Reduction*> reductions_;
  int row_reduction_ = 0;
  std::vector<bool> in_registers_;
  bool shares_rows_;
  Work work_;
};

}  // namespace

Work count_work(const LoopNest& loops, const Block& kernel, const ir::Target& target) {
  return Counter(loops, kernel, target).take();
}

}  // namespace kiln::detail::passes
