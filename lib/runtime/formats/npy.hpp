#pragma once

#include <string>

#include "runtime/formats/npy_header.hpp"
#include "runtime/formats/reader.hpp"

// The parts of a .npy file, which is also an entry of a .npz file.

namespace kiln::detail::runtime {

/// Reads all that comes before the elements, and checks that the reader has enough left for them.
NpyHeader read_npy_header(Reader& reader);

Handle read_npy_elements(Reader& reader, const NpyHeader& header);

/// All that comes before the elements, in version 1.0, which holds any shape of a tensor.
std::string npy_preamble(const ir::Type& type);

}  // namespace kiln::detail::runtime
