#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "fields/fields.hpp"

namespace bench {
namespace {

using Bytes = kl::Tensor<std::uint8_t>;

constexpr std::array<float, 3> luma{0.299F, 0.587F, 0.114F};
constexpr int generations = 4;

/// Each pixel's neighbour at (dy, dx) in an image that has a border of one pixel.
Floats shifted(const Floats& padded, int dy, int dx) {
  const Index height = padded.shape()[0] - 2, width = padded.shape()[1] - 2;
  return padded(kl::slice(1 + dy, 1 + dy + height), kl::slice(1 + dx, 1 + dx + width));
}

/// Grey, a binomial blur, and the length of the gradient.
Bytes edges(const Bytes& rgb) {
  const Floats grey = kl::sum(kl::astype<float>(rgb) * kl::tensor(luma), -1);
  Floats p = kl::pad(grey, 1, {.mode = kl::Pad::edge});
  p = kl::pad(shifted(p, 0, -1) + 2 * grey + shifted(p, 0, 1), 1, {.mode = kl::Pad::edge});
  const Floats blurred = (shifted(p, -1, 0) + 2 * shifted(p, 0, 0) + shifted(p, 1, 0)) / 16;
  p = kl::pad(blurred, 1, {.mode = kl::Pad::edge});
  const auto dx = shifted(p, 0, 1) - shifted(p, 0, -1), dy = shifted(p, 1, 0) - shifted(p, -1, 0);
  return kl::astype<std::uint8_t>(kl::sqrt(dx * dx + dy * dy));
}

Bytes equalise(const Bytes& image) {
  const auto below = kl::cumsum(kl::bincount(kl::flatten(image), 256));
  const Bytes table = kl::astype<std::uint8_t>(below * 255 / image.size());
  return table(image);
}

Bytes life(Bytes board) {
  for (int generation = 0; generation < generations; ++generation) {
    Bytes neighbours = kl::zeros_like(board);
    for (const int dy : {-1, 0, 1}) {
      for (const int dx : {-1, 0, 1}) {
        if (dy != 0 || dx != 0) neighbours += kl::roll(board, {dy, dx}, {0, 1});
      }
    }
    board = kl::astype<std::uint8_t>(neighbours == 3 || (neighbours == 2 && board == 1));
  }
  return board;
}

template <int Generation>
bool is_alive(const Input<std::uint8_t>& start, Index side, Index y, Index x) {
  if constexpr (Generation == 0) {
    return start[(y + side) % side * side + (x + side) % side] != 0;
  } else {
    const auto before = [&](int k) {
      return is_alive<Generation - 1>(start, side, y + k / 3 - 1, x + k % 3 - 1);
    };
    int block = 0;
    for (int k = 0; k < 9; ++k) block += before(k) ? 1 : 0;
    return block == 3 || (block == 4 && before(4));
  }
}

}  // namespace

void run_edges(Trial& trial) {
  const Index side = trial.side();
  const auto rgb = trial.input<std::uint8_t>({side, side, 3}, 0, 256);
  const auto inside = [&](Index i) { return std::clamp<Index>(i, 0, side - 1); };
  const auto blurred = [&](Index y, Index x) {
    double total = 0;
    for (int k = 0; k < 27; ++k) {
      const int dy = k / 9 - 1, dx = k / 3 % 3 - 1;
      const Index pixel = inside(inside(y) + dy) * side + inside(inside(x) + dx);
      total += (2 - dy * dy) * (2 - dx * dx) * rgb[3 * pixel + k % 3] * luma[k % 3];
    }
    return total / 16;
  };
  const auto check = [&](const Bytes& result) {
    const auto got = download(result, {side, side});
    for_sample(side, 48, [&](Index y) {
      for (Index x = 0; x < side; ++x) {
        const double want = std::hypot(blurred(y, x + 1) - blurred(y, x - 1),
                                       blurred(y + 1, x) - blurred(y - 1, x));
        expect(y * side + x, got[y * side + x] + 0.5 - want, 0, 0.501);
      }
    });
  };
  trial.run(4 * side * side, [&] { return edges(rgb); }, check);
}

void run_equalise(Trial& trial) {
  const Index side = trial.side(), n = side * side;
  const auto image = trial.input<std::uint8_t>({side, side}, 60, 180);
  const auto check = [&](const Bytes& result) {
    std::array<Index, 256> below{};
    for (Index i = 0; i < n; ++i) ++below[Index(image[i])];
    std::partial_sum(below.begin(), below.end(), below.begin());
    const auto got = download(result, {side, side});
    for_all(n, [&](Index i) {
      const Index want = below[Index(image[i])] * 255 / n;
      expect(i, got[i], static_cast<double>(want), 0);
    });
  };
  trial.run(3 * n, [&] { return equalise(image); }, check);
}

void run_life(Trial& trial) {
  const Index side = trial.side();
  const auto board = trial.input<std::uint8_t>({side, side}, 0, 1.5);
  const auto check = [&](const Bytes& result) {
    const auto got = download(result, {side, side});
    for_sample(side * side, 512, [&](Index i) {
      expect(i, got[i], is_alive<generations>(board, side, i / side, i % side) ? 1 : 0, 0);
    });
  };
  trial.run(2 * side * side, [&] { return life(board); }, check);
}

}  // namespace bench
