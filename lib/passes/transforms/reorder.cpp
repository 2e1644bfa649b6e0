// Loop interchange. Rows are independent and their loops are perfectly nested, so any order is
// legal that keeps the loops of each axis in theirs.

#include <algorithm>

#include "ir/support.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {

void apply(const Reorder& reorder, LoopNest& loops) {
  for (Block& kernel : loops.kernels) {
    std::vector<For> order;
    while (kernel.size() == 1 && kernel.front().as<For>() != nullptr) {
      order.push_back(std::move(*kernel.front().as<For>()));
      kernel = std::exchange(order.back().body, {});
    }
    auto next = order.begin();
    for (const LoopName& name : reorder.loops) {
      const auto loop = std::ranges::find(next, order.end(), name.axis.var, &For::axis);
      if (loop == order.end() || loop->step != name.step)
        fail("a loop is moved outside another loop of its own axis");
      std::rotate(next++, loop, loop + 1);
    }
    for (; !order.empty(); order.pop_back()) enclose(kernel, std::move(order.back()));
  }
}

}  // namespace kiln::detail::passes::transform
