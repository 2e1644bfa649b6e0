#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ir/kernel/program.hpp"
#include "runtime/device/memory.hpp"

namespace kiln::detail::runtime {

/// Where one run of a gather or scatter reports an index out of range. Looking waits for the
/// device, so it is put off until a result is read.
class IndexReport {
 public:
  IndexReport(BufferRef buffer, const ir::IndexCheck& check)
      : buffer_(std::move(buffer)),
        operation_(check.operation),
        axis_(check.axis),
        extent_(check.extent),
        is_unsigned_(check.is_unsigned) {}

  [[nodiscard]] bool is_known_clean() const { return index_ == 0; }
  /// Waits for the answer.
  [[nodiscard]] bool failed() const;
  [[noreturn]] void raise() const;

 private:
  static constexpr std::int64_t unknown = INT64_MIN;

  BufferRef buffer_;
  std::string operation_;
  std::int64_t axis_, extent_;
  bool is_unsigned_;
  mutable std::atomic<std::int64_t> index_ = unknown;
};

/// The reports that a stored value depends on.
class IndexChecks {
 public:
  [[nodiscard]] bool empty() const { return reports_ == nullptr; }

  void add(std::shared_ptr<const IndexReport> report);
  void add(const IndexChecks& other);
  /// If there are many, waits for them and keeps only a failure.
  void bound();
  /// Throws `IndexError` if any has failed.
  void verify() const;

 private:
  using Reports = std::vector<std::shared_ptr<const IndexReport>>;
  void assign(Reports reports);

  std::shared_ptr<const Reports> reports_;
};

}  // namespace kiln::detail::runtime
