#pragma once

#include <memory>
#include <string>

#include "runtime/device/device_state.hpp"

namespace kiln::test {

/// Passes its work on to a real device's driver. A test overrides what it wants to change.
class ForwardingDriver : public detail::runtime::Driver {
 public:
  using Address = detail::runtime::Address;

  explicit ForwardingDriver(const Device& real)
      : info_(detail::state_of(real).info), real_(detail::state_of(real).driver()) {}

  [[nodiscard]] const detail::runtime::DeviceInfo& info() const override { return info_; }

  Address allocate(std::int64_t bytes) override { return real_.allocate(bytes); }
  void free(Address buffer, std::int64_t bytes) noexcept override { real_.free(buffer, bytes); }
  void upload(Address to, const void* from, std::int64_t bytes) override {
    real_.upload(to, from, bytes);
  }
  void download(void* to, Address from, std::int64_t bytes) override {
    real_.download(to, from, bytes);
  }
  void copy(Address to, Address from, std::int64_t bytes) override { real_.copy(to, from, bytes); }
  void zero(Address buffer, std::int64_t bytes) override { real_.zero(buffer, bytes); }
  void synchronize() override { real_.synchronize(); }

  std::string toolchain() override { return real_.toolchain(); }
  std::string compile(const detail::kernel::Kernel& kernel) override {
    return real_.compile(kernel);
  }
  std::unique_ptr<detail::runtime::Executable> load(const detail::kernel::Kernel& kernel,
                                                    const std::string& binary) override {
    return real_.load(kernel, binary);
  }

 protected:
  detail::runtime::DeviceInfo info_;

 private:
  Driver& real_;
};

}  // namespace kiln::test
