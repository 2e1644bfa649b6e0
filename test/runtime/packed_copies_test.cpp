// A product's packed factor is kept while its tensor stays as it is, and no longer.

#include <thread>

#include "fixtures.hpp"

namespace kiln::test {
namespace {

constexpr std::int64_t rows = 80, side = 256;
constexpr std::int64_t weight_bytes = side * side * sizeof(float);

class PackedCopies : public OnNewDevice {
 protected:
  /// Checks the product with weights that all have one value, and gives its launches.
  std::int64_t multiply(const Tensor<float>& weights, float value) const {
    eval(weights);
    const std::int64_t before = stats().kernels_launched;
    EXPECT_THAT(matmul(x, weights).to_vector(), Each(side * value));
    return stats().kernels_launched - before;
  }

  void keep(const Tensor<float>& weights, float value) const {
    EXPECT_EQ(multiply(weights, value), 2);
    EXPECT_EQ(multiply(weights, value), 2);
    EXPECT_EQ(multiply(weights, value), 1);
  }

  OptionsScope generated{{.libraries = false}};
  Tensor<float> x = filled({rows, side}, 1);
  Tensor<float> w = filled({side, side}, 2);
};

TEST_F(PackedCopies, AreKeptFromTheSecondUseAndAreNotLiveBytes) {
  const std::int64_t before = stats().live_bytes;
  keep(w, 2);
  EXPECT_EQ(stats().live_bytes, before);
}

TEST_F(PackedCopies, AreOneForEachTensorThatAPlanMeets) {
  const Tensor other = filled({side, side}, 3);
  keep(w, 2);
  keep(other, 3);
  EXPECT_EQ(multiply(w, 2), 1);
}

TEST_F(PackedCopies, AreOneForEachLayout) {
  w(0) = 4;
  eval(w);
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(matmul(x, w).to_vector(), Each((2 * side) + 2));
    EXPECT_THAT(matmul(x, transpose(w))(0, slice(0, 2)).to_vector(),
                ElementsAre(4 * side, 2 * side));
  }
}

TEST_F(PackedCopies, GoWhenTheirTensorIsUpdatedInPlace) {
  keep(w, 2);
  w += 1;
  keep(w, 3);
  w = fori_loop(0, 3, w, [](auto /*i*/, auto it) { return Tensor<float>(transpose(it) + 1); });
  keep(w, 6);
}

TEST_F(PackedCopies, AreNotUsedByAPlanThatWritesTheirTensor) {
  keep(w, 2);
  for (float value = 2; value < 6; ++value) {
    const Tensor y = matmul(x, w);
    w += 1;
    eval(y, w);
    EXPECT_THAT(y.to_vector(), Each(side * value));
  }
  keep(w, 6);
}

TEST_F(PackedCopies, GoWithTheirTensor) {
  keep(w, 2);
  w = Tensor<float>();
  w = filled({side, side}, 5);  // in the same buffer
  keep(w, 5);
}

TEST_F(PackedCopies, AreNotMadeOfBorrowedMemory) {
  std::vector<float> own(side * side);
  const Tensor borrowed = borrow(own.data(), {side, side}, {.device = device});
  for (float value = 1; value < 5; ++value) {
    std::ranges::fill(own, value);
    EXPECT_EQ(multiply(borrowed, value), 2);
  }
}

TEST_F(PackedCopies, ServeTheTurnsOfALoop) {
  w = filled({side, side}, 1.0F / side);
  const auto turn = [&](auto /*i*/, const Tensor<float>& it) {
    return Tensor<float>(matmul(it, w) + 1);
  };
  EXPECT_THAT(fori_loop(0, 20, x, turn).to_vector(), Each(21));
  EXPECT_LE(stats().kernels_launched, 20 + 3);
}

TEST_F(PackedCopies, AreFreedByATrim) {
  keep(w, 2);
  device.trim();
  keep(w, 2);
}

TEST_F(PackedCopies, MakeRoomWhenMemoryRunsShort) {
  limit_memory(8 * weight_bytes);
  keep(w, 2);
  EXPECT_NO_THROW((void)filled({6, side, side}, 0));
  EXPECT_EQ(multiply(w, 2), 2);
}

TEST_F(PackedCopies, AreSharedByThreads) {
  const auto work = [&] {
    const DeviceScope scope{device};
    const OptionsScope options{{.libraries = false}};
    for (int i = 0; i < 20; ++i) {
      EXPECT_THAT(matmul(x, w).to_vector(), Each(2 * side));
      if (i % 7 == 0) device.trim();
    }
  };
  const std::jthread first(work);
  const std::jthread second(work);
}

}  // namespace
}  // namespace kiln::test
