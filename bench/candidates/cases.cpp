#include "cases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <string_view>

namespace kiln::bench {
namespace {

/// Bodies that read `%x`, a matrix of {0} by {1}, and give `%y`.
constexpr std::array<std::pair<std::string_view, std::string_view>, 12> on_matrices{{
    {"row_sum", "%y = reduce.sum(%x, axes=[1])"},
    {"column_sum", "%y = reduce.sum(%x, axes=[0])"},
    {"row_argmax", "%y = reduce.argmax(%x, axes=[1])"},
    {"column_variance", "%y = reduce.deviation(%x, axes=[0])"},
    {"row_scan", "%y = scan.sum(%x, axis=1)"},
    {"column_scan", "%y = scan.sum(%x, axis=0)"},
    {"three_scans",
     "%a = scan.sum(%x, axis=1)\n%b = scan.max(%a, axis=1)\n%y = scan.sum(%b, axis=1)"},
    {"transpose", "%y = transpose(%x, permutation=[1, 0])"},
    {"softmax", R"(%peak = reduce.max(%x, axes=[1], keepdims=true)
      %gap = sub(%x, %peak)
      %e = exp(%gap)
      %total = reduce.sum(%e, axes=[1], keepdims=true)
      %y = div(%e, %total))"},
    {"norm_and_silu", R"(%square = mul(%x, %x)
      %total = reduce.sum(%square, axes=[1], keepdims=true)
      %scale = rsqrt(%total)
      %z = mul(%x, %scale)
      %minus = neg(%z)
      %e = exp(%minus)
      %below = add(%e, 1)
      %y = div(%z, %below))"},
    {"column_centre", "%total = reduce.sum(%x, axes=[0], keepdims=true)\n%y = sub(%x, %total)"},
    {"all_pairs", R"(%a: f32[{0}, 1] = input(1)
      %b: f32[{1}] = input(2)
      %gap = sub(%a, %b)
      %square = mul(%gap, %gap)
      %pull = rsqrt(%square)
      %y = reduce.sum(%pull, axes=[1]))"},
}};

class Drawer {
 public:
  Drawer(std::uint64_t seed, std::int64_t most_elements) : random_(seed), most_(most_elements) {}

  void draw() {
    for (const auto& [name, body] : on_matrices) {
      const std::int64_t elements = between(most_ / 256, most_);
      const std::int64_t columns = between(2, elements / 2);
      const std::int64_t rows = std::max<std::int64_t>(1, elements / columns);
      add(name, std::array{rows, columns},
          fmt::format("%x: f32[{}, {}] = input(0)\n", rows, columns) +
              fmt::format(fmt::runtime(body), rows, columns));
    }
    gather();
    nearest();
    window();
    matmul();
    convolution();
  }

  std::vector<Case> cases;

 private:
  /// Even on a logarithmic scale. Half are rounded, as people's sizes are.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    const double share = static_cast<double>(random_() >> 11) / 0x1p53;
    const double ratio = static_cast<double>(std::max(low, high)) / static_cast<double>(low);
    const auto size = std::llround(static_cast<double>(low) * std::pow(ratio, share));
    return random_() % 2 == 0 && size > 32 ? size / 16 * 16 : size;
  }

  template <class Sizes>
  void add(std::string_view name, const Sizes& sizes, const std::string& body) {
    cases.push_back({fmt::format("{} {}", name, fmt::join(sizes, "x")),
                     fmt::format("kir 1\n{}\noutput %y\n", body)});
  }

  /// Inputs are zeros, so the positions are made by scrambling a count.
  void gather() {
    const std::int64_t count = between(most_ / 64, most_);
    const std::int64_t table = between(1 << 10, 1 << 20);
    add("gather_sum", std::array{count, table},
        fmt::format(R"(%table: f32[{1}] = input(0)
          %seeds: u32[{0}] = input(1)
          %count: u32[{0}] = iota()
          %sum = add(%count, %seeds)
          %square = mul(%sum, %sum)
          %mixed = mul(%square, 2654435761)
          %at = mul_hi(%mixed, {1})
          %taken: f32[{0}] = gather(%table, %at)
          %y = reduce.sum(%taken, axes=[0]))",
                    count, table));
  }

  void nearest() {
    const std::int64_t width = between(2, 512);
    const std::int64_t centres = between(4, 256);
    const std::int64_t points =
        std::max<std::int64_t>(1, between(most_ / 16, most_ * 4) / width / centres);
    add("nearest", std::array{points, centres, width},
        fmt::format(R"(%x: f32[{0}, 1, {2}] = input(0)
          %centres: f32[{1}, {2}] = input(1)
          %gap = sub(%x, %centres)
          %square = mul(%gap, %gap)
          %distance = reduce.sum(%square, axes=[2])
          %y = reduce.argmin(%distance, axes=[1]))",
                    points, centres, width));
  }

  void window() {
    const std::int64_t side = between(3, 15);
    const std::int64_t width = between(64, 4096);
    const std::int64_t height =
        std::max<std::int64_t>(16, between(most_ / 512, most_ / 16) / width);
    add("window", std::array{height, width, side},
        fmt::format(R"(%x: f32[{0}, {1}] = input(0)
          %windows: f32[{2}, {3}, {4}, {4}] = strided(%x, strides=[{1}, 1, {1}, 1])
          %y = reduce.max(%windows, axes=[2, 3]))",
                    height, width, height - side + 1, width - side + 1, side));
  }

  void matmul() {
    const std::int64_t depth = between(4, 4096);
    const std::int64_t columns = between(4, 2048);
    const std::int64_t rows = std::clamp<std::int64_t>(
        between(1 << 22, most_ * 16) / depth / columns, 4, most_ / std::max(depth, columns));
    add("matmul", std::array{rows, depth, columns},
        fmt::format(R"(%a: f32[{0}, {1}] = input(0)
          %b: f32[{1}, {2}] = input(1)
          %product = matmul(%a, %b)
          %y = tanh(%product))",
                    rows, depth, columns));
  }

  void convolution() {
    const std::int64_t inputs = between(1, 128);
    const std::int64_t outputs = between(1, 128);
    const std::int64_t taps = (2 * between(1, 3)) + 1;
    const std::int64_t side = between(16, 128);
    const std::int64_t batch = std::clamp<std::int64_t>(
        between(1 << 23, most_ * 32) / (inputs * outputs * taps * taps * side * side), 1, 256);
    add("conv", std::array{batch, inputs, side, outputs, taps},
        fmt::format(R"(%x: f32[{0}, {1}, {2}, {2}] = input(0)
          %w: f32[{3}, {1}, {4}, {4}] = input(1)
          %y: f32[{0}, {3}, {2}, {2}] = conv.forward(%x, %w, strides=[1, 1], padding=[{5}, {5}], padding_end=[{5}, {5}], dilations=[1, 1]))",
                    batch, inputs, side, outputs, taps, taps / 2));
  }

  std::mt19937_64 random_;
  std::int64_t most_;
};

}  // namespace

std::vector<Case> draw_cases(std::uint64_t seed, int each, std::int64_t most_elements) {
  Drawer drawer(seed, most_elements);
  for (int i = 0; i < each; ++i) drawer.draw();
  return std::move(drawer.cases);
}

}  // namespace kiln::bench
