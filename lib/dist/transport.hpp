#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kiln/detail/dtype.hpp"

namespace kiln::detail::collective {

template <class Byte>
struct Message {
  int peer;
  Byte* data;
  std::int64_t bytes;
};
using Send = Message<const std::byte>;
using Receive = Message<std::byte>;

/// Moves bytes between the memories of a group's ranks, in the order of the device's other work.
class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// Messages between two ranks are matched in order. A rank may be its own peer.
  virtual void exchange(std::span<const Send> sends, std::span<const Receive> receives) = 0;
  /// Only the root reads `from`. Every rank writes `to`.
  virtual void broadcast(const std::byte* from, std::byte* to, std::int64_t bytes, int root) = 0;
  /// Takes the integers and floats of 32 and 64 bits.
  virtual void sum(const std::byte* from, std::byte* to, std::int64_t count, DType dtype) = 0;
};

}  // namespace kiln::detail::collective
