#pragma once

#include <string>

namespace kiln::test {

/// The bytes of a file of the source tree, by its path from the root. Tests that were built
/// elsewhere find the root as the working directory.
std::string source_file(const std::string& path);

}  // namespace kiln::test
