#include <fmt/format.h>

#include <array>

#include <algorithm>
#include "ir/support.hpp"
#include "passes/loops/print.hpp"
#include "passes/transforms/transforms.hpp"

namespace kiln::detail::passes {

std::string describe(const Transform& transform, const Nest& nest) {
  using namespace passes::transform;
  const auto axis = [&](ir::Var var) { return axis_name(nest, var); };
  const auto loop = [&](const LoopName& name) {
    return fmt::format("{}:{}", axis(name.axis.var), name.step);
  };
  const auto binding = [&](const Bind& it) {
    if (it.kind == LoopKind::unrolled) return "unroll " + loop(it.loop);
    if (it.kind == LoopKind::lane) return "vectorise " + loop(it.loop);
    return fmt::format("bind {} to {}.{}", loop(it.loop),
                       it.kind == LoopKind::grid ? "grid" : "thread", it.dimension);
  };
  return std::visit(
      Overloaded{
          [](const ComputeAt& it) {
            const Pipeline& pipeline = *it.pipeline;
            const auto stages =
                std::ranges::count(pipeline.stages, Pipeline::Phase::turn, &Pipeline::Stage::phase);
            std::string text = fmt::format("{} stage{} for ", stages, stages == 1 ? "" : "s");
            text += it.tiling.cuts.empty() ? "one group" : "each tile of ";
            for (const Tiling::Cut& cut : it.tiling.cuts)
              text += fmt::format("{}{}", &cut == it.tiling.cuts.data() ? "" : " x ", cut.step);
            if (it.tiling.band > 0) text += fmt::format(", in bands of {}", it.tiling.band);
            if (pipeline.loop) text += fmt::format(", {} turns to a pass", it.tiling.turns);
            return text;
          },
          [](const Fuse& it) {
            std::string text = "fuse";
            for (const auto& parts : it.axes) text += fmt::format(" ({})", fmt::join(parts, ", "));
            return text;
          },
          [&](const Permute& it) {
            return fmt::format("permute {} as [{}] to ({})", axis(it.axis),
                               fmt::join(it.shape, ", "), fmt::join(it.permutation, ", "));
          },
          [&](const Split& it) { return fmt::format("split {} by {}", loop(it.loop), it.factor); },
          [&](const Reorder& it) {
            std::string text = "reorder";
            for (const LoopName& name : it.loops) text += ' ' + loop(name);
            return text;
          },
          binding,
          [&](const Reverse& it) { return "reverse " + loop(it.loop); },
          [&](const HandleTail& it) {
            return fmt::format("{} tail on {}", name_of(it.tail), loop(it.loop));
          },
          [&](const Interleave& it) {
            return fmt::format("interleave {} {} times", axis(it.axis.var), it.copies);
          },
          [&](const BlockSums& it) { return "sum in blocks along " + axis(it.axis.var); },
          [&](const SplitReduction& it) {
            return fmt::format("split the reduction over {} in {}", axis(it.axis), it.chunks);
          },
          [&](const HoistReduction& it) { return "hoist the reduction over " + axis(it.axis); },
          [&](const LiftReduction& it) {
            return fmt::format("lift the reduction over {} out of {}", axis(it.axis.var),
                               axis(it.row));
          },
          [&](const ChainScan& it) { return "chain the scan along " + axis(it.axis); },
          [&](const AllReduce& it) { return "all-reduce along " + axis(it.axis); },
          [&](const Tensorize& it) {
            return fmt::format("tensorise {} in blocks of {}", axis(it.form.axis), it.depth);
          },
          [](const Cache& it) { return fmt::format("cache %{}", it.term); },
          [](const PrefetchTile& it) {
            return fmt::format("prefetch {} rows down", it.rows_ahead);
          },
          [](const PrefetchBand&) { return std::string("prefetch the next band"); },
          [](const PrefetchSweeps& it) {
            return fmt::format("prefetch {} bytes on", it.bytes_ahead);
          },
          [](const PrefetchLeads& it) {
            return fmt::format("prefetch {} bytes past the leading loads", it.bytes_ahead);
          },
          [](const PrefetchScan& it) {
            return fmt::format("prefetch {} elements on", it.elements_ahead);
          },
          [](const PrefetchRow& it) { return fmt::format("prefetch row +{}", it.rows_ahead); },
          [](const Stream& it) { return fmt::format("stream buffer {}", it.buffer); },
          [&](const AlignStores& it) { return "align the stores of " + loop(it.loop); },
          [](const StageStore&) { return std::string("stage the store"); },
          [](const CombineWrites& it) {
            return fmt::format("combine the writes of store {}", it.store);
          },
          [](const Privatize& it) { return fmt::format("privatise buffer {}", it.buffer); },
      },
      transform);
}

}  // namespace kiln::detail::passes
