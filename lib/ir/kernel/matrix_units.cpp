#include "ir/kernel/matrix_units.hpp"

#include <array>

namespace kiln::detail::kernel {
namespace {

constexpr int lanes = 32;
constexpr std::uint64_t tf32_bits = 0xffffe000;

std::uint64_t half_of(std::uint64_t word, int half) { return word >> (16 * half) & 0xffff; }

/// The sum of the products of what two words hold.
double dot(DType factors, std::uint64_t a, std::uint64_t b) {
  const auto times = [&](std::uint64_t x, std::uint64_t y) {
    return ir::Literal{factors, x}.as_double() * ir::Literal{factors, y}.as_double();
  };
  if (factors == DType::f32) return times(a & tf32_bits, b & tf32_bits);
  return times(half_of(a, 0), half_of(b, 0)) + times(half_of(a, 1), half_of(b, 1));
}

}  // namespace

void deal_matrices(std::span<Thread> warp) {
  std::array<std::array<std::uint64_t, 4>, lanes> rows{};
  for (int row = 0; row < lanes; ++row) {
    for (int word = 0; word < 4; ++word) rows[row][word] = warp[row].result(word);
  }
  const bool transposed = warp.front().in().access.transposed;
  for (int lane = 0; lane < lanes; ++lane) {
    const int row = lane / 4;
    const int word = lane % 4;
    for (int fragment = 0; fragment < 4; ++fragment) {
      const auto across = [&](int half) {
        return half_of(rows[(8 * fragment) + (2 * word) + half][row / 2], row % 2);
      };
      warp[lane].result(fragment) =
          transposed ? across(0) | across(1) << 16 : rows[(8 * fragment) + row][word];
    }
  }
}

void multiply_matrices(std::span<Thread> warp) {
  const auto factors = static_cast<DType>(warp.front().in().imm);
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const int row = lane / 4;
      const int column = (2 * (lane % 4)) + (i % 2);
      double sum = warp[lane].operand(2, i).as_double();
      for (int word = 0; word < 8; ++word) {
        const int part = word / 4;
        sum += dot(factors, warp[(4 * row) + (word % 4)].operand(0, (2 * part) + (i / 2)).bits,
                   warp[(4 * column) + (word % 4)].operand(1, part).bits);
      }
      warp[lane].result(i) = ir::Literal::floating(DType::f32, sum).bits;
    }
  }
}

}  // namespace kiln::detail::kernel
