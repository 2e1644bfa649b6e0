#pragma once

#include <cstdint>

namespace example {

/// Shows a bar on the terminal after step `done` of `total`. Kiln runs behind the program, so each
/// time the bar grows this waits for the work that has been started.
void show_progress(std::int64_t done, std::int64_t total);

}  // namespace example
