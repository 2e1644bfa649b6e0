#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

namespace kiln::test {

/// Seeded choices that are the same with every standard library, as its distributions are not.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  /// SplitMix64.
  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  std::int64_t below(std::uint64_t limit) { return static_cast<std::int64_t>(bits() % limit); }
  /// Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) { return low + below(high - low + 1); }
  bool percent(int chance) { return below(100) < chance; }
  /// In [0, 1).
  double fraction() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  template <class Range>
  auto pick(const Range& choices) {
    return *(std::begin(choices) + below(std::size(choices)));
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return pick<std::initializer_list<T>>(choices);
  }

 private:
  std::uint64_t state_;
};

}  // namespace kiln::test
