// A transpose stores a few elements to each of many rows in turn. A CPU reads every such line
// before it overwrites it, and cannot foresee which comes next. So a group leaves its results in an
// array on chip, as TVM's `cache_write` does, and then streams that out a row at a time:
//
//   for i by 8:                         for i by 8:
//     for j by 8:           becomes       for j by 8: t[i, j] = x[j, i]
//       y[i, j] = x[j, i]               for i:
//                                         prefetch a few of the next group's rows of x
//                                         for j by 16: y[i, j] = t[i, j]
//
// The copy has nothing to compute, so it also fetches for the next group. Where rows do not start
// on lines, a group computes a line more than its share, and so can store the whole of every line
// that starts in that.

#include <algorithm>

#include "ir/support.hpp"
#include "passes/transforms/accesses.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {
namespace {

class Stager {
 public:
  Stager(const StageStore& stage, LoopNest& loops)
      : stage_(stage),
        nest_(loops.edit()),
        pool_(nest_.indices),
        kernel_(loops.kernels.front()),
        group_(inside_grid(kernel_)),
        line_(stage.line_bytes / size_of(nest_.buffers[nest_.stores.front().buffer].dtype)),
        rows_(part_of(stage.major)),
        columns_(part_of(stage.minor)) {
    const Access store{nest_.stores.front().buffer, nest_.stores.front().address, true};
    if (!starts_aligned(nest_, store, stage.minor, stage.line_bytes)) overlap_ = line_;
  }

  void stage() {
    const Store store = nest_.stores.front();
    // One more line holds the overlap, and keeps the rows of a square out of each other's sets of
    // the cache.
    const std::int64_t pitch = columns_.length + line_;
    for_each<For>(group_, [&](For& loop) {
      if (loop.axis == stage_.minor && loop.kind == LoopKind::serial) loop.overlap = overlap_;
    });
    const DType dtype = nest_.buffers[store.buffer].dtype;
    const BufferId array = nest_.add_buffer(
        {.role = Buffer::Role::scratch, .dtype = dtype, .count = rows_.length * pitch});
    const ir::Index position = pool_.add(pool_.linear(rows_.position, pitch), columns_.position);
    const TermId load =
        nest_.add({.kind = Term::Kind::load, .dtype = dtype, .index = position, .buffer = array});

    For copy{.axis = stage_.major};
    prefetch_next_group(copy.body);
    add_loop_along_row(copy.body, {Let{{load}}, Write{{0}}});
    for_each<Write>(group_, [](Write& write) { write.stores = {1}; });
    nest_.stores.push_back({.buffer = array, .address = position, .value = store.value});
    nest_.stores.front().value = load;

    group_.insert(group_.begin(), Allocate{array, kernel::Space::shared});
    group_.emplace_back(std::move(copy));
  }

 private:
  /// A group's part of one axis.
  struct Part {
    ir::Index start = ir::Index::zero;
    ir::Index position = ir::Index::zero;  ///< from there
    std::int64_t length = 0;
  };

  Part part_of(ir::Var axis) {
    Part part{.length = pool_.extent(axis)};
    for_each<For>(kernel_, [&](For& loop) {
      if (loop.axis != axis || loop.kind != LoopKind::grid) return;
      loop.counter = pool_.add_variable(trips_of(loop, part.length));
      part = {.start = pool_.linear(pool_.variable(loop.counter), loop.step), .length = loop.step};
    });
    part.position = pool_.add(pool_.variable(axis), pool_.linear(part.start, -1));
    return part;
  }

  /// At the start of each row, a few of the next group's columns, in the order in which they lie.
  void prefetch_next_group(Block& for_row) {
    const For* next = nullptr;
    for_each<For>(kernel_, [&](const For& loop) {
      if (loop.kind == LoopKind::grid && pool_.extent(loop.axis) > loop.step) next = &loop;
    });
    if (next == nullptr) return;
    const std::int64_t height = std::min(rows_.length, pool_.extent(stage_.major));
    const std::int64_t columns_each = ceil_div(columns_.length + overlap_, height);
    For few{.axis = pool_.add_variable(columns_each)};
    const ir::Index place =
        pool_.min(pool_.add(pool_.linear(rows_.position, columns_each), pool_.variable(few.axis)),
                  pool_.constant(columns_.length + overlap_ - 1));
    const ir::Index column = pool_.add(columns_.start, place);
    for (const Access& it : accesses_in(nest_, inside_loops(group_))) {
      const auto slope = [&](ir::Var axis) { return pool_.slope(it.index, axis).value_or(0); };
      if (it.is_store || slope(stage_.major) != 1 || slope(stage_.minor) == 0) continue;
      const ir::Index top =
          pool_.substitute(it.index, {{stage_.major, rows_.start}, {stage_.minor, column}});
      const auto lines = static_cast<int>(ceil_div(height - 1, line_) + 1);
      few.body.emplace_back(Prefetch{it.buffer, top, slope(next->axis) * next->step, lines});
    }
    if (!few.body.empty()) for_row.emplace_back(std::move(few));
  }

  void add_loop_along_row(Block& for_row, Block body) {
    enclose(body, {.axis = stage_.minor, .kind = LoopKind::lane, .count = stage_.lanes});
    if (line_ > stage_.lanes) {
      enclose(body, {.axis = stage_.minor,
                     .step = stage_.lanes,
                     .kind = LoopKind::unrolled,
                     .count = line_ / stage_.lanes});
    }
    For along{.axis = stage_.minor, .step = line_, .tail = Tail::peel, .body = std::move(body)};
    if (overlap_ > 0) {
      along.tail = Tail::align;
      along.aligned = nest_.stores.front().address;
      along.overlap = overlap_;
    }
    for_row.emplace_back(std::move(along));
  }

  const StageStore& stage_;
  Nest& nest_;
  ir::IndexPool& pool_;
  Block& kernel_;
  Block& group_;
  std::int64_t line_;  ///< elements
  Part rows_, columns_;
  std::int64_t overlap_ = 0;
};

}  // namespace

void apply(const StageStore& stage, LoopNest& loops) {
  if (loops.nest->stores.size() != 1) fail("only a nest's one store can be staged");
  Stager(stage, loops).stage();
}

}  // namespace kiln::detail::passes::transform
