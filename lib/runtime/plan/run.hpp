#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/device/memory.hpp"
#include "runtime/plan/plan.hpp"

namespace kiln::detail::runtime {

/// One execution of a plan's steps. It is reused from evaluation to evaluation.
class Run {
 public:
  /// The plan and the inputs must outlive the run.
  void start(const Plan& plan);
  void add_input(Buffer& buffer) { slots_[inputs_++].buffer = &buffer; }
  void add_scalar(std::uint64_t bits) { scalars_.push_back(bits); }
  /// A scalar that takes the next of these values at each turn of its loop.
  void add_series(const ir::op::Series& series);
  void add_definition(const Definitions::value_type& definition) {
    definitions_.push_back(definition);
  }

  /// Queues the steps that are left. After a throw it may be called again.
  void finish();
  /// Whether starting again from the inputs would give wrong results.
  [[nodiscard]] bool has_overwritten() const { return next_step_ > plan_->first_overwrite; }

  [[nodiscard]] Buffer& buffer(PhysicalBufferId id) const { return *slots_[id].buffer; }
  /// A reference to a buffer, which is this run's own if it has one: that saves counting.
  [[nodiscard]] BufferRef take(PhysicalBufferId id) {
    return slots_[id].owner ? std::move(slots_[id].owner) : slots_[id].buffer;
  }
  /// By the steps so far, as estimated.
  [[nodiscard]] double bytes_moved() const { return bytes_moved_; }
  /// Keeps the inputs alive from now on.
  void retain_inputs();
  /// Lets go of all but the inputs that it retains.
  void clear() noexcept;

 private:
  /// What a physical buffer is in this run. The inputs have no owner here.
  struct Slot {
    Buffer* buffer = nullptr;
    BufferRef owner;
  };
  /// A loop that has begun.
  struct Loop {
    std::size_t begin = 0;  ///< the step
    std::int64_t first = 0, last = 0, counter = 0;
    std::int64_t turns = 1;    ///< of the trip in hand
    bool needs_table = false;  ///< its kernel's scalars are yet to be uploaded
  };

  [[nodiscard]] std::int64_t size_of(PhysicalBufferId id) const;
  void prepare(const Plan::Step& step);
  std::uint64_t* room_for_arguments(const Plan::Step& step, std::int64_t trips);
  /// Gives their end.
  std::uint64_t* write_arguments(const Plan::Step& step, std::uint64_t* to) const;
  void launch(const Plan::Step& step);
  /// Launches the step, unless its copy has been kept.
  void pack(const Plan::Step& step, const Plan::Packing& packing);
  /// Launches the only step of a loop, for as many trips as one of its batches can make.
  void launch_trips(const Plan::Step& step);
  void swap_memory(const Plan::Step& end, std::size_t pair);
  void complete(const Plan::Step& step);
  void steer(const Plan::Step& step);
  void steer(const Plan::Step& step, const ir::LoopBegin& begin);
  void steer(const Plan::Step& step, const ir::LoopExit& exit);
  void steer(const Plan::Step& step, const ir::LoopEnd& end);
  void start_turn();
  void upload_table(Loop& loop);
  void leave_loop();
  template <class T>
  [[nodiscard]] T download_value(PhysicalBufferId id) const;

  const Plan* plan_ = nullptr;
  std::vector<Slot> slots_;
  std::size_t inputs_ = 0;
  std::vector<Loop> loops_;
  std::vector<decltype(ir::op::Series::bits)> series_;  // by scalar
  double bytes_moved_ = 0;
  std::vector<std::uint64_t> scalars_, arguments_;
  Definitions definitions_;
  std::size_t next_step_ = 0;
};

/// A run that failed after it had overwritten an input. It cannot be repeated, so its outputs are
/// stored as they are, and whoever needs one first takes the run up where it stopped.
class UnfinishedRun {
 public:
  UnfinishedRun(std::shared_ptr<const Plan> plan, Run run);
  void finish();

 private:
  std::mutex mutex_;
  std::shared_ptr<const Plan> plan_;  // null once finished
  Run run_;
};

}  // namespace kiln::detail::runtime
