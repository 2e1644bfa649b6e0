#include "passes/lower/look_back.hpp"

#include <algorithm>

#include "passes/lower/functions.hpp"
#include "passes/nest/states.hpp"

namespace kiln::detail::passes {
namespace {

using kernel::Builder;

DType bits_type(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return DType::u8;
    case 2: return DType::u16;
    default: return size_of(dtype) == 4 ? DType::u32 : DType::u64;
  }
}

/// A word holds 32 bits of a state and a flag, so one relaxed access moves both.
Values to_words(Builder& b, const Values& state) {
  const Value flag = b.integer(DType::u64, std::int64_t{1} << 32);
  const auto word = [&](Value bits) {
    return b.compute(ScalarOp::bit_or, {b.cast(b.cast(bits, DType::u32), DType::u64), flag});
  };
  Values words;
  for (const Value part : state) {
    const DType dtype = b.type(part).element;
    const Value bits =
        is_float(dtype) ? b.bitcast(part, bits_type(dtype)) : b.cast(part, bits_type(dtype));
    words.push_back(word(bits));
    if (size_of(dtype) == 8)
      words.push_back(word(b.compute(ScalarOp::shr, {bits, b.like(bits, 32)})));
  }
  return words;
}

/// Takes as many words as the state needs.
Values from_words(Builder& b, Values::const_iterator& word, const std::vector<DType>& types) {
  Values state;
  for (const DType dtype : types) {
    Value bits = b.cast(b.cast(*word++, DType::u32), bits_type(dtype));
    if (size_of(dtype) == 8) {
      bits = b.compute(ScalarOp::bit_or,
                       {bits, b.compute(ScalarOp::shl, {*word++, b.like(bits, 32)})});
    }
    state.push_back(is_float(dtype) ? b.bitcast(bits, dtype) : b.cast(bits, dtype));
  }
  return state;
}

/// One group's way up the tree. A warp walks it for a row that lies along warps; otherwise all the
/// threads that share a row do.
class Climb {
 public:
  Climb(Context& context, Team& team, const Split& split, const Bundle& bundle,
        const std::vector<Ledger>& ledgers)
      : context_(context),
        b_(context.b),
        team_(team),
        split_(split),
        bundle_(bundle),
        ledgers_(ledgers),
        climbers_(std::min(split.fan_in, context.schedule.sweep.threads)),
        // Entries that neighbouring threads read lie side by side.
        row_step_(team.can_shuffle() ? context.count(split.count) : context.number(1)),
        node_step_(team.can_shuffle() ? context.number(1)
                                      : context.count(context.nest.row_count())),
        level_step_(context.count(split.count * context.nest.row_count())) {}

  void run(Value chunk, const Values& total, const Values& prefix) {
    const Values own = make_variables(b_, total, 1);
    const Value position = b_.variable(chunk);
    const Value is_last = b_.variable(b_.equal(team_.sweep_thread, context_.number(0)));
    const Value levels = context_.count(split_.levels);
    b_.for_range(context_.number(0), levels, context_.number(1), [&](Value level) {
      const Value node = b_.get(position);
      const Value digit = b_.remainder(node, split_.fan_in);
      publish(level, node, get_all(b_, own), b_.get(is_last));
      const Values siblings = merge_siblings(level, b_.sub(node, digit), digit);
      set_all(b_, own, bundle_.merge(siblings, get_all(b_, own)));
      set_all(b_, prefix, bundle_.merge(siblings, get_all(b_, prefix)));
      b_.set(is_last,
             b_.both(b_.get(is_last), b_.equal(digit, context_.number(split_.fan_in - 1))));
      b_.set(position, b_.quotient(node, split_.fan_in));
    });
  }

 private:
  /// A word that a thread waits for.
  struct Awaited {
    kernel::Access access;
    Value entry;
    int offset;
    Value wanted;
  };

  kernel::Access access_to(const Ledger& ledger) {
    return {.array = context_.array(split_.states.at(ledger.scan)[0], true),
            .ordering = kernel::Ordering::relaxed};
  }

  Value entry_of(const Ledger& ledger, Value level, Value node) {
    const Value place = b_.add(b_.mul(ledger.row, row_step_), b_.mul(node, node_step_));
    return b_.mul(b_.add(b_.mul(level, level_step_), place),
                  context_.number(look_back_words(context_.nest[ledger.scan])));
  }

  void publish(Value level, Value node, const Values& state, Value mask) {
    for (std::size_t i = 0; i < ledgers_.size(); ++i) {
      const Ledger& ledger = ledgers_[i];
      std::int64_t offset = 0;
      for (const Value word : to_words(b_, bundle_.part(state, i))) {
        b_.store(access_to(ledger), entry_of(ledger, level, node), offset++, word,
                 b_.both(mask, ledger.exists));
      }
    }
  }

  /// Gives the words once all have arrived. A warp that will shuffle stays together.
  Values wait_for(const std::vector<Awaited>& awaited) {
    const Value zero = b_.integer(DType::u64, 0);
    const Values words = make_variables(b_, Values(awaited.size(), zero), 1);
    b_.loop([&] {
      Value missing = b_.integer(DType::boolean, 0);
      for (std::size_t i = 0; i < awaited.size(); ++i) {
        const auto& [access, entry, offset, wanted] = awaited[i];
        const Value word = b_.load(access, entry, offset, 1, wanted);
        b_.set(words[i], word);
        missing = b_.compute(ScalarOp::bit_or, {missing, b_.both(b_.equal(word, zero), wanted)});
      }
      b_.break_if(team_.can_shuffle() ? b_.equal(b_.ballot(missing), b_.integer(DType::u32, 0))
                                      : b_.negate(missing));
    });
    return get_all(b_, words);
  }

  /// The merged totals of `count` nodes from `first`.
  Values merge_siblings(Value level, Value first, Value count) {
    const int each = split_.fan_in / climbers_;
    Values wanted;
    std::vector<Awaited> awaited;
    for (int i = 0; i < each; ++i) {
      const Value sibling =
          b_.add(b_.mul(team_.sweep_thread, context_.number(each)), context_.number(i));
      wanted.push_back(b_.less(sibling, count));
      for (const Ledger& ledger : ledgers_) {
        for (int word = 0; word < look_back_words(context_.nest[ledger.scan]); ++word) {
          awaited.push_back({access_to(ledger), entry_of(ledger, level, b_.add(first, sibling)),
                             word, b_.both(wanted.back(), ledger.exists)});
        }
      }
    }
    const Values words = wait_for(awaited);
    auto next = words.begin();
    Values state;
    for (const Value is_wanted : wanted) {
      const Values theirs = bundle_.join([&](std::size_t i) {
        return from_words(b_, next, state_types(context_.nest[ledgers_[i].scan]));
      });
      state = bundle_.merge(state, select_all(b_, is_wanted, theirs, bundle_.identity()));
    }
    return team_.can_shuffle() ? team_.scan_stripe(bundle_, state, {.threads = climbers_}).total
                               : team_.scan_stripes(bundle_, state, context_.schedule.sweep).total;
  }

  Context& context_;
  Builder& b_;
  Team& team_;
  const Split& split_;
  const Bundle& bundle_;
  const std::vector<Ledger>& ledgers_;
  int climbers_;
  Value row_step_, node_step_, level_step_;
};

}  // namespace

Values look_back(Context& context, Team& team, const Split& split, const Bundle& bundle,
                 const std::vector<Ledger>& ledgers, Value chunk, const Values& total) {
  Builder& b = context.b;
  const Values prefix = make_variables(b, bundle.identity(), 1);
  const Value climbs =
      team.can_shuffle() ? b.less(team.sweep_thread, context.number(split.fan_in)) : no_value;
  b.if_then(climbs,
            [&] { Climb(context, team, split, bundle, ledgers).run(chunk, total, prefix); });
  return team.can_shuffle() ? team.broadcast(get_all(b, prefix)) : get_all(b, prefix);
}

}  // namespace kiln::detail::passes
