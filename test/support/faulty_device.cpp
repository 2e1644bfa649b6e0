#include "support/faulty_device.hpp"

#include <random>
#include <string>
#include <utility>

#include "kiln/error.hpp"
#include "support/forwarding_driver.hpp"

namespace kiln::test {
namespace {

using namespace detail::runtime;
using detail::kernel::Kernel;

class FaultyExecutable final : public Executable {
 public:
  FaultyExecutable(std::unique_ptr<Executable> real, Fault& fault)
      : real_(std::move(real)), fault_(fault) {}

  void launch(std::int64_t groups, std::span<const std::uint64_t> arguments,
              double work_ns) const override {
    if (fault_.strikes()) throw DeviceError("an injected failure to launch");
    real_->launch(groups, arguments, work_ns);
  }

  [[nodiscard]] const Executable& real() const { return *real_; }

 private:
  std::unique_ptr<Executable> real_;
  Fault& fault_;
};

class FaultyCommandGraph final : public CommandGraph {
 public:
  FaultyCommandGraph(std::vector<CommandNode> nodes, Fault& fault)
      : nodes_(std::move(nodes)), fault_(fault) {}

  void launch(std::span<const std::uint64_t> arguments) override {
    if (fault_.strikes()) throw DeviceError("an injected failure to launch");
    for (const CommandNode& node : nodes_) {
      std::vector<std::uint64_t> own;
      own.reserve(node.arguments.size());
      for (const std::size_t position : node.arguments) own.push_back(arguments[position]);
      dynamic_cast<const FaultyExecutable&>(*node.kernel).real().launch(node.groups, own, 0);
    }
  }

 private:
  std::vector<CommandNode> nodes_;
  Fault& fault_;
};

class FaultyDriver final : public ForwardingDriver {
 public:
  FaultyDriver(std::shared_ptr<Faults> faults, const FaultyDeviceOptions& options)
      : ForwardingDriver(device("cpu")),
        faults_(std::move(faults)),
        has_command_graphs_(options.has_command_graphs),
        toolchain_(options.toolchain != nullptr ? options.toolchain
                                                : std::to_string(std::random_device()())) {
    info_.id = "faulty:0";
    info_.has_double = options.has_double;
  }

  Address allocate(std::int64_t bytes) override {
    return faults_->allocation.strikes() ? 0 : ForwardingDriver::allocate(bytes);
  }

  std::string toolchain() override { return toolchain_; }
  std::string compile(const Kernel& kernel) override {
    if (faults_->compilation.strikes()) throw DeviceError("an injected failure to compile");
    return ForwardingDriver::compile(kernel);
  }
  std::unique_ptr<Executable> load(const Kernel& kernel, const std::string& binary) override {
    return std::make_unique<FaultyExecutable>(ForwardingDriver::load(kernel, binary),
                                              faults_->launch);
  }
  std::unique_ptr<CommandGraph> command_graph(const std::vector<CommandNode>& nodes) override {
    return has_command_graphs_ ? std::make_unique<FaultyCommandGraph>(nodes, faults_->launch)
                               : nullptr;
  }

 private:
  std::shared_ptr<Faults> faults_;
  bool has_command_graphs_;
  std::string toolchain_;
};

}  // namespace

FaultyDevice::FaultyDevice(const FaultyDeviceOptions& options)
    : device(
          device_of(detail::DeviceState::adopt(std::make_unique<FaultyDriver>(faults, options)))) {}

void FaultyDevice::limit_memory(std::int64_t bytes) const {
  detail::state_of(device).pool.set_limit(bytes);
}

}  // namespace kiln::test
