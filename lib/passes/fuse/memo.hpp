#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "ir/target.hpp"
#include "passes/fuse/signature.hpp"

// Most of the time of planning goes into costing and lowering nests, and few of those are new: a
// network repeats its layers, and a graph that comes back with another length keeps most of its
// kernels. So the process remembers such results. Each is a pure function of a signature and a
// target, so what was planned earlier changes nothing but the time.

namespace kiln::detail::passes {

template <class Value>
class Memo {
 public:
  struct Entry {
    Signature signature;
    ir::Target target;
    Value value;
  };

  /// It is never destroyed, since a program may evaluate while it exits.
  static Memo& of_process() {
    static auto* const memo = new Memo;
    return *memo;
  }

  /// Null if there is none.
  std::shared_ptr<const Entry> find(const Signature& signature, const ir::Target& target) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return nullptr;
    const auto [first, last] = entries_.equal_range(signature);
    const auto found = std::find_if(first, last, [&](auto& it) { return it->target == target; });
    return found != last ? *found : nullptr;
  }

  /// `bytes` is about what the value holds beside itself.
  void add(Entry entry, std::size_t bytes = 0) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return;
    if (bytes_ > most_bytes) {
      entries_.clear();
      bytes_ = 0;
    }
    bytes_ += sizeof entry + (sizeof(std::uint64_t) * entry.signature.words.capacity()) + bytes;
    entries_.insert(std::make_shared<const Entry>(std::move(entry)));
  }

 private:
  static constexpr std::size_t most_bytes = 8 << 20;

  struct ByWords {
    using is_transparent = void;
    static const auto& words(const Signature& signature) { return signature.words; }
    static const auto& words(const std::shared_ptr<const Entry>& it) { return it->signature.words; }
    bool operator()(const auto& a, const auto& b) const { return words(a) < words(b); }
  };

  std::mutex mutex_;  ///< nobody waits for it, since the child of a `fork` might wait for ever
  std::multiset<std::shared_ptr<const Entry>, ByWords> entries_;
  std::size_t bytes_ = 0;
};

}  // namespace kiln::detail::passes
