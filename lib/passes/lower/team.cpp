#include "passes/lower/team.hpp"

#include <algorithm>

#include "passes/lower/functions.hpp"
#include "passes/lower/transpose.hpp"

namespace kiln::detail::passes {
namespace {

/// States that a thread reads between two barriers.
constexpr int max_radix = 8;

}  // namespace

Team::Team(Context& context) : context_(context), b_(context.b) {
  const Schedule& schedule = context.schedule;
  Value rest = b_.cast(b_.thread_id(), context.index_type);
  int left = schedule.group_size();
  const auto take = [&](int threads) {
    const Value digit = left == threads && threads > 1 ? rest : b_.remainder(rest, threads);
    rest = b_.quotient(rest, threads);
    left /= threads;
    return digit;
  };
  const bool sweep_first = schedule.preset == Preset::row;
  unit_ = sweep_first ? 1 : schedule.minor.threads * schedule.major.threads;
  if (sweep_first) sweep_thread = take(schedule.sweep.threads);
  minor_thread = take(schedule.minor.threads);
  major_thread = take(schedule.major.threads);
  if (!sweep_first) sweep_thread = take(schedule.sweep.threads);
}

// Only the row preset lays its teams along whole warps, even if another's members are neighbours.
bool Team::can_shuffle() const { return context_.schedule.preset == Preset::row; }

Value Team::lane() { return b_.remainder(b_.thread_id(), context_.target.warp_size); }

Values Team::shuffle(Values state, Value lane) {
  for (Value& part : state) part = b_.shuffle(part, lane);
  return state;
}

// Gives the array that each part is now in. Parts that are one value share theirs.
std::vector<kernel::Access> Team::post(const Values& state, Value place, Value mask) {
  std::map<Value, kernel::Access> posted;
  std::map<DType, std::size_t> used;
  std::vector<kernel::Access> boxes;
  for (const Value part : state) {
    if (!posted.contains(part)) {
      const DType dtype = b_.type(part).element;
      const auto [box, added] = mailboxes_.try_emplace({used[dtype]++, dtype}, 0);
      if (added)
        box->second =
            b_.array({kernel::Space::shared, dtype, context_.schedule.group_size(), true});
      posted[part] = {box->second};
      b_.store(posted[part], place, 0, part, mask);
    }
    boxes.push_back(posted[part]);
  }
  b_.barrier();
  return boxes;
}

Values Team::collect(const std::vector<kernel::Access>& boxes, Value place, std::int64_t offset) {
  std::map<std::uint32_t, Value> read;
  Values state;
  for (const kernel::Access& box : boxes) {
    if (!read.contains(box.array)) read[box.array] = b_.load(box, place, offset);
    state.push_back(read[box.array]);
  }
  return state;
}

// Every member reads the same states in the same order, so all get the same total.
Team::Prefix Team::exchange(const Bundle& bundle, Values state, int unit, int count) {
  Values before;
  const Value thread = b_.thread_id();
  while (count > 1) {
    const int radix = std::min(count, max_radix);
    const Value digit = b_.remainder(b_.quotient(thread, unit), radix);
    const Value first = b_.sub(thread, b_.mul(digit, b_.like(digit, unit)));
    const auto boxes = post(state, thread);
    Values total;
    Values earlier = bundle.identity();
    for (int member = 0; member < radix; ++member) {
      if (member > 0)
        earlier = select_all(b_, b_.equal(digit, b_.like(digit, member)), total, earlier);
      total = bundle.merge(total, collect(boxes, first, std::int64_t{member} * unit));
    }
    b_.barrier();
    before = bundle.merge(earlier, before);
    state = std::move(total);
    unit *= radix;
    count /= radix;
  }
  return {std::move(before), std::move(state)};
}

Values Team::reduce(const Combination& combination, Values state, const Tiling& tiling) {
  for (int half = tiling.lanes / 2; half > 0; half /= 2) {
    Values upper = state;
    for (Value& part : state) part = slice_lanes(b_, part, 0, half);
    for (Value& part : upper) part = slice_lanes(b_, part, half, half);
    state = combination.merge(state, upper);
  }
  const int in_warp = can_shuffle() ? std::min(tiling.threads, context_.target.warp_size) : 1;
  for (int half = in_warp / 2; half > 0; half /= 2) {
    const Value partner = b_.compute(ScalarOp::bit_xor, {lane(), b_.integer(DType::i32, half)});
    state = combination.merge(state, shuffle(state, partner));
  }
  if (in_warp > 1 && !combination.is_symmetric()) {
    state = shuffle(state, b_.sub(lane(), b_.remainder(lane(), in_warp)));
  }
  return exchange(Bundle(combination), std::move(state), unit_ * in_warp, tiling.threads / in_warp)
      .total;
}

Team::Prefix Team::scan_stripe(const Bundle& bundle, Values state, const Tiling& tiling) {
  const bool simd = tiling.lanes > 1;
  if (!simd && !can_shuffle()) return {{}, std::move(state)};
  const int width = simd ? tiling.lanes : tiling.stripe_threads();
  if (width == 1) return {{}, std::move(state)};
  const Value place = simd ? b_.lane_ids({DType::i32, width}) : b_.remainder(lane(), width);
  const auto has = [&](int distance) { return b_.at_most(b_.like(place, distance), place); };
  const auto from_before = [&](Values parts, int distance) {
    if (!simd) {
      const Value source = b_.sub(lane(), b_.like(place, distance));
      return shuffle(std::move(parts), b_.remainder(source, context_.target.warp_size));
    }
    std::vector<int> pattern(width);
    for (int i = 0; i < width; ++i) pattern[i] = std::max(0, i - distance);
    for (Value& part : parts) part = b_.lanes(part) > 1 ? b_.permute(part, part, pattern) : part;
    return parts;
  };

  for (int distance = 1; distance < width; distance *= 2) {
    state = select_all(b_, has(distance), bundle.merge(from_before(state, distance), state), state);
  }
  Prefix result{select_all(b_, has(1), from_before(state, 1), bundle.identity()), state};
  if (simd) {
    for (Value& part : result.total) part = b_.permute(part, part, std::vector(width, width - 1));
  } else {
    result.total =
        shuffle(state, b_.compute(ScalarOp::bit_or, {lane(), b_.like(place, width - 1)}));
  }
  return result;
}

Team::Prefix Team::scan_stripes(const Bundle& bundle, Values state, const Tiling& tiling) {
  const int stripe = can_shuffle() ? tiling.stripe_threads() : 1;
  return exchange(bundle, std::move(state), unit_ * stripe, tiling.threads / stripe);
}

Values Team::broadcast(Values state) {
  const Value zero = b_.integer(DType::i32, 0);
  state = collect(post(state, zero, b_.equal(b_.thread_id(), zero)), zero);
  b_.barrier();
  return state;
}

}  // namespace kiln::detail::passes
