#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <string>

/// The path of a file in memory that holds a fuzzer's input.
inline std::string file_holding(const std::uint8_t* data, std::size_t size) {
  static const int file = memfd_create("fuzz", 0);
  const auto bytes = static_cast<off_t>(size);
  if (ftruncate(file, bytes) != 0 || pwrite(file, data, size, 0) != bytes) std::abort();
  return "/proc/self/fd/" + std::to_string(file);
}
