// Overlapped tiling. The stages of a pipeline become loops one after another in one kernel, each
// over the window that a tile needs of it:
//
//   grid t:
//     allocate a
//     for u < 66: a[u] = f(x[64 t + u - 1])
//     barrier
//     for u < 64: y[64 t + u] = a[u] + a[u + 2]
//
// With a loop, the stages of a turn are inside a serial loop. Each turn has the window of the
// first, of which less is right each time, until after the last turn just the tile is. Threads
// compute it all the same, and a core's loops have bounds. A core's stages may also slide
// (stages/sliding.cpp).

#include <algorithm>
#include <ranges>
#include <set>

#include "ir/support.hpp"
#include "kiln/detail/element.hpp"
#include "passes/loops/build.hpp"
#include "passes/transforms/find.hpp"
#include "passes/transforms/stage_copier.hpp"
#include "passes/transforms/transforms.hpp"

namespace kiln::detail::passes::transform {
namespace {

using Phase = Pipeline::Phase;

class TileBuilder {
 public:
  TileBuilder(const Pipeline& pipeline, const Tiling& tiling)
      : pipeline_(pipeline),
        tiling_(tiling),
        storage_(pipeline, tiling),
        frame_{pipeline, tiling, storage_, nest_} {}

  LoopNest build() && {
    add_variables();
    Block kernel = allocate();
    Block stages;
    add_stages(Phase::before, ir::Index::zero, stages);
    pipeline_.loop ? add_turns(*pipeline_.loop, stages)
                   : add_stages(Phase::turn, ir::Index::zero, stages);
    add_stages(Phase::after, pipeline_.loop ? turns_made(*pipeline_.loop) : ir::Index::zero,
               stages);
    if (tiling_.band > 0) enclose(stages, {.axis = nest_.band});
    std::ranges::move(stages, std::back_inserter(kernel));
    for (std::size_t i = tiling_.cuts.size(); i-- > 0;) {
      enclose(kernel, {.axis = nest_.rows[i],
                       .kind = LoopKind::grid,
                       .dimension = static_cast<int>(tiling_.cuts.size() - 1 - i)});
    }
    LoopNest loops{std::make_shared<const Nest>(std::move(nest_))};
    loops.kernels.push_back(std::move(kernel));
    loops.exact_offsets = true;
    return loops;
  }

 private:
  ir::Var add_row(std::int64_t extent) {
    return nest_.rows.emplace_back(nest_.indices.add_variable(extent));
  }

  void add_variables() {
    for (const Tiling::Cut& cut : tiling_.cuts) {
      const ir::Var counter = add_row(ceil_div(cut.dimension.extent, cut.step));
      nest_.tile_counters |= ir::bit(counter);
      frame_.origins.push_back(nest_.indices.linear(nest_.indices.variable(counter), cut.step));
    }
    turn_ = add_row(tiling_.turns);
    for (std::size_t stage = 0; stage < tiling_.rows.size(); ++stage) {
      rows_.emplace_back();
      for (const Tiling::Row& row : tiling_.rows[stage]) {
        std::int64_t extent = 1;
        for (const ir::Var part : row.parts)
          extent *= pipeline_.stages[stage].nest.indices.extent(part);
        if (const auto* cut = row.parts.empty() ? nullptr : tiling_.cut_of(stage, row.parts[0]))
          extent = storage_.window(stage, cut - tiling_.cuts.data()).length;
        rows_.back().push_back(add_row(extent));
      }
    }
    if (tiling_.band > 0) nest_.band = add_row(storage_.window(0, 0).length / tiling_.band);
  }

  Block allocate() {
    Block block;
    for (const TileStorage::Array& array : storage_.arrays()) {
      const BufferId buffer = nest_.add_buffer(
          {.role = Buffer::Role::scratch, .dtype = array.dtype, .count = array.count});
      block.emplace_back(Allocate{buffer, kernel::Space::shared, /*has_margins=*/true});
    }
    for (TensorId id = 0; id < pipeline_.tensors.size(); ++id) {
      const Pipeline::Tensor& tensor = pipeline_.tensors[id];
      frame_.buffers.push_back(tensor.on_chip ? static_cast<BufferId>(storage_.box(id).array)
                                              : nest_.add_buffer(tensor.buffer));
    }
    return block;
  }

  /// Adds a barrier if a stage depends on any since the last.
  void await(const Pipeline::Stage& stage, Block& block) {
    const std::vector<StageAccess> accesses = accesses_of(pipeline_, stage);
    const auto conflicts = [&](const StageAccess& access) {
      const BufferId buffer = frame_.buffers[access.tensor];
      return written_.contains(buffer) || (access.load == no_term && read_.contains(buffer));
    };
    if (std::ranges::any_of(accesses, conflicts)) add_barrier(block);
    for (const StageAccess& access : accesses)
      (access.load == no_term ? written_ : read_).insert(frame_.buffers[access.tensor]);
  }

  void add_barrier(Block& block) {
    if (tiling_.has_threads && !written_.empty()) block.emplace_back(Barrier{});
    written_.clear();
    read_.clear();
  }

  void add_stages(Phase phase, ir::Index turn, Block& block) {
    for (std::size_t stage = 0; stage < pipeline_.stages.size(); ++stage) {
      if (pipeline_.stages[stage].phase != phase) continue;
      await(pipeline_.stages[stage], block);
      std::vector<std::size_t> stores = StageCopier(frame_, stage, rows_[stage], turn).copy();
      std::ranges::move(build_loops(nest_, rows_[stage], std::move(stores)),
                        std::back_inserter(block));
    }
  }

  TermId scalar(std::uint32_t number) {
    return nest_.add({Term::Kind::scalar, DType::i64, {}, number});
  }

  ir::Index turns_made(const Pipeline::Loop& loop) {
    return nest_.indices.data(scalar(loop.counter + 1), tiling_.turns + 1, 0);
  }

  /// The type of a scalar, if a stage uses it.
  [[nodiscard]] std::optional<DType> type_of_scalar(std::uint32_t number) const {
    for (TermId id = 0; id < nest_.size(); ++id) {
      if (nest_[id].kind == Term::Kind::scalar && nest_[id].imm == number) return nest_[id].dtype;
    }
    const auto is_limit = [&](const Limit& it) { return it.scalar == number; };
    if (std::ranges::any_of(std::views::values(nest_.limits), is_limit)) return DType::i64;
    return std::nullopt;
  }

  /// The statements that give the counter and each series their values for the turn.
  Block define_scalars(const Pipeline::Loop& loop, Block& outside) {
    Let let;
    Block defines;
    const auto add = [&](Term term) { return let.terms.emplace_back(nest_.add(std::move(term))); };
    const auto convert = [&](ScalarOp op, DType dtype, TermId value) {
      return add({.kind = Term::Kind::compute, .dtype = dtype, .operands = {value}, .op = op});
    };
    const ir::Index turn = nest_.indices.variable(turn_);
    if (type_of_scalar(loop.counter)) {
      const TermId first = scalar(loop.counter);
      outside.emplace_back(Let{{first}});
      const TermId made = add({.kind = Term::Kind::index, .index = turn});
      defines.emplace_back(Define{
          loop.counter,
          add({.kind = Term::Kind::compute, .operands = {first, made}, .op = ScalarOp::add})});
    }
    const Buffer table{.role = Buffer::Role::series,
                       .dtype = DType::u64,
                       .count = std::ssize(loop.series) * tiling_.turns};
    for (std::int64_t row = 0; row < std::ssize(loop.series); ++row) {
      const std::optional<DType> dtype = type_of_scalar(loop.series[row]);
      if (!dtype) continue;
      TermId value = add({.kind = Term::Kind::load,
                          .dtype = DType::u64,
                          .index = nest_.indices.linear(turn, 1, row * tiling_.turns),
                          .buffer = nest_.add_buffer(table)});
      value = convert(ScalarOp::cast,
                      is_float(*dtype) ? integer_type(false, size_of(*dtype)) : *dtype, value);
      if (is_float(*dtype)) value = convert(ScalarOp::bitcast, *dtype, value);
      defines.emplace_back(Define{loop.series[row], value});
    }
    if (!defines.empty()) defines.insert(defines.begin(), std::move(let));
    return defines;
  }

  void add_turns(const Pipeline::Loop& loop, Block& kernel) {
    add_barrier(kernel);
    Block stages;
    add_stages(Phase::turn, nest_.indices.variable(turn_), stages);
    add_barrier(stages);
    Block turn = define_scalars(loop, kernel);
    std::ranges::move(stages, std::back_inserter(turn));
    nest_.turn = turn_;
    nest_.limits[turn_] = {loop.counter + 1};
    kernel.emplace_back(For{.axis = turn_, .body = std::move(turn)});
  }

  const Pipeline& pipeline_;
  const Tiling& tiling_;
  TileStorage storage_;
  Nest nest_;
  TileFrame frame_;
  ir::Var turn_ = no_var;
  std::vector<std::vector<ir::Var>> rows_;  ///< by stage
  std::set<BufferId> written_, read_;       ///< since the last barrier
};

}  // namespace

void apply(const ComputeAt& compute, LoopNest& loops) {
  loops = TileBuilder(*compute.pipeline, compute.tiling).build();
}

}  // namespace kiln::detail::passes::transform
