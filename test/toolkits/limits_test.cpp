// What the host and each device cannot do, and how Kiln says so.

#include <gmock/gmock.h>

#include <kiln/kiln.hpp>
#include <limits>

#include "runtime/device/device_state.hpp"
#include "runtime/support/host_bytes.hpp"
#include "support/devices.hpp"

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::int64_t huge = std::int64_t{1} << 40;

TEST(HostMemory, ThatIsLackingIsOutOfMemory) {
  const DeviceScope scope(device("cpu"));
  EXPECT_THAT(
      [] { return zeros<float>({huge}).to_vector(); },
      ThrowsMessage<OutOfMemory>(HasSubstr("to_vector: cannot allocate 4398046511104 bytes")));
  EXPECT_THROW((void)zeros<bool>({16 * huge}).to_vector(), OutOfMemory);
  EXPECT_THROW((void)split(zeros<float>({huge}), huge), OutOfMemory);
  EXPECT_THROW((void)split(zeros<float>({0}), INT64_MAX), OutOfMemory);
  EXPECT_THROW((void)detail::runtime::host_bytes("staging", 16 * huge), OutOfMemory);
  EXPECT_THROW(detail::allocate_on_host("small", 1, [] { throw std::bad_alloc(); }), OutOfMemory);
}

using DeviceLimits = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(DeviceLimits);

TEST_P(DeviceLimits, OnOneBufferAreNamed) {
  const detail::runtime::DeviceInfo& info = detail::state_of(device()).info;
  if (device().backend() != "opencl") GTEST_SKIP() << "only OpenCL limits a single buffer";
  // NVIDIA's driver grants more than it reports, so there the request must exceed the memory too.
  const std::int64_t bytes = (info.is_gpu ? info.memory_bytes : info.largest_buffer) + 4096;
  EXPECT_THAT([&] { eval(zeros<std::uint8_t>({bytes})); },
              ThrowsMessage<OutOfMemory>(AllOf(HasSubstr("CL_DEVICE_MAX_MEM_ALLOC_SIZE"),
                                               HasSubstr(std::to_string(info.largest_buffer)))));
}

TEST_P(DeviceLimits, KeepSubnormalsUnlessTheDeviceSaysOtherwise) {
  if (!detail::state_of(device()).info.has_subnormals) GTEST_SKIP() << "it may flush them";
  constexpr float least = std::numeric_limits<float>::denorm_min();
  const Tensor x = tensor({least, 3 * least});
  EXPECT_EQ((x + x).to_vector(), std::vector({2 * least, 6 * least}));
}

}  // namespace
}  // namespace kiln::test
