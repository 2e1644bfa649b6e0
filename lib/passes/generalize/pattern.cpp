#include "passes/generalize/pattern.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <tuple>

#include "passes/generalize/description.hpp"

namespace kiln::detail::passes {
namespace {

/// Classes double. The small ones grow faster, since planning costs more than they can waste.
std::int64_t size_class(std::int64_t extent, std::int64_t first_class) {
  std::int64_t top = first_class;
  while (top - (top / 16) < extent) top *= top < 4096 ? 4 : 2;
  return top;
}

bool is_prime(std::int64_t n) {
  for (std::int64_t divisor = 2; divisor * divisor <= n; ++divisor) {
    if (n % divisor == 0) return false;
  }
  return true;
}

}  // namespace

bool Pattern::has_form_of(std::span<const std::int64_t> numbers) const {
  if (numbers.size() != values_.size()) return false;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::int32_t variable = variable_of_[i];
    if (numbers[i] != (variable == constant ? values_[i] : numbers[variables_[variable].position]))
      return false;
  }
  return true;
}

bool Pattern::admits(std::span<const std::int64_t> numbers) const {
  return has_form_of(numbers) && std::ranges::all_of(variables_, [&](const Variable& it) {
           const std::int64_t number = numbers[it.position];
           return !is_extent(number) || (number >= it.least && number <= it.bound);
         });
}

bool Pattern::widen(std::span<const std::int64_t> numbers) {
  if (has_form_of(numbers)) return false;
  variables_.clear();
  std::map<std::tuple<std::int32_t, std::int64_t, std::int64_t>, std::int32_t> histories;
  for (std::uint32_t i = 0; i < numbers.size(); ++i) {
    std::int32_t& variable = variable_of_[i];
    if (variable == constant && values_[i] == numbers[i]) continue;
    const auto [known, added] = histories.try_emplace({variable, values_[i], numbers[i]},
                                                      static_cast<std::int32_t>(variables_.size()));
    if (added) variables_.push_back({i});
    variable = known->second;
  }
  return true;
}

// A bound just under a power of two fills its tiles.
void Pattern::choose_ranges(std::span<const std::int64_t> numbers,
                            std::span<const std::int64_t> others, std::int64_t first_class) {
  std::set<std::int64_t> taken(others.begin(), others.end());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (variable_of_[i] == constant && is_extent(numbers[i])) taken.insert(numbers[i]);
  }
  const auto is_free = [&](std::int64_t n) {
    return is_prime(n) && std::ranges::none_of(taken, [n](std::int64_t it) { return it % n == 0; });
  };
  for (Variable& variable : variables_) {
    const std::int64_t extent = numbers[variable.position];
    if (!is_extent(extent)) continue;
    const std::int64_t top = size_class(extent, first_class);
    const std::int64_t lowest = std::max(extent, top - (top / 4));
    std::int64_t bound = top;
    while (bound >= lowest && !is_free(bound)) --bound;
    if (bound < lowest) {
      for (bound = top; !is_free(bound);) ++bound;
    }
    variable.bound = bound;
    variable.least = top == first_class ? 1 : top / 8;
    taken.insert(bound);
  }
}

bool Pattern::has_variable_extents() const {
  return std::ranges::any_of(variables_,
                             [&](const Variable& it) { return is_extent(values_[it.position]); });
}

}  // namespace kiln::detail::passes
