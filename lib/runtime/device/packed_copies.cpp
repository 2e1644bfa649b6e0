// Releasing a copy goes back to the pool, and so may come here again. That is why copies are let go
// of only after the lock.

#include "runtime/device/packed_copies.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace kiln::detail::runtime {
namespace {

/// Enough for a matrix, its transpose and a few of its parts.
constexpr std::size_t most_layouts = 4;

}  // namespace

BufferRef PackedCopies::find(const Buffer& source, const Digest& layout) {
  const std::scoped_lock guard(lock_);
  const auto known = entries_.find(&source);
  if (known == entries_.end()) return nullptr;
  const auto entry = std::ranges::find(known->second, layout, &Entry::layout);
  return entry != known->second.end() ? entry->copy : nullptr;
}

bool PackedCopies::offer(Buffer& source, const Digest& layout, const BufferRef& copy,
                         std::int64_t room) {
  // The application may change its own memory between two evaluations.
  if (source.is_borrowed()) return false;
  const std::scoped_lock guard(lock_);
  std::vector<Entry>& known = entries_[&source];
  source.was_packed = true;
  const auto entry = std::ranges::find(known, layout, &Entry::layout);
  if (entry == known.end()) {
    if (known.size() < most_layouts) known.push_back({layout, nullptr});
    return false;
  }
  if (entry->copy || bytes_ + copy->capacity > room) return false;
  entry->copy = copy;
  bytes_ += copy->capacity;
  return true;
}

void PackedCopies::erase(Buffer& source) noexcept {
  decltype(entries_)::node_type dropped;
  const std::scoped_lock guard(lock_);
  source.was_packed = false;
  dropped = entries_.extract(&source);
  if (!dropped) return;
  for (const Entry& entry : dropped.mapped()) bytes_ -= entry.copy ? entry.copy->capacity : 0;
}

void PackedCopies::clear() noexcept {
  decltype(entries_) dropped;
  const std::scoped_lock guard(lock_);
  dropped.swap(entries_);
  bytes_ = 0;
}

}  // namespace kiln::detail::runtime
