#pragma once

#include <functional>

#include "runtime/device/backend.hpp"

namespace kiln::detail::runtime {

/// A driver that compiles C, so that Kiln's kernels take the same way as its users' do.
class SourceDriver : public Driver {
 public:
  explicit SourceDriver(DeviceInfo info) : info_(std::move(info)) {}

  [[nodiscard]] const DeviceInfo& info() const final { return info_; }
  std::string compile(const kernel::Kernel& kernel) final;
  std::unique_ptr<Executable> load(const kernel::Kernel& kernel, const std::string& binary) final;

 protected:
  /// Generated source needs nothing of the language's run-time library, which may save time.
  virtual std::string compile_generated(const std::string& source) {
    return compile_source(source);
  }

 private:
  DeviceInfo info_;
};

/// Calls `open` for each of `count` devices. One that throws a `DeviceError` is left out, and if
/// all are, the first error, or else `none`, is the problem.
Discovery discover_each(int count, const std::string& none,
                        const std::function<std::unique_ptr<Driver>(int index)>& open);

}  // namespace kiln::detail::runtime
