#include "advect.hpp"
#include "dist/support.hpp"
#include "health_index.hpp"

namespace {

using example::Field;
using Examples = InWorld;

TEST_F(Examples, AdvectGivesTheBitsOfOneProcess) {
  const example::Split split{
      [&](const Field& x) { return world.shard(x); },
      [&](const Field& x) { return world.with_halo(x, 1, {.periodic = true}); }};
  const auto run = [](const example::Flow& flow) {
    Field tracer = flow.blob();
    for (int step = 0; step < 3; ++step) {
      kl::eval(tracer);
      tracer = flow.step(tracer, flow.time_step(), 2);
    }
    return tracer;
  };
  expect_same(world.all_gather(run({2, 22, false, split})), run({2, 22, false}));
  expect_same(world.all_gather(run({3, 3, true, split})), run({3, 3, true}));
}

TEST_F(Examples, HealthIndexDrawsTheSameHoweverItIsSplit) {
  const int lives = 23, weeks = 301;
  const auto [first, count] = world.part(lives);
  expect_same(world.all_gather(example::first_passage_from(first, 0.9, count, weeks, 7)),
              example::first_passage(0.9, lives, weeks, 7));
}

}  // namespace
