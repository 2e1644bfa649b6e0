#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "kiln/detail/dtype.hpp"
#include "kiln/detail/handle.hpp"

namespace kiln::detail {

/// The element-wise formula of an optimiser.
class UpdateRule {
 public:
  /// Takes a gradient, and replaces a weight and its averages with their next values.
  using Formula =
      std::function<void(const Handle& gradient, Handle& weight, std::span<Handle> averages)>;

  UpdateRule() = default;
  UpdateRule(const UpdateRule&) = delete;
  UpdateRule& operator=(const UpdateRule&) = delete;
  virtual ~UpdateRule() = default;

  /// The names of the averages that are kept for each weight. They start as zeros.
  [[nodiscard]] virtual std::vector<std::string_view> averages() const = 0;
  /// The formula for tensors of one real type, in the step with that number, from 1 on. They share
  /// its scalars, of which a kernel can take only so many.
  [[nodiscard]] virtual Formula formula(DType type, double rate, std::int64_t step) const = 0;
};

}  // namespace kiln::detail
