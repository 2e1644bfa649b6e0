#pragma once

#include <cmath>
#include <cstdint>
#include <functional>

// What the plain C++ references are written with. Every loop runs on all cores, since the
// references cover up to 2^27 elements.

namespace bench {

using Index = std::int64_t;

/// Calls `body(begin, end)` on ranges that cover [0, count), and rethrows what any call throws.
void for_ranges(Index count, const std::function<void(Index, Index)>& body);

/// Calls `body(i)` for each i in [0, count).
template <class Body>
void for_all(Index count, const Body& body) {
  for_ranges(count, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) body(i);
  });
}

/// Calls `body(i)` for at most `limit` scattered i in [0, count), the first and the last included.
void for_sample(Index count, Index limit, const std::function<void(Index)>& body);

/// The sum of `term(i)` over [0, count).
double sum_of(Index count, const std::function<double(Index)>& term);

/// 64 well-mixed bits for each number: SplitMix64.
constexpr std::uint64_t mix(std::uint64_t number) {
  std::uint64_t bits = (number + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

[[noreturn]] void throw_mismatch(Index position, double got, double want);

/// Throws unless an element is within `tolerance` of the reference, relatively where that
/// exceeds 1.
inline void expect(Index position, double got, double want, double tolerance) {
  const double scale = std::abs(want) > 1 ? std::abs(want) : 1;
  if (!(std::abs(got - want) <= tolerance * scale)) throw_mismatch(position, got, want);
}

}  // namespace bench
