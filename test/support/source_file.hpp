#pragma once

#include <string>

namespace kiln::test {

/// Where a file or folder of the source tree is, given its path from the root. Tests that were
/// built elsewhere find the root as the working directory.
std::string source_path(const std::string& path);

/// The bytes of such a file.
std::string source_file(const std::string& path);

}  // namespace kiln::test
