#include <dlfcn.h>
#include <sys/resource.h>

#include "runtime/fixtures.hpp"
#include "runtime/support/cgroup.hpp"

namespace kiln::test {
namespace {

class HostQuotas : public testing::Test {
 protected:
  void write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root_.path() / name).parent_path());
    write_file(root_.path() / name, text + '\n');
  }
  /// The cores and the bytes, with 0 for no limit.
  std::pair<int, std::int64_t> quotas() {
    const auto found = detail::runtime::read_quotas(root_.path());
    return {found.cores.value_or(0), found.memory_bytes.value_or(0)};
  }

 private:
  TemporaryFolder root_;
};

TEST_F(HostQuotas, AreTheTightestOfAGroupAndItsAncestorsInVersion2) {
  EXPECT_THAT(quotas(), testing::Pair(0, 0));
  write("proc/self/cgroup", "0::/pods/a:b");
  write("proc/self/mountinfo",
        "1 0 8:1 / / rw - ext4 /dev/sda rw\n"
        "2 1 0:2 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw,nsdelegate");
  write("sys/fs/cgroup/pods/a:b/cpu.max", "max 100000");
  write("sys/fs/cgroup/pods/a:b/memory.max", "max");
  EXPECT_THAT(quotas(), testing::Pair(0, 0));
  write("sys/fs/cgroup/pods/cpu.max", "250000 100000");
  write("sys/fs/cgroup/pods/memory.max", "8000000000");
  EXPECT_THAT(quotas(), testing::Pair(3, 8'000'000'000));
  write("sys/fs/cgroup/pods/a:b/cpu.max", "5000 100000");
  write("sys/fs/cgroup/pods/a:b/memory.max", "9000000000");
  EXPECT_THAT(quotas(), testing::Pair(1, 8'000'000'000));
  write("proc/self/cgroup", "0::/");  // in a namespace of its own
  write("sys/fs/cgroup/cpu.max", "400000 100000");
  write("sys/fs/cgroup/memory.max", "nonsense");
  EXPECT_THAT(quotas(), testing::Pair(4, 0));
}

TEST_F(HostQuotas, FollowEachControllersMountInVersion1) {
  write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/c0\n3:memory:/jobs/7\n0::/");
  write("proc/self/mountinfo",
        "3 2 0:3 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        "4 2 0:4 /docker/c0 /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
        "5 2 0:5 /others /mnt/others rw - cgroup cgroup rw,memory\n"
        "6 2 0:5 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory");
  write("mnt/others/memory.limit_in_bytes", "4096");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000");
  write("sys/fs/cgroup/memory/jobs/7/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_THAT(quotas(), testing::Pair(0, 0));
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000");
  write("sys/fs/cgroup/memory/jobs/memory.limit_in_bytes", "1073741824");
  EXPECT_THAT(quotas(), testing::Pair(2, 1 << 30));
}

using HostTrials = OnNewDevice;

TEST_F(HostTrials, CountAgainstTheMemoryLimit) {
  const Tensor x = filled({8, 32, 30, 30}, 1);
  const Tensor w = filled({32, 32, 3, 3}, 1);
  const Tensor bias = filled({32}, 1);
  // A ReLU makes planning try the library, and `dump` plans without running anything else.
  const auto uses_library = [&](std::int64_t padding) {
    const Tensor y = nn::relu(nn::conv(x, w, bias, {.padding = padding}));
    return dump(Stage::kernel, y).find("with bias and ReLU") != std::string::npos;
  };
  const std::int64_t live = stats().live_bytes;
  if (!uses_library(0)) GTEST_SKIP() << "no library takes the convolution";
  EXPECT_GT(stats().peak_bytes, 2 * live);
  EXPECT_EQ(stats().live_bytes, live);

  constexpr std::int64_t limit = 128 << 20;
  limit_memory(limit);
  ASSERT_TRUE(uses_library(1));
  device.trim();
  std::vector<Tensor<std::int8_t>> ballast;
  while (stats().live_bytes + (2 << 20) < limit)
    ballast.push_back(filled<std::int8_t>({1 << 20}, 0));
  EXPECT_FALSE(uses_library(2));
}

/// Lets the process map only so much more, as `ulimit -v` or `ulimit -d` does.
void leave_room(int resource, std::int64_t megabytes) {
  std::array<std::int64_t, 6> pages{};
  std::ifstream counts("/proc/self/statm");
  for (std::int64_t& count : pages) counts >> count;
  const rlim_t bytes = (pages[resource == RLIMIT_AS ? 0 : 5] * getpagesize()) + (megabytes << 20);
  const rlimit limit{bytes, bytes};
  setrlimit(resource, &limit);
}

/// Ends the process: with 0 for the right products, and 1 for `OutOfMemory`.
void multiply_with_room(int resource, std::int64_t megabytes, bool planned_before) {
  alarm(120);
  const DeviceScope cpu("cpu");
  const Tensor floats = filled({300, 300}, 1);
  const Tensor doubles = filled<double>({300, 300}, 1);
  const auto are_right = [&] {
    return all(matmul(floats, floats) == 300).item() && all(matmul(doubles, doubles) == 300).item();
  };
  if (planned_before && !are_right()) _exit(2);
  leave_room(resource, megabytes);
  try {
    _exit(are_right() ? 0 : 2);
  } catch (const OutOfMemory&) {
    _exit(1);
  }
}

TEST(HostLimitsDeathTest, GiveTheProductOrOutOfMemory) {
  if (dlsym(RTLD_DEFAULT, "__sanitizer_get_heap_size") != nullptr) {
    GTEST_SKIP() << "a sanitizer's allocator ends the process under such limits";
  }
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, with no library loaded
  const auto is_either = [](int status) { return WIFEXITED(status) && WEXITSTATUS(status) < 2; };
  EXPECT_EXIT(multiply_with_room(RLIMIT_AS, 2, false), testing::ExitedWithCode(1), "");
  EXPECT_EXIT(multiply_with_room(RLIMIT_AS, 100, false), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(multiply_with_room(RLIMIT_DATA, 200, false), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(multiply_with_room(RLIMIT_AS, 600, false), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(multiply_with_room(RLIMIT_AS, 0, true), is_either, "");
}

}  // namespace
}  // namespace kiln::test
