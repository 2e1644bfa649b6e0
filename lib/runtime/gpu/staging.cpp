#include "runtime/gpu/staging.hpp"

#include <algorithm>
#include <cstring>

#include "ir/support.hpp"

namespace kiln::detail::runtime {

Staging::Pair Staging::take() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    lock.unlock();
    Pair pair{allocate_()};
    pair.back = allocate_();
    return pair;
  }
  Pair pair = std::move(idle_.back());
  idle_.pop_back();
  return pair;
}

void Staging::give_back(Pair pair) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(pair));
}

void Staging::upload(Address to, const void* from, std::int64_t bytes) {
  Pair pair = take();
  for (std::int64_t done = 0; done < bytes; done += PinnedBlock::size) {
    const std::int64_t piece = std::min(bytes - done, PinnedBlock::size);
    if (pair.used + piece > PinnedBlock::size) {
      std::swap(pair.front, pair.back);
      pair.front->wait();
      pair.used = 0;
    }
    std::byte* staged = pair.front->data() + pair.used;
    std::memcpy(staged, static_cast<const std::byte*>(from) + done, piece);
    pair.front->send(to, done, staged, piece);
    pair.used += round_up(piece, 64);
  }
  give_back(std::move(pair));
}

void Staging::download(void* to, Address from, std::int64_t bytes) {
  if (bytes == 0) return;
  Pair pair = take();
  const auto piece = [&](std::int64_t start) { return std::min(bytes - start, PinnedBlock::size); };
  // The queue is in order, so that earlier uploads have left a block before this overwrites it.
  pair.front->receive(pair.front->data(), from, 0, piece(0));
  for (std::int64_t done = 0; done < bytes; done += PinnedBlock::size) {
    const std::int64_t next = done + PinnedBlock::size;
    if (next < bytes) pair.back->receive(pair.back->data(), from, next, piece(next));
    pair.front->wait();
    std::memcpy(static_cast<std::byte*>(to) + done, pair.front->data(), piece(done));
    std::swap(pair.front, pair.back);
  }
  pair.used = 0;
  give_back(std::move(pair));
}

}  // namespace kiln::detail::runtime
