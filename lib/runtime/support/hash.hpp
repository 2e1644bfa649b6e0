#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "ir/kernel/kernel.hpp"

namespace kiln::detail::runtime {

/// 128 bits, which are taken to be equal only for equal contents.
struct Digest {
  std::uint64_t high = 0, low = 0;
  bool operator==(const Digest&) const = default;
};

Digest digest(std::string_view bytes);
Digest digest(const kernel::Kernel& kernel);

/// A quick hash for tables.
std::uint64_t hash(std::span<const std::uint64_t> words);

/// Differs between any two builds of Kiln, so that a changed code generator never meets
/// the binaries of an old one.
Digest build_id();

}  // namespace kiln::detail::runtime
