#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace kiln::detail::passes {

/// Which lists of numbers (description.hpp) a graph serves. Each number is a constant or a
/// variable, and numbers that have always been equal are one variable.
class Pattern {
 public:
  struct Variable {
    std::uint32_t position = 0;  ///< of its first number
    /// For an extent, the range that the graph was made for. Both are 0 for a start.
    std::int64_t least = 0, bound = 0;
  };
  static constexpr std::int32_t constant = -1;
  static constexpr std::int64_t narrowest_class = 64;

  Pattern() = default;
  /// Admits these numbers alone.
  explicit Pattern(std::span<const std::int64_t> numbers)
      : values_(numbers.begin(), numbers.end()), variable_of_(numbers.size(), constant) {}

  /// Whether the constants and the equalities hold.
  [[nodiscard]] bool has_form_of(std::span<const std::int64_t> numbers) const;
  /// Whether each extent is in its range too.
  [[nodiscard]] bool admits(std::span<const std::int64_t> numbers) const;
  /// Becomes the least general pattern that has the form of these too: their anti-unification.
  /// Says whether it has changed.
  bool widen(std::span<const std::int64_t> numbers);

  /// Gives each variable extent the range of its size class, and a bound that can be its name
  /// beside the extents in `others` (see `ir::DynamicExtent`). All extents up to about
  /// `first_class`, a power of two, are in one class.
  void choose_ranges(std::span<const std::int64_t> numbers, std::span<const std::int64_t> others,
                     std::int64_t first_class = narrowest_class);

  [[nodiscard]] std::size_t size() const { return values_.size(); }
  /// The numbers that it was first made for.
  [[nodiscard]] std::span<const std::int64_t> values() const { return values_; }
  [[nodiscard]] bool has_variable_extents() const;
  [[nodiscard]] std::span<const Variable> variables() const { return variables_; }
  /// A position among `variables`, or `constant`.
  [[nodiscard]] std::int32_t variable_of(std::size_t number) const { return variable_of_[number]; }

 private:
  std::vector<std::int64_t> values_;  // the first that were seen
  std::vector<std::int32_t> variable_of_;
  std::vector<Variable> variables_;
};

}  // namespace kiln::detail::passes
