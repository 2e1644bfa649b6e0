// Lowering turns the loop IR, which describes a whole launch, into kernel IR, which describes one
// thread. It is one walk down the tree that decides nothing, and never asks which schedule made it.
// Grid and thread loops become arithmetic on ids, unrolled loops become copies of their statements,
// and only serial loops remain. It can be naive, since the kernel builder reuses instructions and
// hoists them: unrolled rows share their loads, and a row that is one tile stays in registers from
// one reduction to the next, without either being asked for.

#include "passes/lower/lower.hpp"

#include <algorithm>

#include "passes/lower/accumulators.hpp"
#include "passes/lower/interior.hpp"
#include "passes/lower/invariant_reduction.hpp"
#include "passes/lower/kernel_name.hpp"
#include "passes/lower/loop_writer.hpp"
#include "passes/lower/prefix.hpp"
#include "passes/lower/product.hpp"
#include "passes/lower/terms.hpp"

namespace kiln::detail::passes {
namespace {

int simd_lanes(const Block& kernel, const ir::Target& target) {
  int lanes = 1;
  for_each<For>(kernel, [&](const For& loop) {
    if (loop.kind == LoopKind::lane && target.simd)
      lanes = std::max(lanes, static_cast<int>(loop.count));
  });
  return lanes;
}

class KernelLowering {
 public:
  KernelLowering(const LoopNest& loops, const Block& kernel, const ir::Target& target)
      : kernel_(kernel),
        emitter_(loops, kernel, target),
        grid_(emitter_, kernel),
        terms_(emitter_, simd_lanes(kernel, target)) {}

  ir::Launch lower(std::string name) {
    std::vector<Point> root(1);
    write_block(kernel_, {&root});
    terms_.merge_private_copies();
    terms_.report_bad_indices();
    ir::Launch launch = emitter_.context.finish(std::move(name));
    launch.groups = grid_.groups();
    return launch;
  }

 private:
  void write_block(const Block& block, const Site& site) {
    const auto interior = emitter_.interiors.find(&block);
    if (interior == emitter_.interiors.end()) {
      write_statements(block, site);
      return;
    }
    write_partitioned(emitter_, interior->second, block, site,
                      [&](const Block& body, const Site& inner) { write_statements(body, inner); });
  }

  void write_statements(const Block& block, const Site& site) {
    for (const Statement& statement : block)
      statement.visit([&](const auto& each) { this->write(each, site); });
    for (const Statement& statement : block) {
      if (const auto* buffer = statement.as<WriteBuffer>()) terms_.close(*buffer);
    }
  }

  void write(const For& loop, const Site& site) {
    write_loop(emitter_, grid_, loop, site,
               [&](const Block& body, const Site& inner) { write_block(body, inner); });
  }

  void write(const Reduction& reduction, const Site& site) {
    const auto write_at = [&](const Site& outer) {
      Accumulators accumulators(emitter_, reduction, outer);
      Site inner = outer;
      inner.accumulators = &accumulators;
      write_block(reduction.body, inner);
      accumulators.finish();
    };
    reduction.outside != no_var ? write_invariant(emitter_, reduction, site, write_at)
                                : write_at(site);
  }

  void write(const TileProduct& product, const Site& site) {
    const ProductSite at(emitter_, terms_, product, kernel_, *site.points);
    product.totals ? write_on_core(at) : write_in_group(at);
  }

  void write(const Accumulate& step, const Site& site) {
    site.accumulators->accumulate(step, site);
  }
  void write(const Flush& flush, const Site& site) { site.accumulators->flush(flush); }
  void write(const Prefix& scans, const Site& site) { write_prefix(emitter_, scans, site); }
  void write(const Allocate& on_chip, const Site& /*site*/) { emitter_.context.allocate(on_chip); }
  void write(const Define& define, const Site& site) {
    emitter_.context.define(define.scalar, site.points->front().value(define.value));
  }
  void write(const Barrier& /*barrier*/, const Site& /*site*/) { emitter_.context.b.barrier(); }
  void write(const auto& on_elements, const Site& site) { terms_.write(on_elements, site); }

  const Block& kernel_;
  Emitter emitter_;
  Grid grid_;
  TermWriter terms_;
};

}  // namespace

std::vector<ir::Launch> lower(const LoopNest& loops, const ir::Target& target,
                              std::string_view label) {
  std::vector<ir::Launch> launches;
  launches.reserve(loops.kernels.size());
  for (const Block& kernel : loops.kernels)
    launches.push_back(
        KernelLowering(loops, kernel, target).lower(kernel_name(loops, kernel, label)));
  return launches;
}

}  // namespace kiln::detail::passes
