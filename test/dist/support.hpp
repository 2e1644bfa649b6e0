#pragma once

#include <gmock/gmock.h>

#include <kiln/dist.hpp>
#include <kiln/kiln.hpp>

// A rank that left a test early would strand the others, so these tests use EXPECT and never
// ASSERT.

namespace kl = kiln;

class InWorld : public testing::Test {
 protected:
  const kl::dist::Group world = kl::dist::world();
  const int rank = world.rank(), size = world.size();
};

template <class T>
void expect_same(const kl::Tensor<T>& actual, const kl::Tensor<T>& expected) {
  EXPECT_EQ(actual.shape(), expected.shape());
  EXPECT_EQ(actual.device(), expected.device());
  EXPECT_TRUE(actual.to_vector() == expected.to_vector()) << actual << "\nis not\n" << expected;
}

/// A stored tensor whose element i is `element(i)`, made with no kernel.
template <class T, class Function>
kl::Tensor<T> tabulate(const kl::Shape& shape, Function element) {
  std::vector<T> values;
  for (int i = 0; i < kl::TensorType::of<T>(shape).size(); ++i) {
    values.push_back(static_cast<T>(element(i)));
  }
  return kl::reshape(kl::tensor(values), shape);
}
