#include "ir/kernel/races.hpp"

#include <algorithm>
#include <array>

namespace kiln::detail::kernel {
namespace {

constexpr std::int16_t every_thread = -1;

void merge(Clock& into, const Clock& from) {
  for (const auto& [who, time] : from) into[who] = std::max(into[who], time);
}

bool covers(const Clock& clock, const Touch& touch) {
  return std::ranges::any_of(std::array{touch.thread, every_thread}, [&](auto thread) {
    const auto found = clock.find({touch.group, thread});
    return found != clock.end() && touch.time <= found->second;
  });
}

bool races(const Touch& earlier, const Touch& now, const GroupOrder& order) {
  return (earlier.plain || now.plain) && !order.precedes(earlier, now);
}

}  // namespace

bool GroupOrder::precedes(const Touch& earlier, const Touch& now) const {
  if (earlier.time == 0) return true;
  if (earlier.group == now.group &&
      (earlier.thread == now.thread || earlier.time <= last_barrier_)) {
    return true;
  }
  if (!common_.empty() && covers(common_, earlier)) return true;
  const auto own = since_barrier_.find(now.thread);
  return own != since_barrier_.end() && covers(own->second, earlier);
}

void GroupOrder::barrier(std::uint64_t time) {
  last_barrier_ = time;
  for (const auto& [thread, clock] : since_barrier_) merge(common_, clock);
  since_barrier_.clear();
}

Clock GroupOrder::release(const Touch& now) const {
  Clock clock = common_;
  const auto own = since_barrier_.find(now.thread);
  if (own != since_barrier_.end()) merge(clock, own->second);
  clock[{now.group, every_thread}] = last_barrier_;
  clock[{now.group, now.thread}] = now.time;
  return clock;
}

void GroupOrder::acquire(const Touch& now, const Clock& released) {
  merge(since_barrier_[now.thread], released);
}

const Touch* History::read(std::size_t element, const Touch& now, const GroupOrder& order) {
  Cell& cell = cells_[element];
  if (races(cell.writer, now, order)) return &cell.writer;
  // A reader of another group is worth keeping, since no barrier will order it.
  if (!order.precedes(cell.reader, now) &&
      (cell.reader.group != now.group || order.precedes(cell.other_reader, now))) {
    cell.other_reader = cell.reader;
  }
  cell.reader = now;
  return nullptr;
}

const Touch* History::write(std::size_t element, const Touch& now, const GroupOrder& order) {
  Cell& cell = cells_[element];
  for (const Touch* earlier : {&cell.writer, &cell.reader, &cell.other_reader}) {
    if (races(*earlier, now, order)) return earlier;
  }
  cell.writer = now;
  return nullptr;
}

}  // namespace kiln::detail::kernel
