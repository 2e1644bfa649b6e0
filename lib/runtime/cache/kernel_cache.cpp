#include "runtime/cache/kernel_cache.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "kiln/error.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/observe/trace.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/isolate.hpp"
#include "runtime/support/lifetime.hpp"
#include "runtime/support/lru_cache.hpp"
#include "runtime/support/resources.hpp"

namespace kiln::detail::runtime {
namespace {

/// One kernel on one device. Whoever holds the mutex makes it, and others that want it wait there.
struct CachedKernel {
  Digest contents;
  const DeviceState* device = nullptr;
  std::uint32_t generation = fork_generation;
  std::mutex making;
  std::atomic<bool> ready = false;
  std::unique_ptr<Executable> executable;
};

class KernelCache {
 public:
  std::shared_ptr<CachedKernel> entry(const Digest& contents, const DeviceState& device) {
    const std::uint64_t key = contents.low ^ reinterpret_cast<std::uintptr_t>(&device);
    auto fresh = std::make_shared<CachedKernel>();
    fresh->contents = contents;
    fresh->device = &device;
    return cache_.insert(key, std::move(fresh), 1, [&](const auto& old) {
      // One that was being made at a fork has lost its maker.
      return old->contents == contents && old->device == &device &&
             (old->ready || old->generation == fork_generation);
    });
  }

 private:
  LruCache<std::shared_ptr<CachedKernel>> cache_{2048};
};

Digest disk_key(const Recipe& recipe, DeviceState& device) {
  const Digest build = build_id();
  return digest(fmt::format("{} {} {} {} {}", recipe.contents.high, recipe.contents.low, build.high,
                            build.low, device.driver().toolchain()));
}

std::unique_ptr<Executable> load_from_disk(const Recipe& recipe, const DiskCache& disk,
                                           const Digest& key) {
  const std::optional<std::string> binary = disk.load(key);
  if (!binary) return nullptr;
  try {
    auto executable = recipe.load(*binary);
    ++counters.disk_cache_hits;
    return executable;
  } catch (const Error& error) {
    log(Verbosity::events, "the cached {} did not load: {}", recipe.name, error.what());
    return nullptr;
  }
}

void report(std::string_view category, std::string_view verb, const Recipe& recipe,
            const DeviceState& device, double start) {
  trace::add({category, fmt::format("{} {}", category, recipe.name)}, start);
  log(Verbosity::events, "{} {} for {} in {:.1f} ms", verb, recipe.name, device.info.id,
      (trace::now() - start) / 1000);
}

std::unique_ptr<Executable> make(const Recipe& recipe, DeviceState& device) {
  const DiskCache disk = DiskCache::from_environment();
  const Digest key = disk_key(recipe, device);
  const double start = trace::now();
  if (auto executable = load_from_disk(recipe, disk, key)) {
    report("load", "loaded", recipe, device, start);
    return executable;
  }
  const std::string binary = recipe.compile();
  auto executable = recipe.load(binary);
  ++counters.kernels_compiled;
  report("compile", "compiled", recipe, device, start);
  disk.store(key, binary);
  return executable;
}

/// Runs the jobs on this thread and on some that help it, and throws the first failure.
void run_in_parallel(const std::vector<std::function<void()>>& jobs) {
  std::vector<std::exception_ptr> failures(jobs.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < jobs.size(); i = next++) {
      try {
        isolated(jobs[i]);
      } catch (...) {
        failures[i] = std::current_exception();
        next = jobs.size();
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    const std::size_t threads = std::min<std::size_t>(jobs.size(), usable_cores());
    try {
      while (helpers.size() + 1 < threads && has_room_for_a_thread()) helpers.emplace_back(work);
    } catch (const std::system_error& error) {
      log(Verbosity::events, "compiling on fewer threads: {}", error.what());
    }
    work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace

Recipe recipe_for(const kernel::Kernel& kernel, DeviceState& device) {
  const auto compile = [&] { return device.driver().compile(kernel); };
  const auto load = [&](const std::string& binary) { return device.driver().load(kernel, binary); };
  return {kernel.name, digest(kernel), compile, load};
}

std::vector<std::shared_ptr<const Executable>> obtain(std::span<const Recipe> recipes,
                                                      DeviceState& device) {
  std::vector<std::shared_ptr<CachedKernel>> entries;
  std::vector<std::function<void()>> jobs;
  for (const Recipe& recipe : recipes) {
    auto entry = immortal<KernelCache>().entry(recipe.contents, device);
    if (!entry->ready && std::ranges::find(entries, entry) == entries.end()) {
      jobs.emplace_back([entry, &recipe, &device] {
        const std::scoped_lock guard(entry->making);
        if (!entry->ready) entry->executable = make(recipe, device);
        entry->ready = true;
      });
    }
    entries.push_back(std::move(entry));
  }
  run_in_parallel(jobs);

  std::vector<std::shared_ptr<const Executable>> executables;
  executables.reserve(entries.size());
  for (const auto& entry : entries) executables.emplace_back(entry, entry->executable.get());
  return executables;
}

}  // namespace kiln::detail::runtime
