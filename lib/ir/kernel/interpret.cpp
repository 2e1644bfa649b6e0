#include "ir/kernel/interpret.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <numeric>
#include <random>

#include "ir/kernel/matrix_units.hpp"
#include "ir/kernel/opcodes.hpp"
#include "ir/kernel/thread.hpp"
#include "ir/support.hpp"

namespace kiln::detail::kernel {
namespace {

using Status = Thread::Status;

/// The global arrays. Those that are the same buffer share a history.
class Globals {
 public:
  Globals(const Kernel& kernel, std::span<Memory* const> memories) {
    std::map<Memory*, Binding> by_memory;
    auto next = memories.begin();
    for (const Array& array : kernel.arrays) {
      Memory* memory = array.space == Space::global ? *next++ : nullptr;
      arrays_.push_back({memory});
      if (memory == nullptr) continue;
      Binding& binding = by_memory.try_emplace(memory, Binding{memory, nullptr, 8}).first->second;
      binding.grain = std::min(binding.grain, size_of(array.element));
      if (array.written && binding.history == nullptr) binding.history = &histories_.emplace_back();
    }
    for (const auto& [memory, binding] : by_memory) {
      if (binding.history != nullptr)
        *binding.history = History(memory->bytes.size() / binding.grain);
    }
    for (Binding& binding : arrays_) binding = by_memory[binding.memory];
  }

  [[nodiscard]] const std::vector<Binding>& arrays() const { return arrays_; }

 private:
  std::deque<History> histories_;
  std::vector<Binding> arrays_;
};

/// Room for one running group.
class Group {
 public:
  Group(LaunchState& launch, const Globals& globals, int warp_size)
      : launch_(launch),
        state_{.arrays = globals.arrays()},
        shared_(launch.kernel.arrays.size()),
        histories_(launch.kernel.arrays.size()) {
    const int size = launch.kernel.group_size;
    threads_.reserve(size);
    for (int id = 0; id < size; ++id) threads_.emplace_back(launch, state_, id);
    for (int id = 0; id < size; id += warp_size) {
      warps_.push_back(std::span(threads_).subspan(id, std::min(warp_size, size - id)));
    }
  }

  void start(std::int32_t id) {
    state_.id = id;
    state_.order = {};
    for (std::size_t i = 0; i < shared_.size(); ++i) {
      const Array& array = launch_.kernel.arrays[i];
      if (array.space != Space::shared) continue;
      shared_[i] = Memory::uninitialised(array.size * size_of(array.element));
      if (array.has_margins)
        shared_[i] = Memory::holding(std::vector(shared_[i].bytes.size(), std::byte{0xf5}));
      histories_[i] = History(array.size);
      state_.arrays[i] = {&shared_[i], &histories_[i], size_of(array.element)};
    }
    for (Thread& thread : threads_) thread.restart();
  }

  /// Gives every warp a turn. False once the group has finished.
  bool advance(std::mt19937_64& random) {
    std::ranges::shuffle(warps_, random);
    for (const std::span<Thread> warp : warps_) advance(warp);
    if (has(threads_, Status::ready)) return true;
    if (!has(threads_, Status::at_barrier)) return false;
    require_together(threads_, Status::at_barrier, "group");
    state_.order.barrier(launch_.time);
    for (Thread& thread : threads_) thread.resume();
    return true;
  }

 private:
  static bool has(std::span<const Thread> threads, Status status) {
    return std::ranges::find(threads, status, &Thread::status) != threads.end();
  }

  static void require_together(std::span<const Thread> threads, Status status, const char* whole) {
    const Thread& first = *std::ranges::find(threads, status, &Thread::status);
    for (const Thread& thread : threads) {
      if (thread.position() == first.position()) continue;
      first.fault(fmt::format("the {} has diverged", whole));
    }
  }

  static void advance(std::span<Thread> warp) {
    for (;;) {
      for (Thread& thread : warp) {
        if (thread.status() == Status::ready) thread.run();
      }
      if (has(warp, Status::ready) || !has(warp, Status::at_warp_operation)) return;
      require_together(warp, Status::at_warp_operation, "warp");
      exchange(warp);
      for (Thread& thread : warp) thread.resume();
    }
  }

  static void exchange(std::span<Thread> warp) {
    const Instruction& in = warp.front().in();
    if (in.opcode == Opcode::load_matrices) return deal_matrices(warp);
    if (in.opcode == Opcode::mma) return multiply_matrices(warp);
    if (in.opcode == Opcode::shuffle) {
      for (Thread& thread : warp) {
        const std::uint64_t lane = thread.operand(1).bits;
        if (lane >= warp.size()) thread.fault("the lane is not in the warp");
        thread.result() = warp[lane].operand(0).bits;
      }
      return;
    }
    const bool ballot = in.opcode == Opcode::ballot;
    const std::uint64_t bits = ballot ? 1 : (std::uint64_t{1} << in.imm) - 1;
    std::map<std::uint64_t, std::uint64_t> lanes_with;
    for (std::size_t i = 0; i < warp.size(); ++i) {
      lanes_with[warp[i].operand(0).bits & bits] |= std::uint64_t{1} << i;
    }
    for (Thread& thread : warp) {
      thread.result() = lanes_with[ballot ? 1 : thread.operand(0).bits & bits];
    }
  }

  LaunchState& launch_;
  GroupState state_;
  std::vector<Memory> shared_;
  std::vector<History> histories_;
  std::vector<Thread> threads_;
  std::vector<std::span<Thread>> warps_;
};

}  // namespace

Memory Memory::uninitialised(std::int64_t size) {
  return {std::vector<std::byte>(size), std::vector<bool>(size)};
}

Memory Memory::holding(std::vector<std::byte> bytes) {
  const std::size_t size = bytes.size();
  return {std::move(bytes), std::vector(size, true)};
}

void interpret(const Kernel& kernel, std::int64_t groups, std::span<Memory* const> memories,
               std::span<const ir::Literal> parameters, const InterpretOptions& options) {
  if (memories.size() != global_array_count(kernel) ||
      !std::ranges::equal(parameters, kernel.parameters, {}, &ir::Literal::dtype)) {
    fail("kernel {} got the wrong arguments", kernel.name);
  }
  LaunchState launch(kernel, parameters);
  const Globals globals(kernel, memories);
  std::mt19937_64 random(options.seed);
  std::vector<std::int32_t> waiting(groups);
  std::iota(waiting.begin(), waiting.end(), 0);
  std::ranges::shuffle(waiting, random);

  const auto start_next = [&](Group& group) {
    group.start(waiting.back());
    waiting.pop_back();
  };
  std::vector<std::unique_ptr<Group>> running;
  while (!waiting.empty() && std::ssize(running) < options.resident_groups) {
    start_next(*running.emplace_back(std::make_unique<Group>(launch, globals, options.warp_size)));
  }
  while (!running.empty()) {
    const auto group = running.begin() + static_cast<std::ptrdiff_t>(random() % running.size());
    if ((*group)->advance(random)) continue;
    launch.idle_loads = 0;
    if (waiting.empty()) {
      running.erase(group);
    } else {
      start_next(**group);
    }
  }
}

}  // namespace kiln::detail::kernel
