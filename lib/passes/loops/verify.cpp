#include "passes/loops/verify.hpp"

#include <algorithm>
#include <bit>

#include "ir/support.hpp"
#include "passes/loops/print.hpp"
#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {
namespace {

using Kind = Term::Kind;

class Verifier {
 public:
  Verifier(const LoopNest& loops, const ir::Target& target)
      : loops_(loops), nest_(*loops.nest), target_(target), writes_(nest_.stores.size()) {}

  void verify() {
    require(!loops_.kernels.empty(), "there is no kernel");
    for (const Block& kernel : loops_.kernels) {
      shape_ = group_shape(kernel);
      std::int64_t threads = 1;
      for (const int count : shape_) threads *= count;
      require(threads <= target_.max_group_size, "a group has too many threads");
      defined_.assign(nest_.size(), false);
      for (const Statement& statement : kernel) statement.visit(*this);
    }
    for (std::size_t i = 0; i < writes_.size(); ++i) {
      const bool is_left = writes_[i] == 0 && has_chunks_ && nest_.stores[i].axis == no_var;
      require(writes_[i] == 1 || is_left, "a store is not made exactly once");
    }
  }

  void operator()(const For& loop) {
    require(loop.step > 0 && (loop.count > 0 || !loop.is_lockstep()), "a loop has no trips");
    const For* outer = innermost_of(loop.axis);
    if (loop.is_lockstep()) {
      check_tile_loop(loop, outer);
    } else {
      check_outer_loop(loop, outer);
    }
    if (loop.kind == LoopKind::grid) check_grid_loop(loop);
    require(reductions_.empty() || loop.axis == reductions_.back()->axis,
            "a reduction holds a loop of another axis");

    const std::vector<bool> outside = defined_;
    const std::size_t buffers = write_buffers_.size();
    open_.push_back(&loop);
    for (const Statement& statement : loop.body) statement.visit(*this);
    write_buffers_.resize(buffers);
    open_.pop_back();
    defined_ = outside;
  }

  void operator()(const Reduction& reduction) {
    const auto outermost = std::ranges::find(open_, reduction.axis, &For::axis);
    const bool in_chunks = outermost != open_.end() && (*outermost)->kind == LoopKind::grid &&
                           trips_of(**outermost, loops_.extent(reduction.axis)) > 1;
    const bool resumes = is_open(reduction.axis, LoopKind::serial);
    require(first_loop_of(reduction.body, reduction.axis) != nullptr, "a reduction has no loop");
    for (const Accumulator& accumulator : reduction.accumulators) {
      const Term& term = nest_[accumulator.term];
      require(term.var == reduction.axis, "an accumulator belongs to another axis");
      require(resumes != accumulator.carried.empty(), "a state is lost between a loop's trips");
      require(!accumulator.status || (loops_.tickets && target_.forward_progress),
              "groups wait for others that may not have started");
      const bool is_passed_on =
          !accumulator.partial.empty() || !accumulator.earlier.empty() || accumulator.status;
      require(is_passed_on || !in_chunks, "the chunks of a reduction never meet");
      if (is_in_order(term)) check_serial(reduction, in_chunks);
    }
    const std::vector<const For*> around = open_;
    std::erase_if(open_, [&](const For* loop) { return loop->axis == reduction.outside; });
    reductions_.push_back(&reduction);
    for (const Statement& statement : reduction.body) statement.visit(*this);
    reductions_.pop_back();
    open_ = around;
    for (const Accumulator& accumulator : reduction.accumulators) {
      const bool has_result = nest_[accumulator.term].kind == Kind::reduce;
      if (has_result && accumulator.partial.empty()) defined_[accumulator.term] = true;
    }
  }

  void operator()(const TileProduct& product) {
    require(!product.form.unit_type || target_.matrix_units, "the target has no matrix units");
    require(reductions_.empty() && product.totals.has_value() != target_.is_gpu(),
            "a product's sums have no place");
    for (const For* loop : open_) {
      require(!target_.is_gpu() || (loop->kind != LoopKind::serial && loop->tail != Tail::skip),
              "a group's threads do not all share a product");
    }
    for (const ProductForm::Sum& sum : product.form.sums) {
      require_known({}, nest_.vars(sum.term));
      defined_[sum.term] = true;
    }
  }

  void operator()(const Let& let) {
    for (const TermId id : let.terms) {
      const Term& term = nest_[id];
      require(term.var == no_var, "a reduction or a scan is computed without an accumulator");
      require_known(nest_.inputs(id), nest_.vars(id));
      defined_[id] = true;
    }
  }

  void operator()(const Reload& reload) {
    require(nest_[reload.load].kind == Kind::load, "a term is reloaded from what is no load");
    require_known(nest_.inputs(reload.load), nest_.vars(reload.load) | nest_.vars(reload.term));
    defined_[reload.term] = true;
  }

  void operator()(const Accumulate& step) { check_steps(step.terms, Kind::reduce); }

  void operator()(const Prefix& scans) {
    check_steps(scans.terms, Kind::scan);
    for (const TermId id : scans.terms) defined_[id] = true;
  }

  void operator()(const Flush& flush) {
    for (const TermId id : flush.terms) require_accumulator(id, Kind::reduce);
  }

  void operator()(const Write& write) {
    for (const std::size_t position : write.stores) {
      const Store& store = nest_.stores[position];
      require_known(nest_.inputs(store), nest_.indices.vars(store.address));
      ++writes_[position];
      const bool is_private = std::ranges::count(loops_.privatized, store.buffer) > 0;
      for (const For* loop : open_) {
        if (loop->kind == LoopKind::serial || !nest_.collides_along(store, loop->axis)) continue;
        require(!store.in_order, "stores that must keep their order run in parallel");
        require(loop->kind != LoopKind::lane || !target_.simd || is_private,
                "stores that may collide share a vector");
      }
    }
  }

  void operator()(const Allocate& allocate) {
    require(nest_.buffers[allocate.buffer].role == Buffer::Role::scratch &&
                allocate.space != kernel::Space::global,
            "only scratch can be allocated, and only on chip");
  }

  void operator()(const Define& define) const { require_known({define.value}, 0); }

  void operator()(const Barrier& /*barrier*/) const {
    require(std::ranges::count(open_, Tail::skip, &For::tail) == 0,
            "threads may branch around a barrier");
  }

  void operator()(const Prefetch& prefetch) {
    require_known({}, nest_.indices.vars(prefetch.index));
  }

  void operator()(const WriteBuffer& buffer) {
    const Store& store = nest_.stores[buffer.store];
    require(target_.simd && nest_.buffers[store.buffer].aligned, "whole lines cannot be streamed");
    require(writes_[buffer.store] == 0, "a store is made before its write buffer");
    write_buffers_.push_back(&buffer);
  }

  void operator()(const Drain& drain) const { (void)room_for(drain.store); }

  void operator()(const Rewind& rewind) const {
    const int line =
        target_.rates.line_bytes / size_of(nest_.buffers[nest_.stores[rewind.store].buffer].dtype);
    require(2 * (rewind.length + line) <= room_for(rewind.store),
            "a write buffer cannot hold two trips");
  }

 private:
  void require(bool holds, std::string_view problem) const {
    if (!holds) fail("invalid loop nest: {}\n{}", problem, print(loops_));
  }

  [[nodiscard]] std::int64_t room_for(std::size_t store) const {
    const auto buffer = std::ranges::find(write_buffers_, store, &WriteBuffer::store);
    require(buffer != write_buffers_.end(), "a store has no write buffer");
    return nest_.buffers[(*buffer)->array].count;
  }

  [[nodiscard]] bool is_reduction_axis(ir::Var axis) const {
    return (nest_.row_vars() & ir::bit(axis)) == 0;
  }

  [[nodiscard]] const For* innermost_of(ir::Var axis) const {
    const auto found = std::ranges::find(open_.rbegin(), open_.rend(), axis, &For::axis);
    return found != open_.rend() ? *found : nullptr;
  }

  [[nodiscard]] bool is_open(ir::Var axis, LoopKind kind) const {
    return std::ranges::any_of(
        open_, [&](const For* loop) { return loop->axis == axis && loop->kind == kind; });
  }

  void check_outer_loop(const For& loop, const For* outer) const {
    require(outer == nullptr || !outer->is_lockstep(), "a tile holds another loop of its axis");
    require(loop.count == 0 || loop.kind == LoopKind::grid, "a serial loop has a count");
    require(!loop.is_peeled() || loop.kind == LoopKind::serial, "a grid loop is peeled");
    const For* tile = first_loop_of(loop.body, loop.axis);
    while (tile != nullptr && !tile->is_lockstep()) tile = first_loop_of(tile->body, loop.axis);
    const std::int64_t size = tile != nullptr ? tile->count * tile->step : 1;
    require(loop.step % size == 0, "a loop's step is not a whole number of tiles");
    if (loop.tail == Tail::none)
      require(loops_.extent(loop.axis) % loop.step == 0, "an axis has a tail that nothing handles");
    require(loop.overlap == 0 || (loop.kind == LoopKind::serial && loop.overlap % loop.step == 0),
            "a loop's overlap is not a whole number of steps");
    if (loop.tail == Tail::align) check_aligned_loop(loop, size);
    if (loop.tail == Tail::shift)
      require(!is_reduction_axis(loop.axis), "a shifted tile would be accumulated twice");
  }

  /// One start must serve all that its body stores at a time.
  void check_aligned_loop(const For& loop, std::int64_t tile) const {
    require_known({}, nest_.indices.vars(loop.aligned) & ~ir::bit(loop.axis));
    const auto makes_copies = [](const For* outer) {
      return outer->is_lockstep() && outer->count > 1;
    };
    require(std::ranges::none_of(open_, makes_copies) && !is_reduction_axis(loop.axis) &&
                loop.step == tile && std::has_single_bit(static_cast<std::uint64_t>(tile)) &&
                nest_.indices.slope(loop.aligned, loop.axis) == 1,
            "a loop's tiles cannot be aligned");
  }

  void check_tile_loop(const For& loop, const For* outer) const {
    const std::int64_t covered = loop.count * loop.step;
    const std::int64_t extent = loops_.extent(loop.axis);
    require(outer != nullptr ? covered == outer->step : covered >= extent,
            "a tile does not cover its range");
    if (loop.tail == Tail::none)
      require(extent % covered == 0, "an axis has a tail that nothing handles");
    require(outer == nullptr || !outer->deals_chunks(), "no loop walks along a chunk");
    if (outer != nullptr && outer->is_lockstep())
      require(outer == open_.back() && outer->body.size() == 1, "a tile's loops are apart");
    if (loop.kind == LoopKind::lane) {
      require(loop.step == 1, "lanes are not neighbours");
      const bool is_second = std::ranges::any_of(
          open_, [](const For* other) { return other->kind == LoopKind::lane; });
      require(!target_.simd ||
                  (!is_second && std::has_single_bit(static_cast<std::uint64_t>(loop.count))),
              "SIMD lanes are not one loop of a power of two");
    }
    if (loop.kind == LoopKind::thread) {
      require(shape_[loop.dimension] == loop.count, "a dimension of the group has two sizes");
      require(!is_reduction_axis(loop.axis) ||
                  std::has_single_bit(static_cast<std::uint64_t>(loop.count)),
              "the threads that share a reduction are not a power of two");
      require_unbound(loop);
    }
  }

  void check_grid_loop(const For& loop) {
    require(std::ranges::all_of(open_,
                                [](const For* outer) {
                                  return outer->kind == LoopKind::grid && outer->body.size() == 1;
                                }) &&
                reductions_.empty(),
            "a grid loop is not outermost");
    require(innermost_of(loop.axis) == nullptr, "an axis has two grid loops");
    require_unbound(loop);
    has_chunks_ |= is_reduction_axis(loop.axis);
  }

  void require_unbound(const For& loop) const {
    require(std::ranges::none_of(open_,
                                 [&](const For* outer) {
                                   return outer->kind == loop.kind &&
                                          outer->dimension == loop.dimension;
                                 }),
            "nested loops share a dimension");
  }

  /// Every kernel must give the same bits for such a reduction, so it may only be unrolled.
  void check_serial(const Reduction& reduction, bool in_chunks) const {
    bool serial = !in_chunks && reduction.interleave == 1;
    for_each<For>(reduction.body, [&](const For& loop) {
      const bool shared =
          loop.kind == LoopKind::thread || (loop.kind == LoopKind::lane && target_.simd);
      serial = serial && (loop.axis != reduction.axis || !shared);
    });
    require(serial, "a reduction whose order is fixed is shared out");
  }

  void require_known(const std::vector<TermId>& inputs, ir::VarSet vars) const {
    for (const TermId input : inputs) require(defined_[input], "a term is used before it is known");
    for (; vars != 0; vars &= vars - 1) {
      const auto axis = static_cast<ir::Var>(std::countr_zero(vars));
      const For* loop = innermost_of(axis);
      const bool is_counter = std::ranges::find(open_, axis, &For::counter) != open_.end();
      require(is_counter || (loop != nullptr && loop->step == 1 && !loop->deals_chunks()),
              "a statement is outside the loops of an axis that it needs");
    }
  }

  void require_accumulator(TermId id, Kind kind) const {
    require(!reductions_.empty() && nest_[id].kind == kind &&
                std::ranges::count(reductions_.back()->accumulators, id, &Accumulator::term) == 1,
            "a reduction or a scan has no accumulator");
  }

  void check_steps(const std::vector<TermId>& terms, Kind kind) const {
    for (const TermId id : terms) {
      require_accumulator(id, kind);
      require_known(nest_.inputs(id), ir::bit(nest_[id].var));
    }
  }

  const LoopNest& loops_;
  const Nest& nest_;
  const ir::Target& target_;
  std::vector<int> shape_;
  std::vector<const For*> open_;
  std::vector<const Reduction*> reductions_;
  std::vector<bool> defined_;
  std::vector<int> writes_;
  std::vector<const WriteBuffer*> write_buffers_;
  bool has_chunks_ = false;
};

}  // namespace

void verify(const LoopNest& loops, const ir::Target& target) { Verifier(loops, target).verify(); }

}  // namespace kiln::detail::passes
