#include "runtime/cache/contest.hpp"

#include <algorithm>
#include <limits>

#include "runtime/cache/disk_cache.hpp"
#include "runtime/support/environment.hpp"

namespace kiln::detail::runtime {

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
  const DiskCache cache = DiskCache::from_environment();
  const std::optional<std::string> known = cache.load(digest(what));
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
  if (best) cache.store(digest(what), std::to_string(*best));
  return best;
}

}  // namespace kiln::detail::runtime
