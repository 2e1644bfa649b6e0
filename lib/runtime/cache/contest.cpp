#include "runtime/cache/contest.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>

#include "runtime/cache/disk_cache.hpp"
#include "runtime/support/environment.hpp"

namespace kiln::detail::runtime {
namespace {

std::optional<std::size_t> recall_or_time(const Digest& key, const std::vector<std::string>& names,
                                          const std::function<double(std::size_t)>& time) {
  const DiskCache cache = DiskCache::from_environment();
  const std::optional<std::string> known = cache.load(key);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (known == std::to_string(i)) return i;
  }

  std::optional<std::size_t> best;
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < names.size(); ++i) {
    const double ns = time(i);
    log(Verbosity::events, "{} takes {:.1f} us", names[i], ns / 1000);
    if (ns < least) best = i;
    least = std::min(least, ns);
  }
  if (best) cache.store(key, std::to_string(*best));
  return best;
}

}  // namespace

double nanoseconds_of(Driver& driver, const std::function<void()>& queue) {
  // Short work is repeated, since one launch of it would measure the clock.
  constexpr int rounds = 4;
  constexpr double long_enough_ns = 200e3;
  constexpr double most_repeats = 32;
  double least = std::numeric_limits<double>::infinity();
  for (int round = 0; round < rounds; ++round) {
    const auto repeats = static_cast<int>(std::clamp(long_enough_ns / least, 1.0, most_repeats));
    const std::unique_ptr<Event> start = driver.record();
    for (int i = 0; i < repeats; ++i) queue();
    least = std::min(least, driver.record()->ns_since(*start) / repeats);
  }
  return least;
}

std::optional<std::size_t> fastest(std::string what, const std::vector<std::string>& names,
                                   const std::function<double(std::size_t)>& time) {
  for (const std::string& name : names) what += name;
  const Digest key = digest(what);

  // The disk cache may be off, and a process must not change its mind. No lock is held while
  // timing, since an entrant may hold a contest of its own.
  static std::mutex mutex;
  static auto& winners = *new std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t>;
  std::unique_lock guard(mutex);
  if (const auto known = winners.find({key.high, key.low}); known != winners.end())
    return known->second;
  guard.unlock();
  const std::optional<std::size_t> winner = recall_or_time(key, names, time);
  if (!winner) return std::nullopt;
  guard.lock();
  return winners.try_emplace({key.high, key.low}, *winner).first->second;
}

}  // namespace kiln::detail::runtime
