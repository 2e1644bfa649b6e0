#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "kiln/any_tensor.hpp"
#include "runtime/support/file.hpp"

// What the writers of all formats share.

namespace kiln::detail::runtime {

/// A value's elements in host memory: its own buffer, or else a copy.
class HostElements {
 public:
  /// Computes the value, which must outlive this.
  explicit HostElements(const Handle& value);

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  std::unique_ptr<char[]> copy_;
  std::string_view bytes_;
};

/// Computes the tensors together, and throws any error that they hold.
void compute_all(const std::map<std::string, AnyTensor>& tensors);

/// Has `write` make a user's file, which is replaced whole or not at all. A link stays a link, and
/// a pipe or a device is written directly.
void save_file(const std::string& path, const std::function<void(const File&)>& write);

}  // namespace kiln::detail::runtime
