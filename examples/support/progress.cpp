#include "support/progress.hpp"

#include <unistd.h>

#include <iostream>
#include <kiln/device.hpp>
#include <string>

namespace example {

void show_progress(std::int64_t done, std::int64_t total) {
  constexpr std::int64_t width = 50;
  const std::int64_t filled = done * width / total;
  if (filled == (done - 1) * width / total || isatty(STDERR_FILENO) == 0) return;
  kiln::synchronize();
  std::cerr << "\r[" << std::string(filled, '#') << std::string(width - filled, ' ') << "] " << done
            << '/' << total << (done == total ? "\n" : "");
}

}  // namespace example
