#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "kiln/error.hpp"
#include "runtime/gpu/library.hpp"
#include "runtime/gpu/staging.hpp"
#include "support/gpu_backends.hpp"
#if KILN_WITH_CUDA
#include "runtime/cuda/session.hpp"
#endif
#if KILN_WITH_OPENCL
#include "runtime/opencl/session.hpp"
#endif

namespace kiln::detail::runtime {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Ints = std::vector<std::int32_t>;

constexpr int group_size = 32;

class GpuDriver : public test::OnGpuBackends {
 protected:
  void TearDown() override {
    for (const auto& [buffer, bytes] : buffers_) driver().free(buffer, bytes);
  }

  Address holding(const Ints& values) {
    const std::int64_t bytes = 4 * std::ssize(values);
    const Address buffer = buffers_.emplace_back(driver().allocate(bytes), bytes).first;
    driver().upload(buffer, values.data(), bytes);
    return buffer;
  }

  Ints read(Address buffer, std::int64_t count = group_size) {
    Ints values(count);
    driver().download(values.data(), buffer, 4 * count);
    return values;
  }

  std::unique_ptr<Executable> load(const std::string& name = "increase") {
    const char* source =
        is_cuda()
            ? "extern \"C\" __global__ void increase(int* x, short n) { x[threadIdx.x] += n; }"
            : "__kernel void increase(__global int* x, short n) { x[get_local_id(0)] += n; }";
    return driver().load_source({name, group_size, {8, 2}}, driver().compile_source(source));
  }

  static void increase(const Executable& kernel, Address buffer, std::uint64_t by) {
    kernel.launch(1, std::array{buffer, by}, 0);
  }

 private:
  std::vector<std::pair<Address, std::int64_t>> buffers_;
};
KILN_ON_GPU_BACKENDS(GpuDriver);

TEST_P(GpuDriver, DescribesItsDevice) {
  const DeviceInfo& info = driver().info();
  EXPECT_EQ(info.id, GetParam() + ":0");
  EXPECT_THAT(info.name, testing::Not(testing::IsEmpty()));
  EXPECT_EQ(info.target.warp_size, is_cuda() ? 32 : 1);
  EXPECT_EQ(info.target.forward_progress, is_cuda());
  EXPECT_GE(info.target.processors, 1);
  EXPECT_GE(info.target.shared_bytes, 16 << 10);
  EXPECT_THAT(driver().toolchain(), HasSubstr(is_cuda() ? "--fmad=false" : "-cl-std=CL1.2"));
}

TEST_P(GpuDriver, TransfersCopiesAndZeroes) {
  for (const std::int64_t count : {std::int64_t{1}, PinnedBlock::size / 4, PinnedBlock::size + 3}) {
    Ints values(count);
    std::iota(values.begin(), values.end(), 0x01010101);
    const Address from = holding(values);
    const Address to = holding(Ints(count));
    driver().copy(to, from, 4 * count);
    driver().zero(from, (4 * count) - 1);
    EXPECT_TRUE(read(to, count) == values);
    Ints zeroed(count);
    zeroed.back() = 0x01000000;
    EXPECT_TRUE(read(from, count) == zeroed);
  }
}

TEST_P(GpuDriver, GivesNoBufferWhenThereIsNoRoom) {
  EXPECT_EQ(driver().allocate(2 * driver().info().memory_bytes), 0U);
  EXPECT_THAT(read(holding({7}), 1), Each(7));
}

TEST_P(GpuDriver, ReportsMistakesInAUsersSource) {
  EXPECT_THAT([&] { driver().compile_source("int f() { return undeclared_name; }"); },
              ThrowsMessage<DeviceError>(HasSubstr("undeclared_name")));
  EXPECT_THAT([&] { load("decrease"); }, ThrowsMessage<DeviceError>(HasSubstr("decrease")));
}

TEST_P(GpuDriver, LaunchesOneKernelFromManyThreads) {
  const auto kernel = load();
  std::vector<Ints> results(8);
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < results.size(); ++i) {
    threads.emplace_back([&, i, buffer = holding(Ints(group_size))] {
      for (int round = 0; round < 100; ++round) increase(*kernel, buffer, i);
      results[i] = read(buffer);
    });
  }
  threads.clear();
  for (std::size_t i = 0; i < results.size(); ++i) EXPECT_EQ(results[i], Ints(group_size, 100 * i));
}

TEST_P(GpuDriver, RecordsEventsInOrder) {
  const auto kernel = load();
  const Address buffer = holding(Ints(group_size));
  const auto before = driver().record();
  increase(*kernel, buffer, 1);
  const auto after = driver().record();
  EXPECT_GT(after->ns_since(*before), 0);
  EXPECT_TRUE(before->reached() && after->reached());
}

TEST_P(GpuDriver, ThrowsInAForkedChild) {
  auto kernel = load();
  const Address buffer = holding(Ints(group_size));
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const auto refused = [](const std::function<void()>& call) {
      return testing::Value(call, ThrowsMessage<DeviceError>(HasSubstr("forked")));
    };
    const bool all = refused([&] { increase(*kernel, buffer, 1); }) &&
                     refused([&] { read(buffer); }) && refused([&] { driver().allocate(1); }) &&
                     refused([&] { driver().synchronize(); }) && refused([&] { load(); });
    kernel.reset();
    driver().free(buffer, 4 * group_size);
    _exit(all ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  increase(*kernel, buffer, 2);
  EXPECT_THAT(read(buffer), Each(2));
}

TEST_P(GpuDriver, LetsTheProcessEndWithWorkInFlight) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        static const auto kernel = load();
        const Address buffer = holding(Ints(group_size));
        for (int i = 0; i < 100; ++i) increase(*kernel, buffer, 1);
        std::exit(0);
      },
      testing::ExitedWithCode(0), "");
}

#if KILN_WITH_CUDA
void fill_then_read_on_a_stream(const NativeHandles& /*native*/, Address buffer, Ints& result,
                                const std::function<void(void*)>& between) {
  CUstream stream = nullptr;
  KILN_CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  KILN_CU(cuMemsetD8Async, buffer, 1, 4 * result.size(), stream);
  between(stream);
  KILN_CU(cuMemcpyDtoHAsync, result.data(), buffer, 4 * result.size(), stream);
  KILN_CU(cuStreamSynchronize, stream);
  KILN_CU(cuStreamDestroy, stream);
}

TEST_P(GpuDriver, LeavesTheCallersContextCurrent) {
  if (!is_cuda()) GTEST_SKIP() << "only CUDA has a current context";
  std::jthread([&] {
    increase(*load(), holding(Ints(group_size)), 1);
    CUcontext current = nullptr;
    KILN_CU(cuCtxGetCurrent, &current);
    EXPECT_EQ(current, nullptr);
  }).join();
}
#endif

#if KILN_WITH_OPENCL
void fill_then_read_on_a_queue(const NativeHandles& native, Address buffer, Ints& result,
                               const std::function<void(void*)>& between) {
  using namespace opencl;
  const auto queue = KILN_CL_CREATE(clCreateCommandQueue, static_cast<cl_context>(native.context),
                                    static_cast<cl_device_id>(native.device), 0);
  const char one = 1;
  KILN_CL(clEnqueueFillBuffer, queue.get(), as_buffer(buffer), &one, 1, 0, 4 * result.size(), 0,
          nullptr, nullptr);
  between(queue.get());
  KILN_CL(clEnqueueReadBuffer, queue.get(), as_buffer(buffer), CL_TRUE, 0, 4 * result.size(),
          result.data(), 0, nullptr, nullptr);
}
#endif

TEST_P(GpuDriver, OrdersItsWorkWithACallersStream) {
  const auto kernel = load();
  Ints result(1 << 22);
  const Address buffer = holding(result);
  driver().synchronize();
  [[maybe_unused]] const auto between = [&](void* stream) {
    driver().wait_for(stream);
    for (int i = 0; i < 200; ++i) increase(*kernel, buffer, 1);
    driver().signal(stream);
  };
  driver().with_native([&]([[maybe_unused]] const NativeHandles& native) {
#if KILN_WITH_CUDA
    if (is_cuda()) fill_then_read_on_a_stream(native, buffer, result, between);
#endif
#if KILN_WITH_OPENCL
    if (!is_cuda()) fill_then_read_on_a_queue(native, buffer, result, between);
#endif
  });
  EXPECT_EQ(result.front(), 0x01010101 + 200);
  EXPECT_EQ(result.back(), 0x01010101);
}

TEST(SharedLibrary, SaysWhatIsMissing) {
  EXPECT_THAT([] { SharedLibrary({"libkiln-absent.so"}, "install it"); },
              ThrowsMessage<DeviceError>(testing::MatchesRegex("libkiln-absent.so.*install it")));
  EXPECT_THAT([] { SharedLibrary({"libm.so.6"}, "").function<void()>("absent"); },
              ThrowsMessage<DeviceError>(HasSubstr("libm.so.6 has no absent")));
}

/// A device whose copies happen as late as they may: when they are waited for.
class LateBlock final : public PinnedBlock {
 public:
  explicit LateBlock(std::vector<std::function<void()>>& queue) : queue_(queue) {}

  std::byte* data() override { return bytes_.data(); }
  void send(Address to, std::int64_t offset, const std::byte* host, std::int64_t bytes) override {
    push(reinterpret_cast<std::byte*>(to) + offset, host, bytes);
  }
  void receive(std::byte* host, Address from, std::int64_t offset, std::int64_t bytes) override {
    push(host, reinterpret_cast<std::byte*>(from) + offset, bytes);
  }
  void wait() override {
    for (std::size_t i = 0; i < last_; ++i) {
      if (queue_[i]) std::exchange(queue_[i], nullptr)();
    }
  }

 private:
  void push(std::byte* to, const std::byte* from, std::int64_t bytes) {
    queue_.emplace_back([=] { std::copy_n(from, bytes, to); });
    last_ = queue_.size();
  }

  std::vector<std::function<void()>>& queue_;
  std::size_t last_ = 0;
  std::vector<std::byte> bytes_ = std::vector<std::byte>(size);
};

TEST(Staging, ReusesNoBlockThatACopyStillNeeds) {
  std::vector<std::function<void()>> queue;
  Staging staging([&] { return std::make_unique<LateBlock>(queue); });
  std::vector<Ints> sent;
  std::vector<Ints> device;
  for (const int count : {1, 300'000, 5, 300'000, 1'400'001, 17, 524'288}) {
    Ints values(count);
    std::iota(values.begin(), values.end(), count);
    staging.upload(reinterpret_cast<Address>(device.emplace_back(count).data()), values.data(),
                   4L * count);
    sent.push_back(values);
  }
  for (std::size_t i = 0; i < sent.size(); ++i) {
    Ints received(sent[i].size());
    staging.download(received.data(), reinterpret_cast<Address>(device[i].data()),
                     4 * std::ssize(received));
    EXPECT_TRUE(received == sent[i]) << "transfer " << i;
  }
}

}  // namespace
}  // namespace kiln::detail::runtime
