#include "kiln/loop.hpp"

#include <algorithm>

#include "api/arithmetic.hpp"
#include "api/same_type.hpp"
#include "kiln/device.hpp"
#include "runtime/transform/calls.hpp"
#include "runtime/transform/trace.hpp"

namespace kiln::detail::ops {
namespace {

using runtime::Handles;

constexpr const char* name = "fori_loop";

std::int64_t turns_between(const Term& first, const Term& last) {
  if (first.value || last.value) return -1;
  return static_cast<std::int64_t>(
      std::clamp<Wide>(wide(last.number) - wide(first.number), 0, greatest(DType::i64)));
}

Handle bound(Term term) {
  Handle value = convert(name, std::move(term), DType::i64);
  if (rank(value) > 0) {
    fail<ShapeError>("{}: a bound is one integer, not the shape {}", name, to_string(shape(value)));
  }
  return value;
}

void check_condition(const Handle& ended) {
  require_whole(name, ended);
  if (dtype(ended) != DType::boolean) {
    fail<ValueError>("{}: `until` must give a bool, not {}", name, cpp_name(dtype(ended)));
  }
  if (rank(ended) > 0) {
    fail<ShapeError>("{}: `until` must give one bool, not the shape {}: use kl::all", name,
                     to_string(shape(ended)));
  }
}

}  // namespace

Handles fori_loop(Term first, Term last, Handles state, Lambda body, const Lambda* until) {
  op::For loop{.turns = turns_between(first, last)};
  const DeviceScope scope(state.empty() ? current_device() : device_of(state[0]));
  Handles operands{bound(std::move(first)), bound(std::move(last))};
  operands.insert(operands.end(), state.begin(), state.end());
  for (const Handle& operand : operands) require_whole(name, operand);
  for (const Handle& value : std::exchange(state, {})) {
    loop.results.push_back(runtime::type_of(value));
  }

  // The last bound has the type of the counter.
  runtime::Trace trace{std::span(operands).subspan(1)};
  std::vector<Handles> outputs{body(trace.parameters())};
  for (std::size_t k = 0; k < loop.results.size(); ++k) {
    require_type(name, "the body's tensor", k, outputs[0][k], "the state's", loop.results[k]);
  }
  if (until != nullptr) check_condition(outputs.emplace_back((*until)(trace.parameters()))[0]);
  if (loop.results.empty()) return {};

  const std::vector<runtime::Trace::Function> functions = trace.close(outputs);
  loop.body = {functions[0]};
  if (until != nullptr) loop.until = {functions[1]};
  operands.insert(operands.end(), trace.captures().begin(), trace.captures().end());
  return runtime::record_loop(std::move(loop), std::move(operands), {trace.definitions()});
}

}  // namespace kiln::detail::ops
