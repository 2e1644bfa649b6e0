#pragma once

#include "input_file.hpp"
#include "kiln/archives.hpp"
#include "kiln/error.hpp"
#include "runtime/graph/pending.hpp"

/// Aborts unless `load` refuses the file with an `IoError`, or its tensors take at most `growth`
/// times as many bytes as it does.
template <class Load>
void check_archive(Load load, const std::uint8_t* data, std::size_t size, std::size_t growth) {
  using namespace kiln::detail;
  const kiln::DeviceScope on_cpu{kiln::device("cpu")};
  std::size_t bytes = 0;
  try {
    for (const auto& [name, tensor] : load(file_holding(data, size)))
      bytes += runtime::type_of(Access::peek(tensor)).bytes();
  } catch (const kiln::IoError&) {
    return;
  }
  if (bytes > growth * size) std::abort();
}
