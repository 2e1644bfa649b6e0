#include "ir/index.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <vector>

#include "ir/checked.hpp"
#include "ir/support.hpp"

namespace kiln::detail::ir {
namespace {

constexpr std::array<std::int64_t, 2> extents{6, 4};
using Assignment = std::array<std::int64_t, 2>;

std::int64_t evaluate(const IndexPool& pool, Index index, const Assignment& at) {
  std::int64_t total = pool.sum(index).constant;
  for (const auto& [id, coefficient] : pool.sum(index).terms) {
    const Atom& atom = pool.atom(id);
    const std::int64_t a = evaluate(pool, atom.a, at);
    switch (atom.kind) {
      case Atom::Kind::div: total += coefficient * floor_div(a, atom.divisor); break;
      case Atom::Kind::mod: total += coefficient * floor_mod(a, atom.divisor); break;
      case Atom::Kind::max: total += coefficient * std::max(a, evaluate(pool, atom.b, at)); break;
      default: total += coefficient * at[atom.id];
    }
  }
  return total;
}

/// An expression, and what it should be at every assignment of the two variables.
struct Case {
  Index index;
  std::array<std::int64_t, extents[0] * extents[1]> values;
};

class Simplifier : public testing::Test {
 protected:
  static Assignment assignment(std::size_t i) {
    return {static_cast<std::int64_t>(i) / extents[1], static_cast<std::int64_t>(i) % extents[1]};
  }

  template <class F>
  Case checked(Index index, F value) {
    Case result{index, {}};
    for (std::size_t i = 0; i < result.values.size(); ++i) {
      const std::int64_t expected = result.values[i] = value(i);
      const Range range = pool.range(index);
      if (evaluate(pool, index, assignment(i)) != expected || expected < range.low ||
          expected > range.high)
        ++faults;
    }
    return result;
  }

  /// Every a x + b y + c with small coefficients.
  std::vector<Case> sums() {
    std::vector<Case> cases;
    for (const std::int64_t a : {-4, -1, 0, 1, 2, 4, 6}) {
      for (const std::int64_t b : {-1, 0, 1, 3}) {
        for (const std::int64_t c : {-5, -1, 0, 2}) {
          cases.push_back(checked(
              pool.add(pool.linear(x, a, c), pool.linear(y, b)),
              [&](std::size_t i) { return (a * assignment(i)[0]) + (b * assignment(i)[1]) + c; }));
        }
      }
    }
    return cases;
  }

  std::vector<Case> digits(const Case& of) {
    std::vector<Case> cases;
    for (const std::int64_t d : {2, 3, 4, 8}) {
      cases.push_back(checked(pool.div(of.index, d),
                              [&](std::size_t i) { return floor_div(of.values[i], d); }));
      cases.push_back(checked(pool.mod(of.index, d),
                              [&](std::size_t i) { return floor_mod(of.values[i], d); }));
    }
    return cases;
  }

  Case combined(const Case& a, std::int64_t scale, const Case& b) {
    return checked(pool.add(pool.linear(a.index, scale), b.index),
                   [&](std::size_t i) { return (a.values[i] * scale) + b.values[i]; });
  }

  IndexPool pool;
  Index x = pool.variable(pool.add_variable(extents[0]));
  Index y = pool.variable(pool.add_variable(extents[1]));
  int faults = 0;
};

TEST_F(Simplifier, KeepsTheValueAndRangeOfEveryNestedDivisionAndRemainder) {
  const std::vector<Case> linear = sums();
  for (const Case& sum : linear) {
    for (const Case& first : digits(sum)) {
      digits(first);
      digits(
          combined(first, 2, linear[(static_cast<std::size_t>(first.index) * 7) % linear.size()]));
    }
  }
  EXPECT_EQ(faults, 0);
}

TEST_F(Simplifier, KeepsTheValueWhenDigitsAreJoined) {
  for (const Case& sum : sums()) {
    const std::vector<Case> parts = digits(sum);
    for (std::size_t i = 0; i < parts.size(); i += 2) {
      for (const std::int64_t scale : {2, 3, 4, 8}) {
        combined(parts[i], scale, parts[i + 1]);
        for (const Case& high : digits(parts[i])) combined(high, scale, parts[i + 1]);
      }
    }
  }
  EXPECT_EQ(faults, 0);
}

TEST_F(Simplifier, KeepsTheValueOfExtremes) {
  const std::vector<Case> linear = sums();
  for (const Case& a : linear) {
    for (const Case& b : linear) {
      checked(pool.min(a.index, b.index),
              [&](std::size_t i) { return std::min(a.values[i], b.values[i]); });
    }
  }
  EXPECT_EQ(faults, 0);
}

TEST_F(Simplifier, LeavesNoArithmeticInAReshapeAndItsInverse) {
  const Index flat = pool.variable(pool.add_variable(360));
  for (const Shape& shape : {Shape{360}, Shape{8, 45}, Shape{3, 1, 10, 12}, Shape{2, 3, 4, 5, 3}}) {
    EXPECT_EQ(pool.flatten(pool.unflatten(flat, shape), shape), flat) << shape;
  }
  const std::vector position{x, y};
  EXPECT_EQ(pool.unflatten(pool.flatten(position, {6, 4}), {6, 4}), position);
}

TEST_F(Simplifier, CancelsOppositeRolls) {
  EXPECT_EQ(pool.mod(pool.linear(pool.mod(pool.linear(x, 1, -1), 6), 1, 1), 6), x);
}

TEST(WideIndices, ThrowAndLeaveThePoolWhole) {
  IndexPool pool;
  const Index x = pool.variable(pool.add_variable(std::int64_t{1} << 40));
  const Index wide = pool.linear(x, std::int64_t{1} << 23);
  EXPECT_THROW(pool.linear(wide, 2), IndexOverflow);
  EXPECT_THROW(pool.add(wide, wide), IndexOverflow);
  EXPECT_THROW(pool.linear(wide, 1, std::int64_t{1} << 23), IndexOverflow);
  EXPECT_THROW(pool.linear(x, INT64_MIN), IndexOverflow);
  EXPECT_THROW(pool.max(wide, pool.linear(wide, -1)), IndexOverflow);
  EXPECT_EQ(pool.div(wide, std::int64_t{1} << 23), x);
}

TEST(WideIndices, HaveAMagnitudeThatCoversEveryStep) {
  IndexPool pool;
  const Index x = pool.variable(pool.add_variable(101));
  const Index y = pool.variable(pool.add_variable(2));
  // The range of this sum ends at 500, but the sum of its first two terms reaches 1500.
  const Index sum = pool.add(pool.linear(x, 10, -1000), pool.linear(y, 500));
  EXPECT_EQ(pool.magnitude(sum), 1500);
  EXPECT_EQ(pool.magnitude(pool.mod(pool.linear(x, 1000), 7)), 100000);
  EXPECT_GE(pool.magnitude(pool.div(pool.linear(x, 1, -20), 60)), 80 + 60 - 20);
}

TEST(WideIndices, DoNotMultiplyInAChainOfShuffles) {
  IndexPool pool;
  Index position = pool.variable(pool.add_variable(300000));
  for (int turn = 0; turn < 20; ++turn) {
    const std::vector<Index> at = pool.unflatten(position, {100000, 3});
    position = pool.flatten(std::vector{at[1], at[0]}, {3, 100000});
  }
  EXPECT_LT(pool.magnitude(position), 20 * 300000);
  EXPECT_LE(pool.operation_count({&position, 1}), 40);
}

}  // namespace
}  // namespace kiln::detail::ir
