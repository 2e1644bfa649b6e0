#include "dist/support.hpp"

namespace {

using kl::dist::Op;
using testing::HasSubstr;

class Errors : public InWorld {
 protected:
  /// The group must be usable afterwards.
  template <class Error, class Function>
  void expect_error(const std::string& text, Function function) {
    EXPECT_THAT(function, testing::ThrowsMessage<Error>(HasSubstr(text)));
    EXPECT_EQ(world.all_reduce(kl::tensor<int>({1})).item(), size);
  }

  const kl::Tensor<int> x = kl::tensor<int>({1, 2});
};

TEST_F(Errors, BadArgumentsThrowOnEveryRank) {
  const kl::Tensor<int> scalar = kl::zeros<int>({});
  expect_error<kl::ValueError>("no rank -1", [&] { return world.broadcast(x, -1); });
  expect_error<kl::ValueError>("no rank", [&] { return world.broadcast(x, size); });
  expect_error<kl::ValueError>("width -1", [&] { return world.with_halo(x, -1); });
  expect_error<kl::ValueError>("with_halo",
                               [&] { return world.with_halo(x, 1, {.value = 1L << 40}); });
  expect_error<kl::ValueError>("negative", [&] { return world.part(-1); });
  expect_error<kl::ValueError>("int32_t", [&] { return world.all_reduce(x, Op::mean); });
  expect_error<kl::ValueError>(
      "complex", [&] { return world.all_reduce(kl::zeros<std::complex<float>>({1}), Op::max); });
  expect_error<kl::ShapeError>("no axis 0", [&] { return world.shard(scalar); });
  expect_error<kl::ShapeError>("no axis 0", [&] { return world.all_gather(scalar); });
  expect_error<kl::ShapeError>("no axis 0", [&] { return world.reduce_scatter(scalar); });
  expect_error<kl::ShapeError>("no axis 0", [&] { return world.with_halo(scalar, 1); });
}

TEST_F(Errors, DisagreementsNameBothSides) {
  if (size == 1) GTEST_SKIP() << "needs two ranks";
  const bool last = rank == size - 1;
  const std::string other = ", but rank " + std::to_string(size - 1);
  expect_error<kl::ShapeError>("rank 0 has the shape (2,)" + other + " has (3,)",
                               [&] { return world.all_reduce(kl::zeros<int>({last ? 3 : 2})); });
  expect_error<kl::ShapeError>("(1, 2)" + other + " has (1, 3)",
                               [&] { return world.all_gather(kl::zeros<int>({1, last ? 3 : 2})); });
  expect_error<kl::ValueError>("std::int32_t" + other + " has float", [&] {
    last ? void(world.broadcast(kl::zeros<float>({2}))) : void(world.broadcast(x));
  });
  expect_error<kl::ValueError>("all_reduce(sum)" + other + " called all_reduce(max)",
                               [&] { return world.all_reduce(x, last ? Op::max : Op::sum); });
  expect_error<kl::ValueError>("(root 0)" + other + " called broadcast(root 9)",
                               [&] { return world.broadcast(x, last ? 9 : 0); });
  expect_error<kl::ValueError>("all_gather" + other + " called barrier",
                               [&] { last ? world.barrier() : void(world.all_gather(x)); });
  expect_error<kl::ShapeError>("tensor 1: rank 0 has the shape (2,)" + other + " has (2, 1)", [&] {
    return world.all_reduce(std::vector<kl::Tensor<int>>{x, last ? kl::reshape(x, {2, 1}) : x});
  });
}

TEST_F(Errors, AnOperandThatFailsOnOneRankThrowsOnAll) {
  const kl::Tensor index = kl::tensor<int>({rank == 0 ? 5 : 0});
  expect_error<kl::Error>(rank == 0 ? "index" : "rank 0 could not compute",
                          [&] { return world.all_reduce(x(index)).item(); });
}

}  // namespace
