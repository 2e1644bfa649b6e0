#include "particles.hpp"

#include <algorithm>
#include <vector>

#include "support/devices.hpp"

namespace example {
namespace {

struct Particle {
  float x, y, vx, vy;
  std::int64_t id;
  bool operator==(const Particle&) const = default;
};

std::vector<Particle> rows_of(const Particles& p) {
  const auto x = p.x.to_vector(), y = p.y.to_vector(), vx = p.vx.to_vector(), vy = p.vy.to_vector();
  const auto id = p.id.to_vector();
  std::vector<Particle> rows(id.size());
  for (std::size_t i = 0; i < id.size(); ++i)
    rows[i] = {x.at(i), y.at(i), vx.at(i), vy.at(i), id[i]};
  return rows;
}

void plain_advance(std::vector<Particle>& rows, float dt, int side) {
  for (Particle& p : rows) {
    p.x += dt * p.vx;
    p.y += dt * p.vy;
  }
  std::erase_if(rows, [](const Particle& p) { return p.x < 0 || p.x >= 1 || p.y < 0 || p.y >= 1; });
  const auto cells = static_cast<float>(side);
  std::ranges::stable_sort(rows, {}, [&](const Particle& p) {
    return std::pair(static_cast<int>(p.y * cells), static_cast<int>(p.x * cells));
  });
}

using ParticleSet = kiln::test::OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(ParticleSet);

TEST_P(ParticleSet, FollowsAPlainLoopDownToNone) {
  Particles particles = scatter_particles(3000, 1);
  std::vector<Particle> want = rows_of(particles);
  // Powers of two make the products exact, with or without FMA. The last step starts from none.
  for (const float dt : {0.25F, 0.25F, 4.0F, 1.0F}) {
    particles = advance(particles, dt, 10);
    plain_advance(want, dt, 10);
    ASSERT_EQ(rows_of(particles), want);
    EXPECT_EQ(want.empty(), dt >= 1);
  }
}

TEST_P(ParticleSet, ReordersAllColumnsInOneKernel) {
  const Particles particles = scatter_particles(3000, 1);
  const std::vector<Particle> rows = rows_of(particles);
  const auto index = kl::tensor<std::int64_t>({2999, 0, 17});
  kl::reset_stats();
  const Particles chosen = particles(index);
  EXPECT_EQ(kl::stats().kernels_launched, 1);
  EXPECT_EQ(rows_of(chosen), (std::vector{rows[2999], rows[0], rows[17]}));
}

}  // namespace
}  // namespace example
