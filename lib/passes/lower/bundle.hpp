#pragma once

#include <vector>

#include "passes/lower/combination.hpp"

namespace kiln::detail::passes {

/// Independent combinations whose states are joined end to end, so that one exchange between
/// threads, and one wait, serves them all. An empty state stands for the identity.
class Bundle {
 public:
  void add(const Combination& member) { members_.push_back(&member); }

  [[nodiscard]] Monoid monoid() const {
    return {[this] { return join([&](std::size_t i) { return members_[i]->identity(); }); },
            [this](const Values& left, const Values& right) {
              return join(
                  [&](std::size_t i) { return members_[i]->merge(part(left, i), part(right, i)); });
            }};
  }

  /// The state made of `state_of(i)` for each member.
  template <class F>
  [[nodiscard]] Values join(F state_of) const {
    Values all;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      const Values state = state_of(i);
      all.insert(all.end(), state.begin(), state.end());
    }
    return all;
  }

  /// One member's share of a state.
  [[nodiscard]] Values part(const Values& state, std::size_t member) const {
    if (state.empty()) return {};
    auto first = state.begin();
    for (std::size_t i = 0; i < member; ++i) first += std::ssize(members_[i]->types());
    return {first, first + std::ssize(members_[member]->types())};
  }

 private:
  std::vector<const Combination*> members_;
};

}  // namespace kiln::detail::passes
