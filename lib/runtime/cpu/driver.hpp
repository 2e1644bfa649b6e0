#pragma once

#include <memory>

#include "runtime/device/backend.hpp"

namespace kiln::detail::runtime::cpu {

/// The host, using registers of at most this size: 32 keeps an AVX-512 processor to AVX2.
/// `discover_cpu` takes the limit from `KILN_CPU_ISA`, which is `avx512`, `avx2` or `sse4`.
std::unique_ptr<Driver> make_driver(int max_vector_bytes);

}  // namespace kiln::detail::runtime::cpu
