#include "support/devices.hpp"

#include <cstdlib>
#include <ostream>
#include <sstream>

namespace kiln::test {

std::ostream& operator<<(std::ostream& out, const Configuration& configuration) {
  return out << configuration.device << (configuration.fuse ? ", fused" : ", unfused");
}

std::vector<Device> test_devices() {
  const char* wanted = std::getenv("KILN_TEST_DEVICES");
  if (wanted == nullptr || *wanted == '\0') return devices();
  // A name that is not there throws, so that a run for one device cannot pass by testing nothing.
  std::vector<Device> chosen;
  std::istringstream names(wanted);
  for (std::string name; std::getline(names, name, ',');) chosen.push_back(device(name));
  return chosen;
}

std::vector<Configuration> configurations(bool unfused_too) {
  std::vector<Configuration> all;
  for (const Device& device : test_devices()) {
    all.push_back({device, true});
    if (unfused_too) all.push_back({device, false});
  }
  return all;
}

std::string configuration_name(const testing::TestParamInfo<Configuration>& info) {
  std::string name = info.param.device.id();
  std::erase(name, ':');
  return name + (info.param.fuse ? "_fused" : "_unfused");
}

}  // namespace kiln::test
