#pragma once

#include "passes/fourier/decompose.hpp"
#include "passes/linalg/calls/offload.hpp"
#include "passes/products/offload.hpp"

namespace kiln::detail::passes {

/// How the compiler asks for the libraries that a device has. Each may be empty.
struct Libraries {
  ProductLibraries products;
  LinalgLibraries linalg;
  FourierLibraries fourier;
};

}  // namespace kiln::detail::passes
