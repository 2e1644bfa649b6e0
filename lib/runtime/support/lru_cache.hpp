#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>

#include "runtime/support/lock.hpp"

namespace kiln::detail::runtime {

/// A table from hashes to values that drops the least recently used once their weights exceed its
/// capacity. Any thread may use it. Values are destroyed outside its lock.
template <class Value>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  std::optional<Value> find(std::uint64_t key) {
    const std::scoped_lock guard(lock_);
    const Value* value = touch(key);
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }

  /// Gives what the key has if that is `acceptable`; otherwise puts the value there and gives that.
  template <class Predicate>
  Value insert(std::uint64_t key, Value value, std::size_t weight, Predicate acceptable) {
    Items added;
    added.push_back({key, value, weight});
    Items dropped;
    const std::scoped_lock guard(lock_);
    if (const Value* old = touch(key)) {
      if (acceptable(*old)) return *old;
      drop(items_.begin(), dropped);
    }
    while (!items_.empty() && weight_ + weight > capacity_) drop(std::prev(items_.end()), dropped);
    index_.emplace(key, added.begin());
    items_.splice(items_.begin(), added);
    weight_ += weight;
    return value;
  }

 private:
  struct Item {
    std::uint64_t key;
    Value value;
    std::size_t weight;
  };
  using Items = std::list<Item>;

  const Value* touch(std::uint64_t key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    items_.splice(items_.begin(), items_, found->second);
    return &found->second->value;
  }

  void drop(typename Items::iterator item, Items& dropped) {
    weight_ -= item->weight;
    index_.erase(item->key);
    dropped.splice(dropped.end(), items_, item);
  }

  ShortLock lock_;
  std::size_t capacity_, weight_ = 0;
  Items items_;  // the most recently used first
  std::unordered_map<std::uint64_t, typename Items::iterator> index_;
};

}  // namespace kiln::detail::runtime
