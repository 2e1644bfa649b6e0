#include "runtime/plan/tuning.hpp"

#include <algorithm>
#include <limits>

#include "ir/support.hpp"
#include "kiln/options.hpp"
#include "runtime/cache/contest.hpp"
#include "runtime/plan/run.hpp"
#include "runtime/support/hash.hpp"

namespace kiln::detail::runtime {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();

/// The model is seldom wrong by more than this, and a hopeless schedule can run for seconds.
constexpr double most_doubt = 4;

/// Bytes that are equal only for the same kernels on the same sizes.
std::string identity_of(const ir::Program& program) {
  std::string text;
  for (const ir::LogicalBuffer& buffer : program.buffers) text += fmt::format("{} ", buffer.bytes);
  for (const ir::Step& step : program.steps) {
    const auto* launch = std::get_if<ir::Launch>(&step.action);
    if (launch == nullptr) continue;
    const Digest kernel = digest(*launch->kernel);
    text += fmt::format("{} {} {} ", kernel.high, kernel.low, launch->groups);
    for (const auto& parameter : launch->parameters) {
      if (const auto* size = std::get_if<ir::Literal>(&parameter))
        text += fmt::format("{} ", size->bits);
    }
  }
  return text;
}

std::size_t scalars_of(const ir::Program& program) {
  std::size_t count = 0;
  for (const ir::Step& step : program.steps) {
    const auto* launch = std::get_if<ir::Launch>(&step.action);
    if (launch == nullptr) continue;
    for (const auto& parameter : launch->parameters) {
      if (const auto* scalar = std::get_if<ir::ScalarArgument>(&parameter))
        count = std::max<std::size_t>(count, scalar->index + 1);
    }
  }
  return count;
}

std::size_t tune(std::span<const passes::Contender> contenders, DeviceState& device) {
  const passes::Contender& favourite = contenders.front();
  const auto is_hopeful = [&](const passes::Contender& it) {
    return it.estimated_ns <= most_doubt * favourite.estimated_ns;
  };
  const auto cannot_run = [&](const passes::Contender& it) { return !can_run(it.program, device); };
  if (!favourite.surely_ends || std::ranges::count_if(contenders, is_hopeful) < 2 ||
      std::ranges::any_of(contenders, cannot_run)) {
    return 0;
  }
  std::string what = device.info.name;
  std::vector<std::string> names;
  for (const passes::Contender& it : contenders) {
    what += identity_of(it.program);
    names.push_back(it.schedule);
  }
  const auto time = [&](std::size_t i) {
    return is_hopeful(contenders[i]) ? time_on_zeros(contenders[i].program, device) : never;
  };
  return fastest(std::move(what), names, time).value_or(0);
}

}  // namespace

double time_on_zeros(const ir::Program& program, DeviceState& device) try {
  std::vector<BufferRef> inputs;
  for (const ir::LogicalBuffer& buffer : program.buffers) {
    if (!buffer.input) continue;
    inputs.resize(std::max<std::size_t>(inputs.size(), *buffer.input + 1));
    inputs[*buffer.input] = device.pool.allocate(buffer.bytes);
    device.driver().zero(inputs[*buffer.input]->address, buffer.bytes);
  }
  for (BufferRef& unused : inputs) {
    if (!unused) unused = device.pool.allocate(1);
  }
  const Plan plan = plan_of({program, &device}, inputs.size(), {}, false);
  const std::size_t scalars = scalars_of(program);
  return nanoseconds_of(device.driver(), [&] {
    Run run;
    run.start(plan);
    for (const BufferRef& input : inputs) run.add_input(*input);
    for (std::size_t i = 0; i < scalars; ++i) run.add_scalar(0);
    run.finish();
  });
} catch (const OutOfMemory&) {
  return never;
}

passes::ScheduleOptions schedule_options_for(DeviceState& device, passes::ScheduleOptions options) {
  if (current_options().autotune)
    options.tuner = [&device](auto contenders) { return tune(contenders, device); };
  return options;
}

}  // namespace kiln::detail::runtime
