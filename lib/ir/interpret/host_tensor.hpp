#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/literal.hpp"
#include "ir/type.hpp"

namespace kiln::detail::ir {

/// One element of any type. Only a complex one has an imaginary part.
struct Element {
  Literal real;
  Literal imag = {DType::boolean, 0};

  [[nodiscard]] bool is_complex() const { return is_float(imag.dtype); }
  bool operator==(const Element&) const = default;
};

/// A tensor's elements in row-major order, laid out as on a device.
struct HostTensor {
  /// All zeros.
  explicit HostTensor(const Type& type) : type(type), bytes(type.bytes()) {}

  [[nodiscard]] Element at(std::int64_t index) const;
  void set(std::int64_t index, const Element& value);
  bool operator==(const HostTensor&) const = default;

  Type type;
  std::vector<std::byte> bytes;
};

}  // namespace kiln::detail::ir
