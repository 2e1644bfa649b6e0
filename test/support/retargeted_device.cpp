#include "support/retargeted_device.hpp"

#include "ir/kernel/verify.hpp"
#include "support/forwarding_driver.hpp"

namespace kiln::test {
namespace {

class RetargetedDriver final : public ForwardingDriver {
 public:
  RetargetedDriver(const Device& real, const detail::ir::Target& target) : ForwardingDriver(real) {
    info_.id = "retargeted_" + info_.id;
    info_.target = target;
  }

  std::string compile(const detail::kernel::Kernel& kernel) override {
    verify(kernel, info_.target);
    return ForwardingDriver::compile(kernel);
  }
};

}  // namespace

Device retargeted(const Device& real, const detail::ir::Target& target) {
  return device_of(detail::DeviceState::adopt(std::make_unique<RetargetedDriver>(real, target)));
}

}  // namespace kiln::test
