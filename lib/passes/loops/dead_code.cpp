// Transforms that take stores away, or reload a value, leave work behind that nothing needs. One
// walk from the end of the kernel finds it. A term may be computed in several loops, so it is live
// only from a use back to the nearest statement that computes it.

#include "passes/loops/dead_code.hpp"

#include <algorithm>
#include <utility>

#include "ir/support.hpp"

namespace kiln::detail::passes {
namespace {

class Liveness {
 public:
  explicit Liveness(const Nest& nest) : nest_(nest), live_(nest.size()) {}

  void prune(Block& block) {
    for (std::size_t i = block.size(); i-- > 0;) {
      if (!keeps(block[i])) block.erase(block.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }

 private:
  void use(const std::vector<TermId>& terms) {
    for (const TermId id : terms) live_[id] = true;
  }

  /// Whether a statement that computes the term is needed. Above it the term is no longer live.
  bool defines(TermId id) {
    const bool was_live = live_[id];
    live_[id] = false;
    return was_live;
  }

  bool keeps_definitions(std::vector<TermId>& terms) {
    for (std::size_t i = terms.size(); i-- > 0;) {
      if (defines(terms[i])) {
        use(nest_.inputs(terms[i]));
      } else {
        terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(i));
      }
    }
    return !terms.empty();
  }

  bool keeps(Reduction& reduction) {
    for (const Accumulator& accumulator : reduction.accumulators) {
      if (!accumulator.partial.empty()) live_[accumulator.term] = true;
    }
    prune(reduction.body);
    std::vector<TermId> fed;
    const auto note = [&](const auto& step) {
      fed.insert(fed.end(), step.terms.begin(), step.terms.end());
    };
    for_each<Accumulate>(reduction.body, note);
    for_each<Prefix>(reduction.body, note);
    std::erase_if(reduction.accumulators, [&](const Accumulator& accumulator) {
      return std::ranges::find(fed, accumulator.term) == fed.end();
    });
    return !reduction.body.empty();
  }

  bool keeps(Statement& statement) {
    if (auto* reduction = statement.as<Reduction>()) return keeps(*reduction);
    if (auto* loop = statement.as<For>()) {
      prune(loop->body);
      return !loop->body.empty();
    }
    if (auto* let = statement.as<Let>()) return keeps_definitions(let->terms);
    if (auto* scans = statement.as<Prefix>()) return keeps_definitions(scans->terms);
    if (auto* step = statement.as<Accumulate>()) return keeps_definitions(step->terms);
    if (auto* flush = statement.as<Flush>()) {
      std::erase_if(flush->terms, [&](TermId id) { return !live_[id]; });
      return !flush->terms.empty();
    }
    if (const auto* reload = statement.as<Reload>()) return defines(reload->term);
    if (const auto* write = statement.as<Write>()) {
      for (const std::size_t store : write->stores) use(nest_.inputs(nest_.stores[store]));
      return !write->stores.empty();
    }
    return true;
  }

  const Nest& nest_;
  std::vector<bool> live_;
};

}  // namespace

void remove_dead_statements(const Nest& nest, Block& kernel) { Liveness(nest).prune(kernel); }

}  // namespace kiln::detail::passes
