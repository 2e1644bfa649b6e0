#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

// Finds races by the happens-before order that program order, barriers, and release stores with
// the acquire loads that see them make.

namespace kiln::detail::kernel {

/// One access to one element.
struct Touch {
  std::uint64_t time = 0;  ///< counts all of a launch's accesses; 0 if there was none
  std::int32_t group = 0;
  std::int16_t thread = 0;
  bool plain = true;
};

/// By group and thread, the time up to which their accesses come before something.
using Clock = std::map<std::pair<std::int32_t, std::int16_t>, std::uint64_t>;

/// What comes before the next access of each thread of a group.
class GroupOrder {
 public:
  [[nodiscard]] bool precedes(const Touch& earlier, const Touch& now) const;

  void barrier(std::uint64_t time);
  [[nodiscard]] Clock release(const Touch& now) const;
  void acquire(const Touch& now, const Clock& released);

 private:
  std::uint64_t last_barrier_ = 0;
  Clock common_;
  std::map<std::int16_t, Clock> since_barrier_;
};

/// The accesses to an array that a later one may race with. Of the readers of an element it keeps
/// two, so it never reports a false race and seldom misses a true one.
class History {
 public:
  explicit History(std::size_t elements = 0) : cells_(elements) {}

  // Each notes an access, unless it gives an earlier one that races with it.
  const Touch* read(std::size_t element, const Touch& now, const GroupOrder& order);
  const Touch* write(std::size_t element, const Touch& now, const GroupOrder& order);

  /// What the stores that are now visible have released, by element.
  std::unordered_map<std::size_t, Clock> released;

 private:
  struct Cell {
    Touch writer, reader, other_reader;
  };

  std::vector<Cell> cells_;
};

}  // namespace kiln::detail::kernel
