#pragma once

#include <string>
#include <vector>

namespace kiln::detail::runtime {

/// A back end that has no device, and why.
struct MissingBackend {
  std::string name;
  std::string problem;
};

std::vector<MissingBackend> missing_backends();

}  // namespace kiln::detail::runtime
