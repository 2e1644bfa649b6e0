#pragma once

#include <limits>
#include <span>
#include <string>
#include <vector>

#include "support/random/data.hpp"

// What a device may give for a graph: the interpreter's values, each with a bound on how far a
// correct result can be from it. The bounds hold for every order of summation and for every maths
// library within its documented error, so a comparison cannot flake; where Kiln promises the same
// bits they are zero. All NaNs count as one value.

namespace kiln::test {

/// The bound of a zero whose sign is open.
inline constexpr double either_zero = std::numeric_limits<double>::denorm_min();
/// The bound of a value that could be anything.
inline constexpr double unknown = std::numeric_limits<double>::infinity();

struct Expected {
  ir::HostTensor value;
  /// The bound of each element, or nothing if all are zero. A value that is not finite, or not a
  /// float, is either exact or `unknown`.
  std::vector<double> slack;
  /// Whether a product was rounded on the way here, so that a sum which uses FMA may differ.
  bool rounded_product = false;

  [[nodiscard]] double slack_at(std::int64_t i) const { return slack.empty() ? 0 : slack[i]; }
  [[nodiscard]] bool is_mostly_known() const;
};

/// The expected values of a graph's nodes, on `input_data`. The graph may grow between calls.
class Expectations {
 public:
  explicit Expectations(const ir::Graph& graph) : graph_(graph) {}

  /// Throws `kiln::Error` if the graph's result is not defined on this data.
  const Expected& of(ir::NodeId id);
  /// Why the graph has no defined result, so that nothing could be compared; empty if it has one.
  std::string why_undefined();

 private:
  const ir::Graph& graph_;
  std::vector<std::vector<Expected>> nodes_;
};

/// The first element that is out of bounds, in words; empty if there is none.
std::string mismatch(const Expected& expected, const ir::HostTensor& actual);

}  // namespace kiln::test
