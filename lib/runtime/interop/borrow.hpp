#pragma once

#include <cstdint>

#include "ir/type.hpp"
#include "kiln/interop.hpp"

namespace kiln::detail::runtime {

/// `kiln::borrow` on behalf of an operation, with the element at index 0 some bytes past `pointer`.
/// An OpenCL buffer needs that, since nothing can be added to its handle.
Handle borrow(const char* operation, const ir::Type& type, const void* pointer,
              std::uint64_t byte_offset, const BorrowOptions& options);

}  // namespace kiln::detail::runtime
