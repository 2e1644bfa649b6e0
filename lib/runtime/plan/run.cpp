#include "runtime/plan/run.hpp"

#include <utility>

#include "runtime/device/device_state.hpp"

namespace kiln::detail::runtime {

void Run::start(const Plan& plan) {
  plan_ = &plan;
  next_step_ = 0;
  if (buffers_.size() < plan.buffers.size()) buffers_.resize(plan.buffers.size());
}

[[gnu::flatten]] void Run::finish() {
  for (; next_step_ < plan_->steps.size(); ++next_step_) run_step(plan_->steps[next_step_]);
}

void Run::run_step(const Plan::Step& step) {
  Driver& driver = plan_->device->driver();
  for (const PhysicalBufferId id : step.allocate) {
    buffers_[id] = plan_->device->pool.allocate(plan_->buffers[id]);
  }
  for (const PhysicalBufferId id : step.zero)
    driver.zero(buffers_[id]->address, plan_->buffers[id]);

  arguments_.clear();
  for (const PhysicalBufferId id : step.operands) arguments_.push_back(buffer(id).address);
  for (const auto& parameter : step.parameters) {
    const auto* scalar = std::get_if<ir::ScalarArgument>(&parameter);
    arguments_.push_back(scalar != nullptr ? scalars_[scalar->index]
                                           : std::get<ir::Literal>(parameter).bits);
  }
  if (step.definition) {
    arguments_.push_back(reinterpret_cast<std::uintptr_t>(definitions_[*step.definition].get()));
  }
  if (step.action) step.action(arguments_);
  for (const PhysicalBufferId id : step.release) buffers_[id].reset();
}

void Run::retain_inputs() {
  for (std::size_t i = 0; i < inputs_.size(); ++i) buffers_[i] = inputs_[i];
}

void Run::clear() noexcept {
  if (plan_ == nullptr) return;
  // Backwards, so that the pool hands them out in the same order next time.
  for (std::size_t i = plan_->buffers.size(); i-- > 0;) buffers_[i].reset();
  inputs_.clear();
  scalars_.clear();
  definitions_.clear();
  plan_ = nullptr;
}

UnfinishedRun::UnfinishedRun(std::shared_ptr<const Plan> plan, Run run)
    : plan_(std::move(plan)), run_(std::move(run)) {
  run_.retain_inputs();
}

void UnfinishedRun::finish() {
  const std::scoped_lock guard(mutex_);
  if (!plan_) return;
  run_.finish();
  run_.clear();
  plan_.reset();
}

}  // namespace kiln::detail::runtime
