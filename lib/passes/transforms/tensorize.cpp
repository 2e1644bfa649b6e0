// Gives each factor of a product its place on chip. A panel lies as its factor does in memory, so
// that it can be copied in whole vectors, and its lines are padded to start in different banks.

#include <algorithm>

#include "ir/support.hpp"
#include "passes/nest/terms.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {
namespace {

using Panel = TileProduct::Panel;

/// Matrix units take a sum so many 16-bit steps at a time.
constexpr int unit_depth = 16;

int tile_of(const Block& kernel, ir::Var axis) {
  const For* loop = first_loop_of(kernel, axis);
  while (loop != nullptr && !loop->is_lockstep()) loop = first_loop_of(loop->body, axis);
  return loop != nullptr ? static_cast<int>(loop->count * loop->step) : 1;
}

class PanelPlacer {
 public:
  PanelPlacer(Nest& nest, TileProduct& product) : nest_(nest), product_(product) {}

  BufferId allocate(DType dtype, std::int64_t count, kernel::Space space) {
    // Equal scratch buffers would be taken for one.
    nest_.buffers.push_back({.role = Buffer::Role::scratch, .dtype = dtype, .count = count});
    const auto id = static_cast<BufferId>(nest_.buffers.size() - 1);
    allocations.emplace_back(Allocate{id, space});
    return id;
  }

  void share(TermId factor, Panel panel) {
    if (factor == no_term || product_.panels.contains(factor)) return;
    const DType dtype = nest_[factor].dtype;
    // A warp reads the lines of eight rows at once, or else eight neighbours in each of four steps.
    const int padding = std::max(16 / size_of(dtype), panel.is_along_sum ? 0 : 8);
    // Copies to lines that start on the first bank are faster.
    panel.is_swizzled = product_.form.unit_type && is_half(dtype) && panel.line_length() % 64 == 0;
    panel.pitch = panel.line_length() + (panel.is_swizzled ? 0 : padding);
    panel.buffer = allocate(dtype, std::int64_t{panel.slots} * panel.size(), kernel::Space::shared);
    product_.panels[factor] = panel;
  }

  void copy(TermId factor, Panel panel) {
    if (factor == no_term) return;
    panel.is_along_sum = lies_along(nest_, factor, panel.along, panel.across);
    share(factor, panel);
  }

  /// A core's lanes are rows, so its panels have those side by side.
  void keep(TermId factor, Panel panel) {
    panel.is_along_sum = false;
    panel.pitch = panel.width;
    panel.buffer = allocate(nest_[factor].dtype, panel.size(), kernel::Space::local);
    product_.panels[factor] = panel;
  }

  Block allocations;

 private:
  Nest& nest_;
  TileProduct& product_;
};

}  // namespace

void apply(const Tensorize& tensorize, LoopNest& loops) {
  const auto& [form, major, minor, depth, slots] = tensorize;
  Nest& nest = loops.edit();
  Block& kernel = loops.kernels.front();
  const int rows = tile_of(kernel, major);
  const int columns = tile_of(kernel, minor);
  TileProduct product{form, major, minor, depth, std::max(slots, 1)};
  PanelPlacer placer(nest, product);
  const Panel left{.across = major, .along = form.axis, .width = rows, .depth = depth};

  for (const ProductForm::Sum& sum : form.inner) {
    const ir::Var along = nest[sum.term].var;
    const auto whole = static_cast<int>(round_up(nest.indices.extent(along), unit_depth));
    const Panel fixed{.across = major, .along = along, .width = rows, .depth = whole};
    slots > 0 ? placer.copy(sum.left, fixed) : placer.keep(sum.left, fixed);
    if (slots > 0)
      placer.copy(
          sum.right,
          {.across = form.axis, .along = along, .width = depth, .depth = whole, .slots = slots});
  }
  for (const ProductForm::Sum& sum : form.sums) {
    if (slots == 0) {
      placer.keep(sum.left, left);
      product.totals =
          placer.allocate(nest[sum.term].dtype, rows * (round_up(loops.extent(minor), columns) + 2),
                          kernel::Space::local);
      continue;
    }
    placer.copy(
        sum.right,
        {.across = minor, .along = form.axis, .width = columns, .depth = depth, .slots = slots});
    if (!form.is_chain) {
      placer.copy(
          sum.left,
          {.across = major, .along = form.axis, .width = rows, .depth = depth, .slots = slots});
    } else if (!form.unit_type && sum.right != no_term) {
      // Only matrix units take a table from the registers in which they have left it.
      placer.share(sum.left, left);
    }
  }

  Block& body = inside_loops(kernel);
  const auto reduction =
      std::ranges::find_if(body, [](Statement& it) { return it.as<Reduction>(); });
  if (reduction == body.end()) fail("a kernel that has no sum is tensorised");
  *reduction = std::move(product);
  body.insert(reduction, placer.allocations.begin(), placer.allocations.end());
}

}  // namespace kiln::detail::passes::transform
