// The versioned structure of DLPack 1, beside a header of any version.

#include <dlpack/dlpack.h>
#include <gmock/gmock.h>

#include <kiln/kiln.hpp>

#include "support/devices.hpp"

#ifndef DLPACK_FLAG_BITMASK_READ_ONLY
// As a consumer with a later header sees it.
struct DLManagedTensorVersioned {
  struct {
    std::uint32_t major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace kiln::test {
namespace {

using testing::ElementsAre;

using VersionedDlpack = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(VersionedDlpack);

TEST_P(VersionedDlpack, SharesMemoryAsReadOnlyAndTakesItBack) {
  const std::int64_t live = stats().live_bytes;
  {
    DLManagedTensorVersioned* exported = to_dlpack_versioned(tensor({1, 2, 3, 4, 5, 6}, {2, 3}));
    EXPECT_EQ(exported->version.major, 1U);
    EXPECT_EQ(exported->flags, 1U);
    EXPECT_THAT(std::span(exported->dl_tensor.strides, 2), ElementsAre(3, 1));
    const Tensor back = from_dlpack<int>(exported);
    EXPECT_EQ(back.device(), device());
    EXPECT_EQ(back.shape(), Shape({2, 3}));
    EXPECT_THAT(back.to_vector(), ElementsAre(1, 2, 3, 4, 5, 6));
  }
  EXPECT_EQ(stats().live_bytes, live);
}

TEST(ForeignDlpack, IsReleasedOnceAndOnlyIfItsMajorVersionIsKnown) {
  std::vector values{1.0F, 2.0F};
  std::int64_t count = 2;
  int released = 0;
  DLManagedTensorVersioned foreign{
      .version = {2, 0},
      .manager_ctx = &released,
      .deleter = [](DLManagedTensorVersioned* self) { ++*static_cast<int*>(self->manager_ctx); },
      .flags = 1,
      .dl_tensor = {values.data(), {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &count}};
  EXPECT_THAT([&] { return from_dlpack<float>(&foreign); },
              testing::ThrowsMessage<ValueError>(testing::HasSubstr("DLPack 2.0")));
  EXPECT_EQ(released, 0);

  foreign.version = {1, 7};
  {
    Tensor x = from_dlpack<float>(&foreign);
    x += 1;
    EXPECT_THAT(x.to_vector(), ElementsAre(2, 3));
  }
  EXPECT_THAT(values, ElementsAre(1, 2));
  EXPECT_EQ(released, 1);
  EXPECT_THROW((void)from_dlpack<float>(static_cast<DLManagedTensorVersioned*>(nullptr)),
               ValueError);
}

}  // namespace
}  // namespace kiln::test
