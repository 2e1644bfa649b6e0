#include <dlpack/dlpack.h>

#include <numeric>

#include "fixtures.hpp"
#include "runtime/device/device_state.hpp"

namespace kiln::test {
namespace {

/// Memory of the application's own on the test's device, holding 0, 1, 2, ...
class Interop : public OnEveryDevice {
 protected:
  static constexpr int count = 1024;
  static constexpr std::int64_t bytes = count * sizeof(int);

  Interop() {
    std::iota(ramp.begin(), ramp.end(), 0);
    driver.upload(address, ramp.data(), bytes);
    reset_stats();
  }
  ~Interop() override { driver.free(address, bytes); }

  [[nodiscard]] std::vector<int> contents() const {
    std::vector<int> values(count);
    driver.download(values.data(), address, bytes);
    return values;
  }

  std::vector<int> ramp = std::vector<int>(count);
  detail::runtime::Driver& driver = detail::state_of(device()).driver();
  detail::runtime::Address address = driver.allocate(bytes);
  void* pointer = reinterpret_cast<void*>(address);
};
KILN_ON_EVERY_DEVICE_FUSED(Interop);

TEST_P(Interop, BorrowedMemoryIsNeitherCopiedNorWrittenAndIsReleasedOnce) {
  int releases = 0;
  Tensor x = borrow<int>(pointer, {count}, {.device = device(), .release = [&] { ++releases; }});
  EXPECT_EQ(x.device(), device());
  x += 1;
  EXPECT_EQ(releases, 0);
  eval(x);
  EXPECT_EQ(releases, 1);
  EXPECT_EQ(contents(), ramp);
  EXPECT_EQ(x.to_vector().back(), count);
  EXPECT_EQ(stats().transfers, 0);
}

TEST_P(Interop, BorrowedMemoryMayBeStrided) {
  const Tensor x = borrow<int>(pointer, {2, 2, 2}, {.strides = {1, 0, 10}, .device = device()});
  EXPECT_THAT(x.to_vector(), ElementsAre(0, 10, 0, 10, 1, 11, 1, 11));
}

TEST_P(Interop, CopyToWritesTheCallersMemoryFromAnyDevice) {
  void* stream = native_handles(device()).queue;
  filled<int>({count}, 5).copy_to(pointer, device(), stream);
  EXPECT_THAT(contents(), Each(5));
  (borrow<int>(pointer, {count}, {.device = device(), .stream = stream}) + 1)
      .copy_to(pointer, device());
  EXPECT_THAT(contents(), Each(6));
  borrow(ramp.data(), {count}).copy_to(pointer, device());
  EXPECT_EQ(contents(), ramp);
  EXPECT_THROW(filled({1}, 0).copy_to(nullptr, device()), ValueError);
}

TEST_P(Interop, DlpackSharesMemoryBothWays) {
  const std::int64_t live = stats().live_bytes;
  {
    Tensor x = tensor(ramp, {32, 32});
    DLManagedTensor* exported = to_dlpack(x);
    const DLTensor& view = exported->dl_tensor;
    EXPECT_THAT(std::span(view.shape, view.ndim), ElementsAre(32, 32));
    EXPECT_EQ(view.dtype.code, kDLInt);
    EXPECT_THAT([&] { return from_dlpack<float>(exported); },
                ThrowsMessage<ValueError>(AllOf(HasSubstr("i32"), HasSubstr("f32"))));
    x += 1;
    eval(x);

    exported->dl_tensor.ndim = 1;
    exported->dl_tensor.shape[0] = 3;
    exported->dl_tensor.byte_offset = 2 * sizeof(int);
    const Tensor column = from_dlpack<int>(exported);
    EXPECT_EQ(column.device(), device());
    EXPECT_THAT(column.to_vector(), ElementsAre(2, 34, 66));
    EXPECT_EQ(stats().transfers, 0);
  }
  EXPECT_EQ(stats().live_bytes, live);
}

TEST(Borrow, TakesHostMemoryAtAnyElementAndInAnyDirection) {
  std::vector<float> values(1001, 1);
  values[1] = 2;
  EXPECT_EQ((borrow(values.data() + 1, {1000}) * 2).to_vector()[0], 4);
  EXPECT_THAT(borrow(values.data() + 3, {4}, {.strides = {-1}}).to_vector(),
              ElementsAre(1, 1, 2, 1));
  EXPECT_EQ(borrow<float>(nullptr, {0, 3}).shape(), Shape({0, 3}));
}

TEST(Borrow, RefusesBadInputWithoutReleasing) {
  const float values[4] = {};
  const void* odd = reinterpret_cast<const char*>(values) + 1;
  const auto release = [] { ADD_FAILURE(); };
  EXPECT_THROW((void)borrow<float>(nullptr, {1}, {.release = release}), ValueError);
  EXPECT_THROW((void)borrow<float>(odd, {1}, {.release = release}), ValueError);
  EXPECT_THROW((void)borrow(values, {-1}, {.release = release}), ShapeError);
  EXPECT_THROW((void)borrow(values, {2, 2}, {.strides = {1}, .release = release}), ShapeError);
  EXPECT_THROW((void)borrow(values, {3}, {.strides = {INT64_MAX}, .release = release}), ValueError);
  EXPECT_THROW((void)from_dlpack<float>(nullptr), ValueError);
}

std::vector<TensorType> like_first(std::span<const TensorType> operands) { return {operands[0]}; }

void negate(std::span<const HostInput> in, std::span<const HostOutput> out) {
  std::ranges::transform(in[0].elements<int>(), out[0].elements<int>().begin(), std::negate());
}

using CustomOps = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(CustomOps);

TEST_P(CustomOps, RunTheirOwnKernelWhichIsCompiledOnce) {
  const CustomOp op = custom_op("negate", {.shape = like_first,
                                           .host = negate,
                                           .cuda = {R"(
      extern "C" __global__ void negate(const int* x, int* y, long long n) {
        const long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
        if (i < n) y[i] = -x[i];
      })"},
                                           .opencl = {R"(
      __kernel void negate(__global const int* x, __global int* y, long n) {
        const long i = get_global_id(0);
        if (i < n) y[i] = -x[i];
      })"}});
  const OptionsScope strict({.fallback = false});
  EXPECT_THAT((op(tensor<int>({1, 2}) + 1) + 10).to_vector(), ElementsAre(8, 7));
  reset_stats();
  EXPECT_THAT(op(filled<int>({1000}, 4)).to_vector(), Each(-4));
  EXPECT_THAT(op(filled<int>({0}, 4)).to_vector(), ElementsAre());
  EXPECT_EQ(stats().kernels_compiled + stats().disk_cache_hits, 0);
  EXPECT_EQ(stats().kernels_launched, 1);
}

TEST_P(CustomOps, FallBackToTheHostFunctionAndRunOnceForAllResults) {
  int calls = 0;
  const CustomOp op =
      custom_op("negate and count",
                {.shape = [](auto in) { return std::vector{in[0], TensorType::of<double>({})}; },
                 .host =
                     [&](auto in, std::span<const HostOutput> out) {
                       negate(in, out);
                       out[1].elements<double>()[0] = ++calls;
                     }});
  const auto [negated, count] = op.call<int, double>(tensor<int>({1, 2}));
  const bool on_cpu = device().backend() == "cpu";
  if (!on_cpu) {
    const OptionsScope strict({.fallback = false});
    EXPECT_THROW(eval(negated), DeviceError);
  }
  reset_stats();
  EXPECT_THAT(negated.to_vector(), ElementsAre(-1, -2));
  EXPECT_EQ(count.item(), 1);
  EXPECT_EQ(stats().fallbacks, on_cpu ? 0 : 1);
}

TEST_P(CustomOps, ReportTheCompilersLog) {
  const DeviceKernel broken{"void f() { no_such_name; }"};
  const CustomOp op = custom_op("mine", {.shape = like_first, .cuda = broken, .opencl = broken});
  const char* reason = device().backend() == "cpu" ? "host function" : "no_such_name";
  EXPECT_THAT([&] { eval(op(filled({1}, 0))); },
              ThrowsMessage<DeviceError>(AllOf(HasSubstr("mine"), HasSubstr(reason))));
}

using HostFunctions = OnNewDevice;

TEST_F(HostFunctions, ThatThrowTakeNoOtherResultWithThem) {
  const CustomOp op = custom_op("negate", {.shape = like_first, .host = negate});
  Tensor x = filled({1000}, 1);
  x += 1;
  const Tensor of_the_wrong_type = op(x);
  EXPECT_THROW(eval(x, of_the_wrong_type), ValueError);
  EXPECT_THAT(x.to_vector(), Each(2));
}

TEST_F(HostFunctions, MayUseKilnButNotOnWhatIsBeingComputed) {
  Tensor offset = tensor<int>({1}) + 1;
  const CustomOp op =
      custom_op("offset", {.shape = like_first, .host = [&](auto, std::span<const HostOutput> out) {
                             out[0].elements<int>()[0] = offset.item();
                           }});
  EXPECT_THROW(eval(op(offset)), ValueError);
  EXPECT_EQ((op(tensor<int>({0})) * 2).item(), 4);
}

TEST(CustomOp, RefusesABadDefinitionOrCall) {
  EXPECT_THROW((void)custom_op("f", {.host = negate}), ValueError);
  EXPECT_THROW((void)custom_op("f", {.shape = like_first}), ValueError);
  const Tensor x = filled({1}, 0);
  const CustomOp op = custom_op("f", {.shape = like_first, .host = negate});
  EXPECT_THROW((void)op.call<int>(x), ValueError);
  EXPECT_THROW(((void)op.call<float, float>(x)), ValueError);
  const auto negative = [](auto in) { return std::vector{in[0].with_shape({-1})}; };
  EXPECT_THROW((void)custom_op("f", {.shape = negative, .host = negate})(x), ShapeError);
}

}  // namespace
}  // namespace kiln::test
