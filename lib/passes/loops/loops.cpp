#include "passes/loops/loops.hpp"

#include <algorithm>

#include "ir/support.hpp"

namespace kiln::detail::passes {

const For* first_loop_of(const Block& block, ir::Var axis) {
  for (const Statement& statement : block) {
    const For* loop = statement.as<For>();
    if (loop != nullptr && loop->axis == axis) return loop;
    if (statement.body() == nullptr) continue;
    if (const For* inner = first_loop_of(*statement.body(), axis)) return inner;
  }
  return nullptr;
}

std::int64_t trips_of(const For& loop, std::int64_t range) {
  return loop.count > 0 ? loop.count : ceil_div(range, loop.step);
}

std::int64_t span_of(const For& loop, std::int64_t range) {
  const std::int64_t steps =
      loop.deals_chunks() ? ceil_div(ceil_div(range, loop.step), loop.count) : 1;
  return steps * loop.step;
}

std::vector<int> group_shape(const Block& kernel) {
  std::vector<int> shape;
  for_each<For>(kernel, [&](const For& loop) {
    if (loop.kind != LoopKind::thread) return;
    shape.resize(std::max<std::size_t>(shape.size(), loop.dimension + 1), 1);
    shape[loop.dimension] = static_cast<int>(loop.count);
  });
  return shape;
}

}  // namespace kiln::detail::passes
