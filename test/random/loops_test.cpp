// Plain C++ loops of random statements, whose slices move and change their lengths, with copies and
// reads in between. The same loop, traced into one unrolled graph, is run by the graph interpreter.

#include <gmock/gmock.h>

#include "ir/interpret/interpret.hpp"
#include "kiln/kiln.hpp"
#include "support/devices.hpp"
#include "support/random/dice.hpp"
#include "support/random/seeds.hpp"
#include "support/traced.hpp"

namespace kiln::test {
namespace {

using Integer = std::int64_t;
using I = Tensor<Integer>;

constexpr Slice all = slice();

/// Integers wrap round, so every order of evaluation gives the same bits.
struct Variables {
  I a, b;  // rows x columns
  I u, v;  // rows; columns
  I s;
};

/// What a statement may use in one turn.
struct Turn {
  Integer t, i, j, k;  // i and j are rows, and k is a column
  Integer m, n;        // numbers of rows and of columns
};

using Statement = void (*)(Variables&, const Turn&);

#define STATEMENT(...)                                     \
  [](Variables& variables, const Turn& turn) {             \
    [[maybe_unused]] auto& [a, b, u, v, s] = variables;    \
    [[maybe_unused]] const auto [t, i, j, k, m, n] = turn; \
    __VA_ARGS__;                                           \
  }

const std::vector<Statement>& statements() {
  // clang-format off
  static const std::vector<Statement> known{
      STATEMENT(a(i) = a(j) * 3 + b(i)),
      STATEMENT(a(all, k) += u),
      STATEMENT(b(i, k) = t),
      STATEMENT(s = s * 5 + a(i, k)),
      STATEMENT(u(i) = sum(a(j, slice(-n, {})) * v(slice(n)))),
      STATEMENT(v(k) -= sum(v(slice(n)))),
      STATEMENT(v(slice(n)) += s * b(i, slice(-n, {}))),
      STATEMENT(v(slice(n)) = v(slice(-n, {})) + 1),
      STATEMENT(a(slice(m), slice(n)) -= outer(u(slice(m)), v(slice(n)))),
      STATEMENT(a(slice(-m, {}), slice(k, {})) += a(i, slice(k, {})) * a(slice(-m, {}), k,
                newaxis)),
      STATEMENT(const I row = a(i); a(i) = a(j); a(j) = row),
      STATEMENT(v = v + sum(a(slice(m)), 0)),
      STATEMENT(u = u ^ max(b(all, slice(k, {})), 1)),
      STATEMENT(b(i, slice(n)) = cumsum(a(j, slice(n)), 0)),
      STATEMENT(std::swap(a, b)),
      STATEMENT(const I next = a + b * t; b = a; a = next),
      STATEMENT(v = matmul(u(slice(m)), a(slice(m))) + 1),
      STATEMENT(u(slice(m)) = matmul(a(slice(m), slice(n)), v(slice(n)))),
      STATEMENT(const Integer d = std::min(m, n); b(slice(d), slice(d)) = transpose(b(slice(d),
                slice(d)))),
      STATEMENT(v(slice(n)) = v(slice(n - 1, {}, -1))),
      STATEMENT(v(slice(0, n, 2)) *= 3),
      STATEMENT(s = s + argmax(v(slice(n)))),
      STATEMENT(a(slice(m)) -= max(a(slice(m)), 1, keepdims)),
      STATEMENT(v = roll(v, 1, 0) + t),
      STATEMENT(u(j) += sum(v(v % 3 == t % 3))),
      STATEMENT(a(slice(1, -1), slice(1, -1)) = a(slice(2, {}), slice(1, -1)) + a(slice(1, -1),
                slice(-2)); a(0) = a(1)),
      STATEMENT(v(slice(n)) = sort(v(slice(n)), 0)),
      STATEMENT(u(i) = u(s & 1) + 1),
      STATEMENT(a(j, s & 3) += b(i, s & 1)),
      STATEMENT(v(slice(n)) = v(slice(-n, {})) + u(b(i, slice(n)) & 1)),
      STATEMENT(I next = zeros<Integer>(v.shape()); next(slice(n)) = v(slice(-n, {})) +
                u(v(slice(n)) & 1); v = next),
      STATEMENT(a(slice(m)) += v(a(slice(-m, {})) & 3)),
      STATEMENT(a = roll(a, (t * t) - 50, 1) + roll(b, i, 0)),
      STATEMENT(v += pad(b(i, slice(n)), {{(v.size() - n) / 2, (v.size() - n + 1) / 2}})),
      STATEMENT(u ^= pad(a(slice(2), k), {{i / 3, u.size() - 2 - (i / 3)}})),
      STATEMENT(s += sum(flatten(a(slice(m), slice(n))) * arange<Integer>(m * n))),
      STATEMENT(b(slice(2)) = astype<Integer>(matmul(astype<double>(a(slice_at(i / 3, 2), slice(3))
                & 7), astype<double>(b(slice(3)) & 7)))),
  };
  // clang-format on
  return known;
}

#undef STATEMENT

class RandomLoop : Dice {
 public:
  explicit RandomLoop(std::uint64_t seed)
      : Dice(Dice(seed).bits()),
        rows_(pick({3, 8, 37, 70})),
        columns_(pick({4, 16, 45, 90})),
        turns_(pick({5, 12, 40, 150})),
        copied_at_(percent(30) ? below(turns_) : -1),
        read_at_(percent(30) ? below(turns_) : -1),
        read_every_(percent(15) ? pick({1, 7}) : INT64_MAX) {
    for (Integer count = pick({1, 1, 2, 3, 5}); count > 0; --count)
      body_.push_back(below(statements().size()));
    for (Integer& walk : walks_) walk = below(5);
  }

  [[nodiscard]] Handles arguments() {
    const auto noise = [&](const Shape& shape) {
      std::vector<Integer> values(zeros<int>(shape).size());
      for (Integer& value : values) value = between(-50, 50);
      return tensor(values, shape);
    };
    return detail::handles_of(noise({rows_, columns_}), noise({rows_, columns_}), noise({rows_}),
                              noise({columns_}), noise({}));
  }

  [[nodiscard]] Handles run(Handles given, bool reads) const {
    const auto take = [&](std::size_t i) { return detail::wrap<Integer>(std::move(given[i])); };
    Variables x{take(0), take(1), take(2), take(3), take(4)};
    Variables copy;
    for (Integer t = 0; t < turns_; ++t) {
      const Turn turn{t,
                      walk(0, t, rows_),
                      walk(1, t, rows_),
                      walk(2, t, columns_),
                      1 + walk(3, t, rows_),
                      1 + walk(4, t, columns_)};
      for (const std::size_t statement : body_) statements()[statement](x, turn);
      if (t == copied_at_) copy = x;
      if (reads && t == read_at_) eval(x.v);
      if (reads && (t + 1) % read_every_ == 0) eval(x.a, x.b, x.u, x.v, x.s);
    }
    if (copied_at_ < 0) return detail::handles_of(x.a, x.b, x.u, x.v, x.s);
    return detail::handles_of(x.a, x.b, x.u, x.v, x.s, copy.a, copy.v);
  }

  [[nodiscard]] std::string text() const {
    return testing::PrintToString(body_) + " for " + std::to_string(turns_) + " turns on " +
           to_string(Shape{rows_, columns_});
  }

 private:
  [[nodiscard]] Integer walk(std::size_t which, Integer t, Integer extent) const {
    const std::array ways{t, t + 1, 1000 - t, t * t, Integer{2}};
    return ways.at(walks_.at(which)) % extent;
  }

  Integer rows_, columns_, turns_;
  Integer copied_at_, read_at_, read_every_;
  std::vector<std::size_t> body_;
  std::array<Integer, 5> walks_{};
};

using RandomLoops = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(RandomLoops);

TEST_P(RandomLoops, GiveWhatTheUnrolledLoopGives) {
  for (const std::uint64_t seed : seeds_from_environment(compiles_slowly(device()) ? 4 : 60)) {
    RandomLoop loop(seed);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ": " << loop.text());
    Handles arguments = loop.arguments();
    const Traced unrolled([&](Handles given) { return loop.run(std::move(given), false); },
                          arguments);
    const auto expected = interpret(unrolled.graph, unrolled.inputs);
    const Handles results = loop.run(std::move(arguments), true);
    for (std::size_t k = 0; k < results.size(); ++k) {
      const std::size_t i = (k + seed) % results.size();
      EXPECT_TRUE(on_host(results[i]) == expected[i]) << "result " << i;
    }
  }
}

}  // namespace
}  // namespace kiln::test
