#include "runtime/plan/run.hpp"

#include <algorithm>
#include <utility>

#include "runtime/device/device_state.hpp"

namespace kiln::detail::runtime {

void Run::start(const Plan& plan) {
  plan_ = &plan;
  next_step_ = inputs_ = 0;
  bytes_moved_ = 0;
  if (slots_.size() < plan.buffers.size()) slots_.resize(plan.buffers.size());
  for (const auto& [id, table] : plan.tables) slots_[id] = {table.get(), table};
}

void Run::add_series(const ir::op::Series& series) {
  series_.resize(scalars_.size());
  series_.push_back(series.bits);
  add_scalar(0);
}

std::int64_t Run::size_of(PhysicalBufferId id) const {
  const Plan::Size& size = plan_->buffers[id];
  std::int64_t bytes = size.bytes;
  for (const ir::DynamicExtent& extent : size.extents)
    bytes = bytes / extent.bound * static_cast<std::int64_t>(scalars_[extent.index]);
  return bytes;
}

[[gnu::always_inline]] inline void Run::prepare(const Plan::Step& step) {
  Driver& driver = plan_->device->driver();
  for (const PhysicalBufferId id : step.allocate) {
    Slot& slot = slots_[id];
    slot.owner = plan_->device->pool.allocate(size_of(id));
    slot.buffer = slot.owner.get();
  }
  for (const PhysicalBufferId id : step.zero) driver.zero(buffer(id).address, size_of(id));
}

[[gnu::always_inline]] inline std::uint64_t* Run::room_for_arguments(const Plan::Step& step,
                                                                     std::int64_t trips) {
  const std::size_t most = trips * (step.operands.size() + step.parameters.size() + 1);
  if (arguments_.size() < most) arguments_.resize(most);
  return arguments_.data();
}

[[gnu::always_inline]] inline std::uint64_t* Run::write_arguments(const Plan::Step& step,
                                                                  std::uint64_t* to) const {
  for (const PhysicalBufferId id : step.operands) *to++ = buffer(id).address;
  for (const auto& parameter : step.parameters) {
    const auto* literal = std::get_if<ir::Literal>(&parameter);
    *to++ = literal != nullptr ? literal->bits
                               : scalars_[std::get<ir::ScalarArgument>(parameter).index];
  }
  if (step.definition) {
    *to++ = reinterpret_cast<std::uintptr_t>(definitions_[*step.definition].get());
  } else if (step.copies) {
    *to++ = std::min(size_of(step.operands[0]), size_of(step.operands[1]));
  }
  return to;
}

[[gnu::always_inline]] inline void Run::launch(const Plan::Step& step) {
  std::uint64_t* first = room_for_arguments(step, 1);
  const Arguments arguments(first, write_arguments(step, first));
  if (step.action) step.action(arguments);
  bytes_moved_ += step.bytes_moved;
}

[[gnu::noinline]] void Run::pack(const Plan::Step& step, const Plan::Packing& packing) {
  Pool& pool = plan_->device->pool;
  Slot& copy = slots_[packing.copy];
  if (const BufferRef kept = pool.packed_copies().find(buffer(packing.source), packing.layout)) {
    copy = {kept.get(), kept};
    return;
  }
  launch(step);
  pool.offer_packed(buffer(packing.source), packing.layout, copy.owner);
}

// It stops at the end of the batch's last trip, as though that had been made by itself.
void Run::launch_trips(const Plan::Step& step) {
  const Loop start = loops_.back();
  const std::uint64_t left = (static_cast<std::uint64_t>(start.last) - start.counter) / start.turns;
  const auto batch = std::ranges::find_if(
      step.batches, [&](const Plan::Batch& it) { return std::cmp_less_equal(it.trips, left); });
  if (batch == step.batches.end()) {
    launch(step);
    return;
  }
  const Plan::Step& end = plan_->steps[next_step_ + 1];
  const auto& swaps = std::get<ir::LoopEnd>(end.control.value()).swaps;
  std::uint64_t* first = room_for_arguments(step, batch->trips);
  std::uint64_t* last = write_arguments(step, first);
  for (std::int64_t trip = 1; trip < batch->trips; ++trip) {
    steer(end, std::get<ir::LoopEnd>(*end.control));
    last = write_arguments(step, last);
  }
  try {
    batch->action({first, last});
  } catch (...) {
    // None of the trips has been made, so the next attempt starts at the first again.
    for (std::size_t i = swaps.size() * (batch->trips - 1); i-- > 0;)
      swap_memory(end, i % swaps.size());
    loops_.back() = start;
    start_turn();
    throw;
  }
  bytes_moved_ += step.bytes_moved * static_cast<double>(batch->trips);
}

// The buffers keep their places, since an unfinished run has already given some out as results.
void Run::swap_memory(const Plan::Step& end, std::size_t pair) {
  buffer(end.operands[2 * pair]).swap_memory(buffer(end.operands[(2 * pair) + 1]));
}

[[gnu::always_inline]] inline void Run::complete(const Plan::Step& step) {
  for (const PhysicalBufferId id : step.release) slots_[id] = {};
  ++next_step_;
}

void Run::finish() {
  for (const PhysicalBufferId id : plan_->overwritten)
    plan_->device->pool.packed_copies().forget(buffer(id));
  const std::span steps = plan_->steps;
  while (next_step_ < steps.size()) {
    const Plan::Step& step = steps[next_step_];
    if (!loops_.empty() && loops_.back().needs_table) upload_table(loops_.back());
    prepare(step);
    if (step.control) {
      steer(step);
    } else if (step.packing) {
      pack(step, *step.packing);
      complete(step);
    } else {
      step.batches.empty() ? launch(step) : launch_trips(step);
      complete(step);
    }
  }
}

template <class T>
T Run::download_value(PhysicalBufferId id) const {
  T value{};
  plan_->device->driver().download(&value, buffer(id).address, sizeof value);
  return value;
}

[[gnu::noinline, gnu::flatten]] void Run::steer(const Plan::Step& step) {
  std::visit([&](const auto& control) { steer(step, control); }, step.control.value());
}

void Run::steer(const Plan::Step& step, const ir::LoopBegin& begin) {
  auto operand = step.operands.begin();
  const auto value_of = [&](const ir::LoopBegin::Bound& bound) {
    const auto* scalar = std::get_if<ir::ScalarArgument>(&bound);
    return scalar != nullptr ? static_cast<std::int64_t>(scalars_[scalar->index])
                             : download_value<std::int64_t>(*operand++);
  };
  const std::int64_t first = value_of(begin.first);
  const std::int64_t last = value_of(begin.last);
  if (scalars_.size() < begin.counter + 2) scalars_.resize(begin.counter + 2);
  loops_.push_back({next_step_, first, last, first});
  start_turn();
}

void Run::steer(const Plan::Step& step, const ir::LoopExit& /*exit*/) {
  download_value<std::uint8_t>(step.operands[0]) != 0 ? leave_loop() : complete(step);
}

void Run::steer(const Plan::Step& step, const ir::LoopEnd& end) {
  for (std::size_t i = 0; i < end.swaps.size(); ++i) swap_memory(step, i);
  loops_.back().counter += loops_.back().turns;
  start_turn();
}

void Run::start_turn() {
  Loop& loop = loops_.back();
  if (loop.counter >= loop.last) {
    leave_loop();
    return;
  }
  const auto& begin = std::get<ir::LoopBegin>(plan_->steps[loop.begin].control.value());
  // The bounds may be so far apart that only an unsigned difference fits.
  const std::uint64_t left = static_cast<std::uint64_t>(loop.last) - loop.counter;
  loop.turns = static_cast<std::int64_t>(std::min<std::uint64_t>(begin.stride, left));
  loop.needs_table = begin.table.has_value();
  scalars_[begin.counter] = loop.counter;
  scalars_[begin.counter + 1] = loop.turns;
  for (const std::uint32_t index : begin.series)
    scalars_[index] = (*series_[index])[loop.counter - loop.first];
  next_step_ = loop.begin + 1;
}

void Run::upload_table(Loop& loop) {
  const Plan::Step& step = plan_->steps[loop.begin];
  const auto& begin = std::get<ir::LoopBegin>(step.control.value());
  arguments_.resize(begin.stride * begin.series.size());
  for (std::size_t row = 0; row < begin.series.size(); ++row) {
    std::copy_n(series_[begin.series[row]]->begin() + (loop.counter - loop.first), loop.turns,
                arguments_.begin() + (begin.stride * static_cast<std::int64_t>(row)));
  }
  plan_->device->driver().upload(buffer(step.operands.back()).address, arguments_.data(),
                                 std::ssize(arguments_) * 8);
  loop.needs_table = false;
}

void Run::leave_loop() {
  next_step_ = plan_->steps[loops_.back().begin].loop_end;
  loops_.pop_back();
  complete(plan_->steps[next_step_]);
}

void Run::retain_inputs() {
  for (Slot& slot : std::span(slots_).first(inputs_)) slot.owner = slot.buffer;
}

void Run::clear() noexcept {
  if (plan_ == nullptr) return;
  // Backwards, so that the pool hands them out in the same order next time.
  for (std::size_t i = plan_->buffers.size(); i > inputs_; --i) slots_[i - 1].owner = nullptr;
  scalars_.clear();
  series_.clear();
  loops_.clear();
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
  run_ = {};
  plan_.reset();
}

}  // namespace kiln::detail::runtime
