#include "passes/transforms/find.hpp"

#include "ir/support.hpp"

namespace kiln::detail::passes::transform {
namespace {

/// Walks a tree down to one axis. `visit` says whether a statement was the one that it wanted.
class Search {
 public:
  using Visit = std::function<bool(Statement&, std::int64_t range)>;

  Search(LoopNest& loops, Axis axis, const Visit& visit) : axis_(axis), visit_(visit) {
    for (Block& kernel : loops.kernels) walk(kernel, 0, loops.extent(axis.var));
    if (!found_) fail("a transform names a loop of axis {} that does not exist", axis.var);
  }

 private:
  void walk(Block& block, int depth, std::int64_t range) {
    for (Statement& statement : block) {
      const For* loop = statement.as<For>();
      const Reduction* reduction = statement.as<Reduction>();
      if (loop == nullptr && reduction == nullptr) continue;
      const int inner = reduction != nullptr ? depth + 1 : depth;
      const bool on_axis = (loop != nullptr ? loop->axis : reduction->axis) == axis_.var;
      if (on_axis && inner == axis_.depth && visit_(statement, range)) {
        found_ = true;
      } else if (inner <= axis_.depth) {
        walk(*statement.body(), inner, on_axis && loop != nullptr ? span_of(*loop, range) : range);
      }
    }
  }

  Axis axis_;
  const Visit& visit_;
  bool found_ = false;
};

}  // namespace

void edit_loops(LoopNest& loops, const LoopName& name,
                const std::function<void(Statement&, std::int64_t)>& edit) {
  const Search search(loops, name.axis, [&](Statement& statement, std::int64_t range) {
    const For* loop = statement.as<For>();
    if (loop == nullptr || loop->step != name.step) return false;
    edit(statement, range);
    return true;
  });
}

void edit_reductions(LoopNest& loops, Axis axis,
                     const std::function<void(Reduction&, std::int64_t)>& edit) {
  const Search search(loops, axis, [&](Statement& statement, std::int64_t range) {
    auto* reduction = statement.as<Reduction>();
    if (reduction != nullptr) edit(*reduction, range);
    return reduction != nullptr;
  });
}

std::vector<Reduction*> row_reductions(Block& kernel) {
  std::vector<Reduction*> reductions;
  for (Statement& statement : inside_loops(kernel)) {
    if (auto* reduction = statement.as<Reduction>()) reductions.push_back(reduction);
  }
  if (reductions.empty()) fail("a transform of reductions is applied to a kernel that has none");
  return reductions;
}

Block& inside_grid(Block& kernel) {
  For* loop = kernel.front().as<For>();
  return loop != nullptr && loop->kind == LoopKind::grid ? inside_grid(loop->body) : kernel;
}

void enclose(Block& block, For loop) {
  loop.body = std::exchange(block, {});
  block.emplace_back(std::move(loop));
}

}  // namespace kiln::detail::passes::transform
