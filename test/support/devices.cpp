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

/// The tests that stand for their suites, which then count as shared. These need few kernels.
const std::set<std::string> representatives{
    "Advect.ConvergesAtItsOrder",
    "ChangingShapes.GetAnExactPlanWhereOneKeepsComingBack",
    "Corners.AreThoseOfARectangle",
    "Derivatives.OfFunctionsOfTwoThatBroadcast",
    "Factors.SolveTriangular",
    "Fft.FusesAWindowAndAMagnitude",
    "FftLengths.OfColumns",
    "Gradients.ComeWithExtraOutputs",
    "Interface.RunsNothingAtTheCall",
    "LargeProducts.KeepEveryBitOfAFloatUnlessTf32IsSet",
    "LatticeBoltzmann.DampsAShearWaveAsItsViscositySays",
    "Linalg.TakesPowers",
    "LongJoins.TakePendingPartsOfManyLengths",
    "LongScans.ProductsLeaveTheRangeOnlyInTheirResults",
    "MaskedReductions.TakeExpressionsOfOneMaskWithoutCounting",
    "MatrixGradients.OfADeterminantAreItsCofactorsAtAnyScale",
    "Networks.MaxPoolGivesItsGradientToTheFirstOfEquals",
    "Numbers.ContractOnlyUnnamedProducts",
    "ParticleSet.ReordersAllColumnsInOneKernel",
    "PlainLoops.LookUpTablesInSlicesThatGrow",
    "PlainLoops.PlanOnceAndUpdateInPlace",
    "PlainLoops.ReportABadIndexOnlyWhereItIsUsed",
    "PlainLoops.TakeLengthsThatChange",
    "PlainLoops.ThatWalkOneAxisAreOneKernel",
    "Printing.ComputesOnlyTheEdgesOfAHugeTensor",
    "ProductChains.KernelSumsNeedNoSoftmax",
    "Products.ConvolveWithUnequalPadding",
    "Ranges.TheSignOfAComplexZeroHasAGradient",
    "Rows.AroundPowersOfTwo",
    "Selection.RunsAlongAnyAxisAndServesAnySliceOfTheStart",
    "Subscripts.AssignSlices",
    "Tensors.ShareANamedExpression",
    "ViewChains.StoreAViewWhoseIndexWouldOverflow",
};

/// The names of a suite's tests in one configuration, but for those that stand for them all. In a
/// shared suite that has none, the first does.
std::vector<std::string> left_out(const testing::TestSuite& suite, const std::string& ending) {
  std::vector<std::string> names;
  for (int i = 0; i < suite.total_test_count(); ++i) {
    const std::string name = std::string(suite.name()) + '.' + suite.GetTestInfo(i)->name();
    if (name.ends_with(ending)) names.push_back(name);
  }
  const auto is_representative = [](const std::string& name) {
    return representatives.contains(name.substr(0, name.find('/')));
  };
  if (std::erase_if(names, is_representative) > 0) return names;
  if (names.empty() || !shared_suites().contains(suite.name())) return {};
  return {names.begin() + 1, names.end()};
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
  if (wants_all || GTEST_FLAG_GET(filter) != "*") return;
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  std::string filter = "*-";
  for (const Configuration& configuration : configurations()) {
    if (!compiles_slowly(configuration.device)) continue;
    const std::string ending = '/' + configuration_name({configuration, 0});
    // An operation takes a kernel or more without fusion, so that is left to the random programs.
    if (!configuration.fuse && !shared_suites().empty()) filter += '*' + ending + ':';
    for (int i = 0; i < tests.total_test_suite_count(); ++i) {
      for (const std::string& name : left_out(*tests.GetTestSuite(i), ending)) filter += name + ':';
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
