#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "kiln/create.hpp"
#include "kiln/device.hpp"
#include "kiln/eval.hpp"
#include "kiln/math.hpp"

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::ExitedWithCode;
using testing::HasSubstr;
using testing::Not;

/// A variable for the fresh process of a death test, since Kiln reads each only once.
class InFreshProcess {
 public:
  InFreshProcess(const char* name, const std::string& value) : name_(name) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    ::setenv(name, value.c_str(), 0);
  }
  ~InFreshProcess() { ::unsetenv(name_); }

 private:
  const char* name_;
};

Tensor<float> stored() { return tensor(std::vector<float>(8, 2.0F)); }

[[noreturn]] void record_a_long_chain() {
  const DeviceScope scope("cpu");
  Tensor<float> x = stored();
  for (int i = 0; i < 200; ++i) x = sqrt(x);
  std::exit(0);
}

[[noreturn]] void evaluate_around_a_fork() {
  const DeviceScope scope("cpu");
  eval(sqrt(stored()));
  if (::fork() == 0) {
    eval(sqrt(stored()));
    eval(floor(stored()));
    std::exit(0);
  }
  int status = 1;
  ::wait(&status);
  eval(ceil(stored()));
  std::exit(status == 0 ? 0 : 1);
}

TEST(ObserveDeathTest, TheLogSaysWhyAValueIsEvaluatedEarly) {
  const InFreshProcess debug("KILN_DEBUG", "1");
  EXPECT_EXIT(record_a_long_chain(), ExitedWithCode(0), "early: its chain of pending operations");
}

TEST(ObserveDeathTest, AForkedChildLeavesTheTraceAlone) {
  const std::string path = testing::TempDir() + "kiln-trace-" + std::to_string(::getpid());
  const InFreshProcess trace("KILN_TRACE", path);
  EXPECT_EXIT(evaluate_around_a_fork(), ExitedWithCode(0), "");
  std::ifstream in(path);
  const std::string text(std::istreambuf_iterator<char>(in), {});
  std::filesystem::remove(path);
  EXPECT_THAT(text, AllOf(HasSubstr("sqrt"), HasSubstr("ceil"), Not(HasSubstr("floor"))));
  EXPECT_THAT(text, EndsWith("]}\n"));
  EXPECT_EQ(text.find("traceEvents"), text.rfind("traceEvents"));
}

}  // namespace
}  // namespace kiln::test
