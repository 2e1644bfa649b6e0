// The order in which several tensors are multiplied can change the work by a factor of their size,
// and finding the best is NP-hard. This is a branch-and-bound search that tries the most promising
// pair first, so its first answer is the greedy one. It stops early only where factors are many.

#include "api/contraction_order.hpp"

#include <algorithm>
#include <limits>

namespace kiln::detail::ops {
namespace {

/// Enough to try every order of five factors, and with pruning most of those that matter for more.
constexpr int most_pairs_weighed = 5000;

/// Writing an element of a product and reading it again takes as long as this many multiplications.
constexpr double cost_of_storing = 16;

class Search {
 public:
  Search(const LabelSet& output, std::span<const std::int64_t> extents)
      : output_(output), extents_(extents) {}

  void extend(const std::vector<LabelSet>& factors, double cost) {
    if (factors.size() == 1) {
      best_ = path_;
      best_cost_ = cost;
      return;
    }
    for (const Step& step : steps_from(factors)) {
      const bool has_answer = !best_.empty();
      if (has_answer && weighed_ > most_pairs_weighed) return;
      if (has_answer && cost + step.cost >= best_cost_) continue;
      std::vector<LabelSet> rest = factors;
      rest[step.pair.first] = step.labels;
      rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(step.pair.second));
      path_.push_back(step.pair);
      extend(rest, cost + step.cost);
      path_.pop_back();
    }
  }

  [[nodiscard]] const std::vector<FactorPair>& best() const { return best_; }

 private:
  struct Step {
    FactorPair pair;
    LabelSet labels;
    double cost = 0;
    double growth = 0;  ///< the elements of the product, less those of its factors
  };

  [[nodiscard]] double elements(const LabelSet& labels) const {
    double count = 1;
    for (std::size_t label = 0; label < extents_.size(); ++label) {
      if (labels[label]) count *= static_cast<double>(extents_[label]);
    }
    return count;
  }

  std::vector<Step> steps_from(const std::vector<LabelSet>& factors) {
    std::vector<Step> steps;
    for (std::size_t j = 1; j < factors.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i, ++weighed_) {
        const LabelSet labels = labels_of_product(factors, {i, j}, output_);
        const double size = elements(labels);
        steps.push_back({{i, j},
                         labels,
                         elements(factors[i] | factors[j]) + (cost_of_storing * size),
                         size - elements(factors[i]) - elements(factors[j])});
      }
    }
    std::ranges::stable_sort(steps, {}, &Step::growth);
    return steps;
  }

  LabelSet output_;
  std::span<const std::int64_t> extents_;
  std::vector<FactorPair> path_, best_;
  double best_cost_ = std::numeric_limits<double>::infinity();
  int weighed_ = 0;
};

}  // namespace

LabelSet labels_of_product(std::span<const LabelSet> factors, FactorPair pair,
                           const LabelSet& output) {
  LabelSet needed = output;
  for (std::size_t i = 0; i < factors.size(); ++i) {
    if (i != pair.first && i != pair.second) needed |= factors[i];
  }
  return (factors[pair.first] | factors[pair.second]) & needed;
}

std::vector<FactorPair> contraction_order(const std::vector<LabelSet>& factors,
                                          const LabelSet& output,
                                          std::span<const std::int64_t> extents) {
  Search search(output, extents);
  search.extend(factors, 0);
  return search.best();
}

}  // namespace kiln::detail::ops
