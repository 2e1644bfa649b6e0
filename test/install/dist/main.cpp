#include <iostream>
#include <kiln/dist.hpp>
#include <kiln/kiln.hpp>

int main() {
  const auto world = kiln::dist::world();
  const kiln::Tensor<int> x = world.shard(kiln::tensor<int>({1, 2, 3, 4}));
  std::cout << world.all_reduce(kiln::sum(x * x)).item();
}
