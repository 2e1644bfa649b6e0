#include "runtime/evaluate/cut_places.hpp"

#include <algorithm>

namespace kiln::detail::runtime {

bool CutSites::contains(const PendingNode& node) const {
  return std::ranges::find(sites_, node.site) != sites_.end();
}

void CutSites::add(const PendingNode& node) {
  if (!contains(node)) sites_[next_++ % sites_.size()] = node.site;
}

std::uint64_t CutSites::hysteresis(const PendingNode& node, std::uint64_t limit) const {
  if (node.is_broadcast_expanded()) return 6 * limit;
  return contains(node) ? limit : limit + (limit / 2);
}

Precedents::Decision Precedents::look_up(const PendingNode& node, std::uint32_t limit) {
  const auto found = places_.find(node.history);
  if (found == places_.end()) return Decision::none;
  Place& place = found->second;
  if (place.last_piece == piece_) {
    places_.erase(found);
    return Decision::none;
  }
  const bool cuts = place.decision == Decision::cut && node.depth >= limit / 2;
  place.last_piece = cuts ? piece_ + 1 : piece_;
  if (cuts) return Decision::cut;
  return place.decision == Decision::go_on && node.depth < 3 * limit ? Decision::go_on
                                                                     : Decision::none;
}

void Precedents::remember(const PendingNode& node, Decision decision) {
  // All go at once, since a scattered few would cut a later turn into pieces of every length.
  constexpr std::size_t most_places = 4096;
  if (places_.size() == most_places) places_.clear();
  places_[node.history] = {decision, decision == Decision::cut ? piece_ + 1 : piece_};
}

}  // namespace kiln::detail::runtime
