// Prints the graph of one expression, which docs/walkthrough.md follows to machine code.

#include <iostream>
#include <kiln/kiln.hpp>
#include <vector>

namespace kl = kiln;

int main() {
  const auto x = kl::name(kl::tensor(std::vector<float>(1 << 22, 1.0F)), "x");
  const auto squares = kl::name(kl::sum(x * x), "squares");
  const auto y = kl::name(-(-x) / kl::sqrt(squares), "y");
  std::cout << kl::dump(kl::Stage::graph, y);
}
