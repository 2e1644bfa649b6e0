#include "passes/lower/look_back.hpp"

#include "passes/lower/functions.hpp"
#include "passes/nest/states.hpp"

namespace kiln::detail::passes {
namespace {

using kernel::Builder;

constexpr int fan_in = 1 << look_back_bits;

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

Values from_words(Builder& b, const Values& words, const std::vector<DType>& types) {
  Values state;
  auto word = words.begin();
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

/// The warp waits until every lane that `wants` an entry has all of its words.
Values wait_for(Builder& b, const kernel::Access& access, Value entry, int count, Value wants) {
  const Value zero = b.integer(DType::u64, 0);
  const Values words = make_variables(b, Values(count, zero), 1);
  b.loop([&] {
    Value missing = b.integer(DType::boolean, 0);
    for (int i = 0; i < count; ++i) {
      const Value word = b.load(access, entry, i, 1, wants);
      b.set(words[i], word);
      missing = b.compute(ScalarOp::bit_or, {missing, b.equal(word, zero)});
    }
    b.break_if(b.equal(b.ballot(b.both(missing, wants)), b.integer(DType::u32, 0)));
  });
  return get_all(b, words);
}

}  // namespace

Values look_back(Context& context, Team& team, const Combination& combination, const Split& split,
                 TermId scan, Value row, Value chunk, const Values& total) {
  Builder& b = context.b;
  const Term& term = context.nest[scan];
  const int levels = look_back_levels(split.count);
  const int words = look_back_words(term);
  const kernel::Access access{.array = context.array(split.states.at(scan)[0], true),
                              .ordering = kernel::Ordering::relaxed};
  const Value chunks = context.count(split.count);
  const auto entry = [&](Value level, Value node) {
    const Value line = b.add(b.mul(row, context.number(levels)), level);
    return b.mul(b.add(b.mul(line, chunks), node), context.number(words));
  };

  const Values prefix = make_variables(b, combination.identity(), 1);
  const Value lane = team.sweep_thread;
  b.if_then(b.less(lane, context.number(fan_in)), [&] {
    const Values own = make_variables(b, total, 1);
    const Value position = b.variable(chunk);
    const Value is_last = b.variable(b.equal(lane, context.number(0)));
    b.for_range(context.number(0), context.number(levels), context.number(1), [&](Value level) {
      const Value node = b.get(position);
      const Values published = to_words(b, get_all(b, own));
      for (int i = 0; i < words; ++i)
        b.store(access, entry(level, node), i, published[i], b.get(is_last));

      const Value digit = b.remainder(node, fan_in);
      const Value wants = b.less(lane, digit);
      const Values arrived =
          wait_for(b, access, entry(level, b.add(b.sub(node, digit), lane)), words, wants);
      const Values theirs =
          select_all(b, wants, from_words(b, arrived, state_types(term)), combination.identity());
      const Values siblings = team.scan_stripe(combination, theirs, {.threads = fan_in}).total;
      set_all(b, own, combination.merge(siblings, get_all(b, own)));
      set_all(b, prefix, combination.merge(siblings, get_all(b, prefix)));
      b.set(is_last, b.both(b.get(is_last), b.equal(digit, context.number(fan_in - 1))));
      b.set(position, b.quotient(node, fan_in));
    });
  });
  return team.broadcast(get_all(b, prefix));
}

}  // namespace kiln::detail::passes
