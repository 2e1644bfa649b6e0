#include <cmath>

#include "api/random.hpp"
#include "api/support.hpp"

namespace kiln::test {
namespace {

using Random = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Random);

using Words = std::vector<std::uint32_t>;

Words block_at(std::uint64_t key, std::uint64_t stream, std::uint64_t position) {
  Philox rng{key, stream};
  rng.skip(position);
  return rng.bits(4).to_vector();
}

// The known answers that come with Random123.
TEST_P(Random, GivesThePublishedWords) {
  EXPECT_EQ(block_at(0, 0, 0), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(block_at(~0ULL, ~0ULL, ~0ULL), (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(block_at(0x299f31d0a4093822, 0x0370734413198a2e, 0x85a308d3243f6a88),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST_P(Random, MovesOnByWholeBlocks) {
  Philox rng{-1, -1};
  (void)rng.bits(5);
  EXPECT_EQ(rng.position(), 2);
  EXPECT_EQ(rng.bits({2, 2}).to_vector(), block_at(~0ULL, ~0ULL, 2));
  EXPECT_ERROR(rng.integers<std::uint8_t>(4, 0, 257), ValueError,
               "[0, 257) is not a range of uint8_t");
  EXPECT_ERROR(rng.integers<int>(4, 3, 3), ValueError, "integers");
  EXPECT_ERROR(rng.uniform<float>(4, 2, 1), ValueError, "uniform: [2, 1)");
  EXPECT_ERROR(rng.normal<float>(4, 0, -1), ValueError, "-1 is negative");
  EXPECT_ERROR(rng.normal<float>(-4), ShapeError, "normal");
  EXPECT_EQ(rng.position(), 3);
}

TEST_P(Random, DerivesEachElementFromFixedWords) {
  const Words words = block_at(0, 0, 0);
  EXPECT_EQ(Philox(0).uniform<float>(2).to_vector()[1],
            static_cast<float>(words[1] >> 8) * 0x1p-24F);
  const std::uint64_t pair = (std::uint64_t{words[3]} << 32) | words[2];
  EXPECT_EQ(Philox(0).uniform<double>(2).to_vector()[1], static_cast<double>(pair >> 11) * 0x1p-53);
  EXPECT_EQ(Philox(0).integers<int>(2, -8, 8).to_vector()[1], static_cast<int>(pair >> 60) - 8);

  const double radius = std::sqrt(-2 * std::log(words[0] * 0x1p-32));
  const double angle = 6.283185307179586 * words[1] * 0x1p-32;
  const std::vector<float> normals = Philox(0).normal<float>({3, 3}).to_vector();
  EXPECT_NEAR(normals[0], radius * std::cos(angle), 1e-5);
  EXPECT_NEAR(normals[1], radius * std::sin(angle), 1e-5);
  EXPECT_EQ(Philox(0).normal<float>({3, 3})(slice({}, {}, -1), 1).to_vector(),
            (std::vector{normals[7], normals[4], normals[1]}));
}

// Each bound is about five standard errors.
template <class T>
void expect_moments() {
  constexpr int n = 1 << 18;
  Philox rng{7};
  const Tensor u = astype<double>(rng.uniform<T>(n, -1, 3));
  EXPECT_NEAR(mean(u).item(), 1, 0.02);
  EXPECT_NEAR(var(u).item(), 4 / 3.0, 0.012);
  EXPECT_TRUE(all(u >= -1 && u < 3).item());
  const Tensor z = (astype<double>(rng.normal<T>(n, 1, 2)) - 1) / 2;
  const Tensor moments =
      stack({mean(z), mean(z * z) - 1, (mean(pow(z, 4)) - 3) / 10, mean(z * roll(z, 1)),
             mean(z * (u - 1)), (mean(abs(z) > 3) - 0.0027) * 20});
  EXPECT_THAT(moments.to_vector(), testing::Each(testing::DoubleNear(0, 0.014)));
}

TEST_P(Random, HasTheMomentsOfItsDistributions) {
  expect_moments<bfloat16>();
  expect_moments<float>();
  expect_moments<double>();
}

TEST_P(Random, SpreadsIntegersEvenly) {
  const Tensor counts = bincount(Philox(5).integers<std::uint8_t>(256'000, 0, 256));
  ASSERT_EQ(counts.shape(), Shape{256});
  EXPECT_NEAR(sum(square(counts - 1000)).item() / 1000.0, 255, 110);  // chi-squared
}

using RandomEverywhere = OnEveryDevice;
KILN_ON_EVERY_DEVICE(RandomEverywhere);

TEST_P(RandomEverywhere, TransformsTheExtremeWords) {
  const auto words = detail::handle_of(tensor<std::uint32_t>({0, ~0U}));
  const auto second = detail::handle_of(tensor({0, 1}));
  const Tensor uniform = detail::wrap<float>(detail::ops::to_uniform(words, detail::DType::f32));
  const Tensor normal = detail::wrap<float>(detail::ops::to_normal(words, words, second));
  eval(uniform, normal);
  EXPECT_EQ(uniform.to_vector(), (std::vector{0.0F, 1 - 0x1p-24F}));
  EXPECT_THAT(normal.to_vector(), testing::ElementsAre(testing::FloatNear(6.66F, 0.01F), 0));
}

TEST_P(Random, DrawsClassesByTheirProbabilities) {
  Philox rng{4};
  const Tensor logits = log(tensor({0.1F, 0.0F, 0.6F, 0.3F})) + 1000;
  const std::vector counts =
      bincount(rng.categorical(broadcast_to(logits, {40'000, 4}))).to_vector();
  EXPECT_NEAR(counts.at(0), 4000, 300);
  EXPECT_EQ(counts.at(1), 0);
  EXPECT_NEAR(counts.at(2), 24'000, 500);
  EXPECT_TEXT(rng.categorical(tensor({-inf, -3e38F, 0.0F, inf, -inf, -inf, 0.0F, nan}, {4, 2})),
              "[1 1 2 2]");
  EXPECT_ERROR(rng.categorical(zeros<float>({2, 0})), ShapeError, "categorical: ");
}

TEST_P(Random, TossesCoinsAndWaits) {
  Philox rng{4};
  EXPECT_THAT(
      sum(rng.bernoulli({40'000, 3}, tensor({0.0F, 0.25F, 1.0F})), 0).to_vector(),
      testing::ElementsAre(0, testing::AllOf(testing::Gt(9600), testing::Lt(10'400)), 40'000));
  EXPECT_TRUE(all(rng.bernoulli(1000, 1)).item());
  const Tensor waits = rng.exponential<float>(40'000, 2);
  EXPECT_NEAR(mean(waits).item(), 2, 0.05);
  EXPECT_NEAR(mean(waits > 2).item(), std::exp(-1), 0.012);
  EXPECT_GE(min(waits).item(), 0);
  EXPECT_ERROR(rng.bernoulli(1, 1.5), ValueError, "not a probability");
  EXPECT_ERROR(rng.exponential(1, -1), ValueError, "is negative");
}

}  // namespace
}  // namespace kiln::test
