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
  void add_input(Buffer& buffer) { inputs_.push_back(&buffer); }
  void add_scalar(std::uint64_t bits) { scalars_.push_back(bits); }
  void add_definition(const Definitions::value_type& definition) {
    definitions_.push_back(definition);
  }

  /// Queues the steps that are left. After a throw it may be called again.
  void finish();
  /// Whether starting again from the inputs would give wrong results.
  [[nodiscard]] bool has_overwritten() const { return next_step_ > plan_->first_overwrite; }

  [[nodiscard]] Buffer& buffer(PhysicalBufferId id) const {
    return id < inputs_.size() ? *inputs_[id] : *buffers_[id];
  }
  /// Keeps the inputs alive from now on.
  void retain_inputs();
  void clear() noexcept;

 private:
  void run_step(const Plan::Step& step);

  const Plan* plan_ = nullptr;
  std::vector<Buffer*> inputs_;
  std::vector<BufferRef> buffers_;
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
