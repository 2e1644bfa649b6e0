#include <iostream>
#include <kiln/kiln.hpp>

int main() {
  const kiln::Tensor<int> x = kiln::tensor<int>({1, 2, 3, 4});
  std::cout << kiln::sum(x * x).item();
}
