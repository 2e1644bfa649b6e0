#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "kiln/shape.hpp"

namespace kiln::detail::ops {

/// The labels of an `einsum`: its 52 letters, and the axes that `...` stands for.
inline constexpr std::size_t letter_labels = 52, max_labels = letter_labels + max_rank;
using LabelSet = std::bitset<max_labels>;

/// Two positions in a list of factors. The product takes the first's place, and the second goes.
using FactorPair = std::pair<std::size_t, std::size_t>;

/// The labels of a pair's product: those of the two that the output or another factor has.
LabelSet labels_of_product(std::span<const LabelSet> factors, FactorPair pair,
                           const LabelSet& output);

/// A cheap order in which to multiply the factors until one is left. `extents` are by label.
std::vector<FactorPair> contraction_order(const std::vector<LabelSet>& factors,
                                          const LabelSet& output,
                                          std::span<const std::int64_t> extents);

}  // namespace kiln::detail::ops
