// In Merrill and Garland's decoupled look-back, a tile adds up whichever totals and prefixes happen
// to be ready, so a float sum depends on timing. Here the totals form a fixed tree, and the last
// tile under a node publishes it. The order of merging is then always the same, and no tile waits
// for more than one hop at each level.

#include "passes/lower/look_back.hpp"

#include <algorithm>

#include "passes/loops/tile_status.hpp"
#include "passes/lower/functions.hpp"

namespace kiln::detail::passes {
namespace {

/// One tile's way up the tree.
class Climb {
 public:
  Climb(Emitter& emitter, std::span<const TileStatus> statuses, const Window& window, Peers peers,
        const Bundle& bundle)
      : context_(emitter.context),
        b_(context_.b),
        group_(emitter.group),
        statuses_(statuses),
        window_(window),
        bundle_(bundle),
        monoid_(bundle.monoid()),
        tree_(window.chunks, peers.count),
        one_warp_(peers.count == group_.size() && group_.in_warp(peers) == tree_.fan_in),
        climbers_(one_warp_ ? Peers{1, tree_.fan_in} : peers),
        rank_(b_.cast(group_.rank(peers), context_.index_type)) {}

  /// If the whole group shares the row, its first warp climbs for the others.
  Values prefix_of(const Values& total) {
    const Values prefix = make_variables(b_, monoid_.identity(), 1);
    b_.if_then(one_warp_ ? b_.less(rank_, context_.number(tree_.fan_in)) : no_value,
               [&] { climb(total, prefix); });
    return one_warp_ ? group_.broadcast(get_all(b_, prefix)) : get_all(b_, prefix);
  }

 private:
  void climb(const Values& total, const Values& prefix) {
    // Entries that neighbouring threads read lie side by side.
    const std::int64_t rows = context_.nest.row_count();
    row_step_ = one_warp_ ? context_.count(window_.chunks) : context_.number(1);
    node_step_ = one_warp_ ? context_.number(1) : context_.count(rows);
    level_step_ = context_.count(window_.chunks * rows);

    const Values own = make_variables(b_, total, 1);
    const Value position = b_.variable(window_.chunk);
    const Value is_last = b_.variable(b_.equal(rank_, context_.number(0)));
    const Value levels = context_.count(tree_.levels);
    b_.for_range(context_.number(0), levels, context_.number(1), [&](Value level) {
      const Value node = b_.get(position);
      const Value digit = b_.remainder(node, tree_.fan_in);
      for (std::size_t i = 0; i < statuses_.size(); ++i)
        publish(context_, entry(i, level, node, b_.get(is_last)),
                bundle_.part(get_all(b_, own), i));
      const Values siblings = merge_siblings(level, b_.sub(node, digit), digit);
      set_all(b_, own, monoid_.merge(siblings, get_all(b_, own)));
      set_all(b_, prefix, monoid_.merge(siblings, get_all(b_, prefix)));
      b_.set(is_last, b_.both(b_.get(is_last), b_.equal(digit, context_.number(tree_.fan_in - 1))));
      b_.set(position, b_.quotient(node, tree_.fan_in));
    });
  }

  StatusEntry entry(std::size_t member, Value level, Value node, Value wanted) {
    const TileStatus& status = statuses_[member];
    const Value place = b_.add(b_.mul(status.row, row_step_), b_.mul(node, node_step_));
    return {&status, b_.add(b_.mul(level, level_step_), place), wanted};
  }

  /// The merged totals of `count` nodes from `first`.
  Values merge_siblings(Value level, Value first, Value count) {
    const int each = std::max(1, tree_.fan_in / climbers_.count);
    std::vector<StatusEntry> entries;
    for (int i = 0; i < each; ++i) {
      const Value sibling = b_.add(b_.mul(rank_, context_.number(each)), context_.number(i));
      for (std::size_t member = 0; member < statuses_.size(); ++member)
        entries.push_back(entry(member, level, b_.add(first, sibling), b_.less(sibling, count)));
    }
    const std::vector<Values> states = wait_for(context_, entries, group_.in_warp(climbers_) > 1);

    Values merged;
    for (std::size_t i = 0; i < entries.size(); i += statuses_.size()) {
      const Values theirs = bundle_.join([&](std::size_t member) { return states[i + member]; });
      merged = monoid_.merge(merged, select_all(b_, entries[i].wanted, theirs, monoid_.identity()));
    }
    return group_.scan(monoid_, std::move(merged), climbers_).total;
  }

  Context& context_;
  kernel::Builder& b_;
  ThreadGroup& group_;
  std::span<const TileStatus> statuses_;
  const Window& window_;
  const Bundle& bundle_;
  Monoid monoid_;
  StatusTree tree_;
  bool one_warp_;
  Peers climbers_;
  Value rank_;
  Value row_step_ = no_value, node_step_ = no_value, level_step_ = no_value;
};

}  // namespace

Values look_back(Emitter& emitter, std::span<const TileStatus> statuses, const Window& window,
                 Peers peers, const Bundle& bundle, const Values& total) {
  return Climb(emitter, statuses, window, peers, bundle).prefix_of(total);
}

}  // namespace kiln::detail::passes
