#pragma once

#include <utility>

#include "kiln/detail/export.hpp"

namespace kiln::detail {

/// A value of the runtime's graph: stored, or still to be computed.
struct PendingNode;

KILN_API void retain(PendingNode* node) noexcept;
KILN_API void release(PendingNode* node) noexcept;

/// A counted reference to a value. Null when default-constructed or moved from.
class Handle {
 public:
  Handle() = default;
  /// Takes over one reference.
  explicit Handle(PendingNode* node) noexcept : node_(node) {}
  Handle(const Handle& other) noexcept : node_(other.node_) {
    if (node_ != nullptr) retain(node_);
  }
  Handle(Handle&& other) noexcept : node_(other.detach()) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~Handle() {
    if (node_ != nullptr) release(node_);
  }

  [[nodiscard]] PendingNode* get() const noexcept { return node_; }
  /// Gives up the reference without releasing it.
  [[nodiscard]] PendingNode* detach() noexcept { return std::exchange(node_, nullptr); }
  explicit operator bool() const noexcept { return node_ != nullptr; }

 private:
  PendingNode* node_ = nullptr;
};

/// Says that a new `Tensor` holds this value. That fixes its device, and may start pending work.
KILN_API void created(const Handle& value);

}  // namespace kiln::detail
