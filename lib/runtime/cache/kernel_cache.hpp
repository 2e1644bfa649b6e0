#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kiln/device.hpp"
#include "runtime/device/backend.hpp"
#include "runtime/support/hash.hpp"

namespace kiln::detail::runtime {

/// How to make one kernel, generated or a user's, on one device.
struct Recipe {
  std::string name;
  Digest contents;
  std::function<std::string()> compile;
  std::function<std::unique_ptr<Executable>(const std::string& binary)> load;
};

/// The kernel must outlive the recipe.
Recipe recipe_for(const kernel::Kernel& kernel, DeviceState& device);

/// Gives each recipe's kernel from memory, from the disk cache or from the compiler. Those that are
/// missing are made in parallel, and once even if several threads want them.
std::vector<std::shared_ptr<const Executable>> obtain(std::span<const Recipe> recipes,
                                                      DeviceState& device);

}  // namespace kiln::detail::runtime
