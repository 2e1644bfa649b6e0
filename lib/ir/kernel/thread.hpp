#pragma once

#include <array>
#include <deque>
#include <string>

#include "ir/kernel/interpret.hpp"
#include "ir/kernel/races.hpp"

// The interpreter's threads, each of which runs alone until it needs the others.

namespace kiln::detail::kernel {

/// Where an array's elements are.
struct Binding {
  Memory* memory = nullptr;
  History* history = nullptr;  ///< null if nothing can race
  int grain = 1;               ///< the bytes of one of the history's elements
};

/// What all threads of a launch share.
struct LaunchState {
  LaunchState(const Kernel& kernel, std::span<const ir::Literal> parameters);

  const Kernel& kernel;
  std::span<const ir::Literal> parameters;
  std::vector<std::size_t> first_register;  ///< by value, and then the number of registers
  std::vector<Value> block_end;             ///< of an opener, what closes its block
  std::vector<Value> block_start;  ///< the opener of the block that an instruction is in, or closes
  std::uint64_t time = 0;
  std::uint64_t idle_loads = 0;  ///< ordered loads since memory last changed
};

/// What all threads of a group share.
struct GroupState {
  std::int32_t id = 0;
  std::vector<Binding> arrays;  ///< empty for local arrays
  GroupOrder order;
};

class Thread {
 public:
  enum class Status : std::uint8_t { ready, at_barrier, at_warp_operation, finished };

  Thread(LaunchState& launch, GroupState& group, int id);

  /// Goes back to the first instruction, for the next group.
  void restart();
  /// Runs until it must wait, or has made an ordered access, after which others should have a turn.
  void run();
  /// Passes the barrier, or the warp operation, that it waits at.
  void resume();

  [[nodiscard]] Status status() const { return status_; }
  [[nodiscard]] Value position() const { return at_; }
  [[nodiscard]] const Instruction& in() const { return launch_.kernel.code[at_]; }
  /// A one-lane operand gives its value for every lane.
  [[nodiscard]] ir::Literal operand(std::size_t number, int lane = 0) const;
  std::uint64_t& result(int lane = 0) { return registers_[launch_.first_register[at_] + lane]; }

  [[noreturn]] void fault(const std::string& problem) const;

 private:
  /// An asynchronous copy that has read its source.
  struct Copy {
    std::uint32_t array = 0;
    std::size_t byte = 0;
    std::array<std::byte, 16> bytes{};
  };

  [[nodiscard]] std::uint64_t lane_value(int lane) const;
  void end_block();
  void access_lanes();
  void access(const Binding& array, std::size_t byte, int lane);
  void start_copy();
  void finish_copies();
  /// Makes the place of a copy defined, or undefined while the copy is under way.
  void write_copy(const Copy& copy, bool has_arrived);
  void track(const Binding& array, std::size_t byte, std::size_t width, bool writes);

  LaunchState& launch_;
  GroupState& group_;
  int id_;
  Status status_ = Status::ready;
  Value at_ = 0;
  std::vector<std::uint64_t> registers_;
  std::vector<Memory> locals_;            ///< by array
  std::deque<std::vector<Copy>> copies_;  ///< in groups, of which the last is still open
};

}  // namespace kiln::detail::kernel
