#include "support/gpu_backends.hpp"

#include <cstdlib>
#include <map>

namespace kiln::test {

void OnGpuBackends::SetUp() {
  const char* wanted = std::getenv("KILN_TEST_DEVICES");
  const bool chosen = wanted != nullptr && *wanted != '\0';
  if (chosen && std::string(wanted).find(GetParam()) == std::string::npos) {
    GTEST_SKIP() << "not in KILN_TEST_DEVICES";
  }
  static auto& found = *new std::map<std::string, detail::runtime::Discovery>;
  const auto [entry, added] = found.try_emplace(GetParam());
  detail::runtime::Discovery& discovery = entry->second;
  if (added) {
    discovery = is_cuda() ? detail::runtime::discover_cuda() : detail::runtime::discover_opencl();
  }
  ASSERT_FALSE(chosen && discovery.drivers.empty()) << discovery.problem;
  if (discovery.drivers.empty()) GTEST_SKIP() << discovery.problem;
  driver_ = discovery.drivers.front().get();
}

}  // namespace kiln::test
