#include "dist/support.hpp"

namespace {

using kl::dist::Op;
using testing::ElementsAre;
using X = kl::Tensor<double>;

/// Rank r's loss is (r + 1) times the sum of its result, and gradients are those of their total.
class Gradients : public InWorld {
 protected:
  template <class Function>
  std::vector<double> gradient(Function f) {
    const auto loss = [&](const X& y) { return (rank + 1) * kl::sum(f(y)); };
    return std::get<0>(kl::grad(loss)(x)).to_vector();
  }

  const X x = kl::tensor<double>({rank + 1.0});
  const double weights = size * (size + 1) / 2.0;
};

TEST_F(Gradients, OfAllReduce) {
  EXPECT_THAT(gradient([&](const X& y) { return world.all_reduce(y * y); }),
              ElementsAre(2 * (rank + 1) * weights));
  EXPECT_THAT(gradient([&](const X& y) { return world.all_reduce(y, Op::mean); }),
              ElementsAre(weights / size));
  EXPECT_THAT(gradient([&](const X& y) { return world.all_reduce(y, Op::max); }),
              ElementsAre(rank == size - 1 ? weights : 0));
  EXPECT_THAT(gradient([&](const X& y) { return world.all_reduce(std::vector<X>{y, 3 * y})[1]; }),
              ElementsAre(3 * weights));
}

TEST_F(Gradients, OfTheOtherCollectives) {
  EXPECT_THAT(gradient([&](const X& y) { return world.all_gather(y); }), ElementsAre(weights));
  EXPECT_THAT(gradient([&](const X& y) { return world.broadcast(y, 0); }),
              ElementsAre(rank == 0 ? weights : 0));
  const int neighbours = rank + (rank + 1 < size ? rank + 2 : 0);
  EXPECT_THAT(gradient([&](const X& y) { return world.with_halo(y, 1); }),
              ElementsAre(rank + 1 + neighbours));
}

TEST_F(Gradients, NeedTheRanksWhosePartsAreEmpty) {
  // Rank 0 has the only row.
  EXPECT_THAT(gradient([&](const X& y) { return world.all_gather(world.shard(y * y)); }),
              ElementsAre(rank == 0 ? 2 * weights : 0));
  EXPECT_THAT(gradient([&](const X& y) { return world.all_reduce(kl::sum(world.shard(y))); }),
              ElementsAre(rank == 0 ? weights : 0));
  EXPECT_THAT(gradient([&](const X& y) { return 2 * world.reduce_scatter(y); }), ElementsAre(2));
}

TEST_F(Gradients, Nest) {
  // With s the sum of all y, the inner gradient is 2 size s on every rank.
  const auto inner = kl::grad([&](const X& y) { return kl::sum(kl::square(world.all_reduce(y))); });
  EXPECT_THAT(gradient([&](const X& y) { return std::get<0>(inner(y)); }),
              ElementsAre(2 * size * weights));
}

}  // namespace
