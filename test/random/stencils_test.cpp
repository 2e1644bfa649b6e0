// Random pipelines and loops of stencils, with boundary assignments, at sizes around the edges of
// tiles. Each must give the bits of the graph interpreter: on the kernel interpreter, which also
// finds races and reads out of bounds, and on every device.

#include <gmock/gmock.h>

#include "ir/interpret/interpret.hpp"
#include "kiln/kiln.hpp"
#include "passes/compile.hpp"
#include "support/devices.hpp"
#include "support/random/dice.hpp"
#include "support/random/seeds.hpp"
#include "support/run_program.hpp"
#include "support/tiling_targets.hpp"
#include "support/traced.hpp"

namespace kiln::test {
namespace {

/// Integers wrap round, so that an error at one element never fades.
using Grid = Tensor<std::uint32_t>;

struct Fields {
  Grid a, b;
};

/// Says a statement along one axis of tensors of any rank.
struct Along {
  std::int64_t axis, reach;

  [[nodiscard]] Grid part(const Grid& x, Slice range) const {
    return swapaxes(swapaxes(x, 0, axis)(range), 0, axis);
  }
  void set(Grid& x, Slice range, const Grid& values) const {
    if (axis == 0) x(range) = values;
    if (axis == 1) x(slice(), range) = values;
    if (axis == 2) x(slice(), slice(), range) = values;
  }
  [[nodiscard]] Grid before(const Grid& x) const { return part(x, slice(-2 * reach)); }
  [[nodiscard]] Grid after(const Grid& x) const { return part(x, slice(2 * reach, {})); }
  [[nodiscard]] Grid padded(const Grid& x, Pad mode) const {
    std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.shape().size());
    widths[axis] = {reach, reach};
    return pad(x, widths, {.mode = mode});
  }
  [[nodiscard]] Grid blurred(const Grid& x, Pad mode) const {
    const Grid wide = padded(x, mode);
    return before(wide) * 3 + after(wide) + x;
  }
};

Grid mixed(const Grid& x) { return ((x ^ (x >> 7)) * 2654435761U + 1) ^ (x << 3); }

using Step = void (*)(Fields&, const Along&, const Grid& source, const Grid& turn);

#define STEP(...)                                                                    \
  [](Fields& fields, const Along& at, [[maybe_unused]] const Grid& f,                \
     [[maybe_unused]] const Grid& t) {                                               \
    [[maybe_unused]] auto& [a, b] = fields;                                          \
    [[maybe_unused]] const std::int64_t r = at.reach, half = a.shape()[at.axis] / 2; \
    __VA_ARGS__;                                                                     \
  }

const std::vector<Step>& stencil_steps() {
  // clang-format off
  static const std::vector<Step> known{
      STEP(at.set(a, slice(r, -r), at.before(a) * 5 + at.after(a) + at.part(f, slice(r, -r)))),
      STEP(at.set(a, slice(1, {}), at.part(a, slice(1, {})) + at.part(b, slice(-1)) * 3)),
      STEP(at.set(b, slice(-1), at.part(b, slice(-1)) - at.part(a, slice(1, {})))),
      STEP(at.set(a, slice(1), at.part(a, slice(r, r + 1)))),
      STEP(at.set(a, slice(-1, {}), at.part(a, slice(-2, -1)) + at.part(b, slice(-3, -2)))),
      STEP(at.set(b, slice(-r, {}), at.part(f, slice(r)))),
      STEP(at.set(a, slice(1), at.part(a, slice(-2, -1)));
           at.set(a, slice(-1, {}), at.part(a, slice(1, 2)))),
      STEP(a = roll(a, r, at.axis) * 3 + roll(a, -1, at.axis) + b),
      STEP(const Grid m = mixed(a); b += roll(m, 1, at.axis) - roll(m, -r, at.axis) + m),
      STEP(a = at.blurred(mixed(a), Pad::constant)),
      STEP(a = at.blurred(mixed(a + b), Pad::edge)),
      STEP(b = at.blurred(mixed(b), Pad::reflect)),
      STEP(a = at.blurred(mixed(a), Pad::wrap)),
      STEP(const Grid next = at.blurred(a, Pad::constant) - b; b = a; a = next),
      STEP(std::swap(a, b)),
      STEP(const Grid m = mixed(b);
           a += concatenate({at.part(m, slice(1)), at.part(m, slice(-1))}, at.axis) + m),
      STEP(at.set(a, slice(1, -1, 2), at.part(a, slice(0, -2, 2)) + at.part(b, slice(2, {}, 2)))),
      STEP(a += flip(mixed(b), at.axis)),
      STEP(b = at.blurred(mixed(a), Pad::symmetric)),
      STEP(a = max(sliding_window(at.padded(mixed(a), Pad::edge), 2 * r + 1, at.axis), -1)),
      STEP(a = a * at.part(f, slice(1)) + roll(b, 1, at.axis)),
      STEP(a = mixed(a) + at.part(b, slice(r, r + 1))),
      STEP(a += astype<std::uint32_t>(sum(roll(b, 1, at.axis), -1, keepdims))),
      STEP(a = roll(mixed(a), r, at.axis) + a + t),
      STEP(at.set(a, slice(half, half + 1), at.part(a, slice(half, half + 1)) + t)),
      STEP(at.set(a, slice(half, half + 1), at.part(b, slice(half - r, half - r + 1)))),
      STEP(const Grid both = stack({mixed(a), Grid(roll(b, 1, at.axis))});
           a = both(0) + roll(both(1), -r, at.axis); b = both(1) - roll(both(0), 1, at.axis)),
      STEP(a = where(f % 3 == 0, roll(mixed(a), 1, at.axis), a + b)),
      STEP(const Grid m = mixed(a); b += at.padded(at.after(m) - at.before(m), Pad::edge)),
  };
  // clang-format on
  return known;
}

#undef STEP

class RandomStencil : Dice {
 public:
  explicit RandomStencil(std::uint64_t seed, std::int64_t scale) : Dice(Dice(seed).bits()) {
    const auto near = [&](std::int64_t edge) { return (edge * scale) + between(-2, 3); };
    switch (below(6)) {
      case 0: shape_ = {near(pick({2040, 4096, 5000})) * scale}; break;
      case 1: shape_ = {near(pick({40, 56})), near(pick({56, 64})), 3}; break;
      case 2: shape_ = {near(8), near(16), near(pick({30, 64})) / scale}; break;
      default: shape_ = {near(pick({24, 52, 60, 84})), near(pick({56, 64, 96, 120}))};
    }
    const auto axes = std::ssize(shape_) - (shape_.back() == 3 ? 1 : 0);
    for (std::int64_t count = between(1, 4); count > 0; --count)
      body_.emplace_back(below(stencil_steps().size()), Along{below(axes), pick({1, 1, 2})});
    turns_ = pick({1, 1, 7, 9, 13});
  }

  [[nodiscard]] Handles arguments() {
    Handles all;
    for (int i = 0; i < 3; ++i) {
      std::vector<std::uint32_t> values(zeros<int>(shape_).size());
      for (std::uint32_t& value : values) value = static_cast<std::uint32_t>(bits());
      all.push_back(detail::handle_of(tensor(values, shape_)));
    }
    return all;
  }

  /// As a `fori_loop`, or else as a plain one.
  [[nodiscard]] Handles run(Handles given, bool is_traced) const {
    const auto take = [&](std::size_t i) {
      return detail::wrap<std::uint32_t>(std::move(given[i]));
    };
    std::tuple state{take(0), take(1)};
    const Grid source = take(2);
    const auto turn = [&](const auto& i, const auto& old) {
      const Grid time = astype<std::uint32_t>(zeros<std::int64_t>({}) + i);
      Fields x{std::get<0>(old), std::get<1>(old)};
      for (const auto& [step, along] : body_) stencil_steps()[step](x, along, source, time);
      return std::tuple{x.a, x.b};
    };
    if (is_traced && turns_ > 1) {
      state = fori_loop(0, turns_, state, turn);
    } else {
      for (std::int64_t i = 0; i < turns_; ++i) state = turn(i, state);
    }
    return detail::handles_of(std::get<0>(state), std::get<1>(state));
  }

  [[nodiscard]] std::string text() const {
    std::string steps;
    for (const auto& [step, at] : body_)
      steps += std::to_string(step) + " along " + std::to_string(at.axis) + ", ";
    return steps + std::to_string(turns_) + " turns on " + to_string(shape_);
  }

 private:
  Shape shape_;
  std::vector<std::pair<std::size_t, Along>> body_;
  std::int64_t turns_ = 1;
};

bool has_tiles(const detail::ir::Step& step) {
  const auto* launch = std::get_if<detail::ir::Launch>(&step.action);
  return launch != nullptr && launch->schedule.find("each tile") != std::string::npos;
}

TEST(RandomStencils, HaveNoRacesOnAnyTarget) {
  const std::vector<detail::ir::Target> targets = targets_that_tile();
  const auto seeds = seeds_from_environment(72);
  std::uint64_t tiled = 0;
  for (const std::uint64_t seed : seeds) {
    RandomStencil program(seed, 1);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ": " << program.text());
    const Traced traced([&](Handles given) { return program.run(std::move(given), true); },
                        program.arguments());
    const detail::ir::Target& target = targets[seed % targets.size()];
    const detail::ir::Program compiled = detail::passes::compile(traced.graph, target);
    tiled += std::ranges::any_of(compiled.steps, has_tiles) ? 1 : 0;
    EXPECT_TRUE(run_program(traced.graph, compiled, target, traced.inputs, seed) ==
                interpret(traced.graph, traced.inputs));
  }
  EXPECT_GE(tiled, static_cast<std::uint64_t>(seeds.size() / 6)) << "too few of them test tiles";
  RecordProperty("tiled", static_cast<int>(tiled));
}

using StencilsOnDevices = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(StencilsOnDevices);

TEST_P(StencilsOnDevices, GiveTheBitsOfUnfusedSteps) {
  for (const std::uint64_t seed : seeds_from_environment(compiles_slowly(device()) ? 3 : 24)) {
    RandomStencil program(seed, device().is_gpu() ? 32 : 16);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ": " << program.text());
    const Handles arguments = program.arguments();
    const Handles results = program.run(arguments, seed % 2 == 0);
    detail::evaluate(results);
    const OptionsScope unfused({.fuse = false});
    const Handles expected = program.run(arguments, false);
    for (std::size_t i = 0; i < results.size(); ++i)
      EXPECT_TRUE(on_host(results[i]) == on_host(expected[i])) << "result " << i;
  }
}

}  // namespace
}  // namespace kiln::test
