#include "passes/lower/tile_status.hpp"

#include "ir/support.hpp"
#include "passes/loops/tile_status.hpp"
#include "passes/lower/functions.hpp"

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

/// The words of an entry.
struct Words {
  Words(Context& context, const StatusEntry& entry)
      : access{.array = context.array(entry.status->buffer, true),
               .ordering = kernel::Ordering::relaxed},
        count(status_words(context.nest[entry.status->term])),
        first(context.b.mul(entry.number, context.number(count))),
        mask(context.b.both(entry.wanted, entry.status->exists)) {}

  kernel::Access access;
  int count;
  Value first, mask;
};

}  // namespace

void publish(Context& context, const StatusEntry& entry, const Values& state) {
  const Words words(context, entry);
  std::int64_t offset = 0;
  for (const Value word : to_words(context.b, state))
    context.b.store(words.access, words.first, offset++, word, words.mask);
}

std::vector<Values> wait_for(Context& context, std::span<const StatusEntry> entries,
                             bool by_warps) {
  Builder& b = context.b;
  const Value zero = b.integer(DType::u64, 0);
  std::vector<std::pair<Words, Values>> awaited;
  for (const StatusEntry& entry : entries) {
    const Words words(context, entry);
    awaited.emplace_back(words, make_variables(b, Values(words.count, zero), 1));
  }
  b.loop([&] {
    Value missing = b.integer(DType::boolean, 0);
    for (const auto& [words, variables] : awaited) {
      for (int i = 0; i < words.count; ++i) {
        const Value word = b.load(words.access, words.first, i, 1, words.mask);
        b.set(variables[i], word);
        missing = b.compute(ScalarOp::bit_or, {missing, b.both(b.equal(word, zero), words.mask)});
      }
    }
    b.break_if(by_warps ? b.equal(b.ballot(missing), b.integer(DType::u32, 0)) : b.negate(missing));
  });

  std::vector<Values> states;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    states.push_back(from_words(b, get_all(b, awaited[i].second),
                                state_types(context.nest[entries[i].status->term])));
  }
  return states;
}

// Each thread fetches the total of one tile.
Values all_reduce(Emitter& emitter, const TileStatus& status, const Window& window, Peers peers,
                  const Monoid& monoid, const Values& total) {
  if (window.chunks > peers.count) fail("a row has more tiles than threads to gather their totals");
  Context& context = emitter.context;
  Builder& b = context.b;
  const Value rank = b.cast(emitter.group.rank(peers), context.index_type);
  const Value tiles = context.count(window.chunks);
  const Value first = b.mul(status.row, tiles);
  publish(context, {&status, b.add(first, window.chunk), b.equal(rank, context.number(0))}, total);

  const StatusEntry theirs{&status, b.add(first, rank), b.less(rank, tiles)};
  const Values state = wait_for(context, {&theirs, 1}, emitter.group.in_warp(peers) > 1).front();
  return emitter.group.reduce(monoid, select_all(b, theirs.wanted, state, monoid.identity()),
                              peers);
}

}  // namespace kiln::detail::passes
