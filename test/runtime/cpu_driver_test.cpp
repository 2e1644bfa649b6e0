#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <numeric>
#include <thread>

#include "codegen/llvm/emit.hpp"
#include "kiln/error.hpp"
#include "runtime/cpu_kernel.hpp"

namespace kiln::detail::test {
namespace {

using kernel::Opcode;
using testing::HasSubstr;
using testing::Not;
using enum DType;

/// Adds each group's number to its element, so that a group run twice or never shows.
RawKernel numbering() {
  RawKernel k;
  const auto group = k.add(Opcode::group_id);
  k.store({0}, group, k.compute(ScalarOp::add, i32, {k.load({k.global(i32)}, 1, group), group}));
  return k;
}

bool numbers_right(const runtime::Executable& executable, int groups, double work_ns) {
  std::vector<int> got(groups, 0);
  std::vector<int> wanted(groups);
  std::iota(wanted.begin(), wanted.end(), 0);
  executable.launch(groups, std::vector{address(got.data())}, work_ns);
  return got == wanted;
}

/// x * x + x, streamed.
RawKernel streaming(int lanes) {
  RawKernel k;
  const auto x = k.load({k.global(f32)}, lanes, k.constant(0));
  const auto y = k.compute(ScalarOp::add, f32, {k.compute(ScalarOp::mul, f32, {x, x}), x});
  k.store({.array = k.global(f32), .aligned = true, .streaming = true}, k.constant(0), y);
  return k;
}

/// Mappings cannot be counted instead, since neighbours merge.
std::uint64_t executable_bytes() {
  std::ifstream maps("/proc/self/maps");
  std::uint64_t bytes = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" r-xp ") == std::string::npos) continue;
    const std::string end = line.substr(line.find('-') + 1);
    bytes += std::stoull(end, nullptr, 16) - std::stoull(line, nullptr, 16);
  }
  return bytes;
}

class CpuDriver : public testing::Test {
 protected:
  std::unique_ptr<runtime::Driver> driver = runtime::cpu::make_driver(64);
  RawKernel kernel = numbering();
  std::string object = driver->compile(kernel);
};

TEST_F(CpuDriver, RunsEveryGroupOnce) {
  const auto executable = driver->load(kernel, object);
  for (const int groups : {1, 2, 3, 1001}) {
    for (const double work_ns : {0.0, 5e4, 1e9})
      EXPECT_TRUE(numbers_right(*executable, groups, work_ns));
  }
}

TEST_F(CpuDriver, ServesManyThreadsAtOnce) {
  const auto shared = driver->load(kernel, object);
  std::vector<std::jthread> threads(6);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      EXPECT_EQ(driver->compile(kernel), object);
      EXPECT_TRUE(numbers_right(*driver->load(kernel, object), 500, 1e9));
      EXPECT_TRUE(numbers_right(*shared, 500, 5e4));
    });
  }
}

TEST_F(CpuDriver, WorksOnBothSidesOfAFork) {
  const auto executable = driver->load(kernel, object);
  ASSERT_TRUE(numbers_right(*executable, 100, 1e9));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const auto fresh = driver->load(kernel, driver->compile(kernel));
    _exit(numbers_right(*executable, 100, 1e9) && numbers_right(*fresh, 100, 1e9) ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(numbers_right(*executable, 100, 1e9));
}

TEST_F(CpuDriver, DroppedExecutablesFreeTheirCode) {
  auto executable = driver->load(kernel, object);
  const std::uint64_t with_one = executable_bytes();
  for (int i = 0; i < 20; ++i) executable = driver->load(kernel, object);
  executable.reset();
  EXPECT_LT(executable_bytes(), with_one);
}

TEST_F(CpuDriver, RefusesWhatIsNotThisKernelsObject) {
  EXPECT_THROW(driver->load(kernel, ""), DeviceError);
  EXPECT_THROW(driver->load(kernel, "not an object file"), DeviceError);
  EXPECT_THROW(driver->load(kernel, object.substr(0, object.size() / 2)), DeviceError);
  kernel.name = "other";
  EXPECT_THROW(driver->load(kernel, object), DeviceError);
}

TEST_F(CpuDriver, AllocatesOnCacheLinesOrGivesZero) {
  for (const std::int64_t bytes : {1, 100, (4 << 20) - 1, 4 << 20, (6 << 20) + 1}) {
    const runtime::Address buffer = driver->allocate(bytes);
    ASSERT_NE(buffer, 0U);
    EXPECT_EQ(buffer % 64, 0U);
    driver->zero(buffer, bytes);
    char last = 1;
    driver->download(&last, buffer + bytes - 1, 1);
    EXPECT_EQ(last, 0);
    driver->free(buffer, bytes);
  }
  EXPECT_EQ(driver->allocate(std::int64_t{1} << 60), 0U);
}

void compile_and_run() {
  const auto driver = runtime::cpu::make_driver(64);
  const RawKernel k = numbering();
  if (!numbers_right(*driver->load(k, driver->compile(k)), 100, 1e9)) _exit(1);
}

TEST(CpuDriverDeathTest, CompilesWhileTheProgramExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, in which LLVM has not yet run
  const auto program = [] {
    alarm(60);
    std::atexit(compile_and_run);
    compile_and_run();
    std::exit(0);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), "");
}

#ifdef __x86_64__
TEST(CpuCode, UsesWholeRegistersStreamsAndDoesNotContract) {
  const std::string wide = codegen::llvm_assembly(streaming(16), ir::cpu_target(64));
  EXPECT_THAT(wide, HasSubstr("vmovntps\t%zmm"));
  EXPECT_THAT(wide, HasSubstr("sfence"));
  EXPECT_THAT(wide, Not(HasSubstr("ymm")));
  EXPECT_THAT(wide, Not(HasSubstr("vfmadd")));
  const std::string narrow = codegen::llvm_assembly(streaming(8), ir::cpu_target(32));
  EXPECT_THAT(narrow, HasSubstr("vmovntps\t%ymm"));
  EXPECT_THAT(narrow, Not(HasSubstr("zmm")));
}
#endif

TEST(CpuCode, IsShownAsLlvmIr) {
  EXPECT_THAT(codegen::llvm_text(streaming(8), ir::cpu_target(32)), HasSubstr("fmul <8 x float>"));
}

}  // namespace
}  // namespace kiln::detail::test
