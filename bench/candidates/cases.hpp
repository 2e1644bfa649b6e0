#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kiln::bench {

struct Case {
  std::string name;  ///< the program and its shape
  std::string kir;
};

/// `each` shapes for every program, drawn from the seed, with up to `most_elements` in an input.
std::vector<Case> draw_cases(std::uint64_t seed, int each, std::int64_t most_elements);

}  // namespace kiln::bench
