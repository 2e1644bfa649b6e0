#include "runtime/device/backend.hpp"

#include <chrono>

#include "ir/support.hpp"

namespace kiln::detail::runtime {
namespace {

class HostEvent final : public Event {
 public:
  [[nodiscard]] bool reached() const override { return true; }
  void wait() const override {}
  [[nodiscard]] double ns_since(const Event& earlier) const override {
    const auto elapsed = time_ - dynamic_cast<const HostEvent&>(earlier).time_;
    return std::chrono::duration<double, std::nano>(elapsed).count();
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

[[noreturn]] void takes_no_source(const DeviceInfo& device) {
  fail<DeviceError>("{} runs neither CUDA C nor OpenCL C", device.id);
}

}  // namespace

std::string Driver::compile_source(const std::string& /*source*/) { takes_no_source(info()); }

std::unique_ptr<Executable> Driver::load_source(const EntryPoint& /*entry*/,
                                                const std::string& /*binary*/) {
  takes_no_source(info());
}

std::unique_ptr<Event> Driver::record() {
  synchronize();
  return std::make_unique<HostEvent>();
}

#if !KILN_WITH_CUDA
Discovery discover_cuda() { return {.problem = "Kiln was built without CUDA: " KILN_CUDA_PROBLEM}; }

void finish_cuda_stream(void* stream) {
  if (stream != nullptr) fail<DeviceError>("{}", discover_cuda().problem);
}
#endif

#if !KILN_WITH_OPENCL
Discovery discover_opencl() {
  return {.problem = "Kiln was built without OpenCL: " KILN_OPENCL_PROBLEM};
}
#endif

}  // namespace kiln::detail::runtime
