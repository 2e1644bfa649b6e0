#include "support/devices.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <set>
#include <sstream>

namespace kiln::test {
namespace {

std::set<std::string>& shared_suites() {
  static std::set<std::string> suites;
  return suites;
}

/// The test that stands for its suite, if that is not the first. These need few kernels.
const std::set<std::string> representatives{
    "Derivatives.OfFunctionsOfTwoThatBroadcast",
    "Factors.SolveTriangular",
    "Fft.FusesAWindowAndAMagnitude",
    "FftLengths.OfColumns",
    "Gradients.ComeWithExtraOutputs",
    "Interface.RunsNothingAtTheCall",
    "LargeProducts.KeepEveryBitOfAFloatUnlessTf32IsSet",
    "Linalg.TakesPowers",
    "LongScans.ProductsLeaveTheRangeOnlyInTheirResults",
    "Networks.MaxPoolGivesItsGradientToTheFirstOfEquals",
    "Numbers.ContractOnlyUnnamedProducts",
    "Printing.ComputesOnlyTheEdgesOfAHugeTensor",
    "Products.ConvolveWithUnequalPadding",
    "Ranges.TheSignOfAComplexZeroHasAGradient",
    "Rows.AroundPowersOfTwo",
    "Subscripts.AssignSlices",
    "Tensors.ShareANamedExpression",
    "ViewChains.StoreAViewWhoseIndexWouldOverflow",
};

/// Without fusion, even one test of these takes many kernels.
const std::set<std::string> fused_only{"Derivatives", "Functions", "Rows"};

/// The names of a suite's tests in one configuration, but for the one that stands for them all.
std::vector<std::string> left_out(const testing::TestSuite& suite, const std::string& ending) {
  std::vector<std::string> names;
  for (int i = 0; i < suite.total_test_count(); ++i) {
    const std::string name = std::string(suite.name()) + '.' + suite.GetTestInfo(i)->name();
    if (name.ends_with(ending)) names.push_back(name);
  }
  const auto chosen = std::ranges::find_if(names, [](const std::string& name) {
    return representatives.contains(name.substr(0, name.find('/')));
  });
  const bool runs_one = ending.ends_with("_fused") || !fused_only.contains(suite.name());
  if (runs_one && !names.empty()) names.erase(chosen != names.end() ? chosen : names.begin());
  return names;
}

}  // namespace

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

bool compiles_slowly(const Device& device) {
  return device.backend() == "opencl" && !device.is_gpu();
}

bool share_on_slow_devices(const char* suite) { return shared_suites().insert(suite).second; }

void choose_share_for_slow_devices() {
  const char* all = std::getenv("KILN_TEST_ALL");
  const bool wants_all = all != nullptr && std::string_view(all) == "1";
  if (shared_suites().empty() || wants_all || GTEST_FLAG_GET(filter) != "*") return;
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  std::string filter = "*-";
  for (const Configuration& configuration : configurations()) {
    if (!compiles_slowly(configuration.device)) continue;
    const std::string ending = '/' + configuration_name({configuration, 0});
    for (int i = 0; i < tests.total_test_suite_count(); ++i) {
      const testing::TestSuite& suite = *tests.GetTestSuite(i);
      if (!shared_suites().contains(suite.name())) continue;
      for (const std::string& name : left_out(suite, ending)) filter += name + ':';
    }
  }
  GTEST_FLAG_SET(filter, filter);
}

std::string configuration_name(const testing::TestParamInfo<Configuration>& info) {
  std::string name = info.param.device.id();
  std::erase(name, ':');
  return name + (info.param.fuse ? "_fused" : "_unfused");
}

}  // namespace kiln::test
