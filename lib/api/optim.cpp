// An optimiser's step is ordinary element-wise work on each tensor, evaluated in one go. Fusion
// puts an update into the kernel that computes its gradient, or packs many of them into one.

#include "kiln/optim.hpp"

#include <algorithm>
#include <cmath>

#include "api/arithmetic.hpp"
#include "api/same_type.hpp"
#include "api/update_rule.hpp"
#include "kiln/create.hpp"
#include "kiln/eval.hpp"

namespace kiln::detail::ops {
namespace {

/// Real and imaginary parts are updated as weights of their own.
void update_parts(const UpdateRule::Formula& formula, const Handle& gradient, Handle& weight,
                  std::span<Handle> averages) {
  const auto updated = [&](Op part) {
    std::vector<Handle> values;
    for (const Handle& average : averages) values.push_back(map(part, average));
    values.push_back(map(part, weight));
    formula(map(part, gradient), values.back(), std::span(values).first(averages.size()));
    return values;
  };
  const std::vector real = updated(Op::real);
  const std::vector imaginary = updated(Op::imag);
  for (std::size_t i = 0; i < averages.size(); ++i)
    averages[i] = map(Op::complex, real[i], imaginary[i]);
  weight = map(Op::complex, real.back(), imaginary.back());
}

void update_weight(const UpdateRule::Formula& formula, const Handle& gradient, Handle& weight,
                   std::span<Handle> averages) {
  const DType type = dtype(weight);
  if (is_complex(type)) return update_parts(formula, gradient, weight, averages);
  weight = widened(std::move(weight));
  formula(widened(gradient), weight, averages);
  weight = cast(std::move(weight), type);
}

std::string state_key(std::string_view average, std::size_t weight) {
  return fmt::format("{}.{}", average, weight);
}

}  // namespace
}  // namespace kiln::detail::ops

namespace kiln::optim {

Optimizer::Optimizer(std::shared_ptr<const detail::UpdateRule> rule, double rate,
                     const std::vector<detail::Handle>& weights)
    : rule_(std::move(rule)) {
  using namespace detail;
  set_rate(rate);
  const std::size_t averages = rule_->averages().size();
  for (const Handle& weight : weights) {
    ops::require_whole("optimizer", weight);
    const DType type = ops::dtype(weight);
    if (!is_float(type) && !is_complex(type)) {
      fail<ValueError>("optimizer: weight {} holds {}, which has no gradient", entries_.size(),
                       ops::cpp_name(type));
    }
    Entry entry{Access::make<TensorType>(type, ops::shape(weight)), device_of(weight), {}};
    const DeviceScope scope(entry.device);
    // Each gets a buffer of its own now, so that the first step has the plan of all the others.
    while (entry.averages.size() < averages) {
      entry.averages.push_back(ops::zeros(ops::working_type(type), ops::shape(weight)));
      evaluate({&entry.averages.back(), 1});
    }
    entries_.push_back(std::move(entry));
  }
  evaluate(weights);
}

void Optimizer::set_rate(double rate) {
  if (!(rate >= 0) || std::isinf(rate))
    detail::fail<ValueError>("optimizer: the rate is {}, but must be finite and 0 or more", rate);
  rate_ = rate;
}

void Optimizer::update(const std::vector<detail::Handle*>& weights,
                       std::vector<detail::Handle> gradients, std::vector<detail::Handle> others) {
  using namespace detail;
  if (weights.size() != entries_.size()) {
    fail<ValueError>("step: there are {} tensors of weights, but the optimizer was made for {}",
                     weights.size(), entries_.size());
  }
  std::vector<Handle> next;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const Entry& entry = entries_[i];
    const ir::Type type{Access::dtype(entry.type), entry.type.shape()};
    next.push_back(or_empty(*weights[i], type.dtype));
    ops::require_type("step", "weight", i, next[i], "the one that the optimizer was made for",
                      type);
    ops::require_type("step", "gradient", i, gradients[i], "its weight", type);
  }

  const auto is_traced = [](const Handle& it) { return it && runtime::is_traced(it); };
  if (std::ranges::any_of(next, is_traced) || std::ranges::any_of(gradients, is_traced) ||
      std::ranges::any_of(others, is_traced)) {
    fail<ValueError>(
        "step: it computes its results, so it cannot be recorded inside fori_loop, vmap or another "
        "lambda; call it from a plain loop");
  }

  ++steps_;
  std::map<DType, UpdateRule::Formula> formulas;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const DType type = ops::working_type(real_type(ops::dtype(next[i])));
    if (!formulas.contains(type)) formulas[type] = rule_->formula(type, rate_, steps_);
    ops::update_weight(formulas[type], gradients[i], next[i], entries_[i].averages);
    *weights[i] = next[i];
    others.push_back(std::move(next[i]));
    others.insert(others.end(), entries_[i].averages.begin(), entries_[i].averages.end());
  }
  // What nothing else refers to by now is overwritten in place, or never stored.
  gradients.clear();
  evaluate(others);
}

std::map<std::string, AnyTensor> Optimizer::state() const {
  using namespace detail;
  std::map<std::string, AnyTensor> state{{"rate", full<double>({}, rate_)},
                                         {"steps", full<std::int64_t>({}, steps_)}};
  const std::vector names = rule_->averages();
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    for (std::size_t k = 0; k < names.size(); ++k) {
      const Handle& average = entries_[i].averages[k];
      state[ops::state_key(names[k], i)] = Access::make<AnyTensor>(ops::dtype(average), average);
    }
  }
  return state;
}

void Optimizer::load_state(const std::map<std::string, AnyTensor>& state) {
  using namespace detail;
  const std::map own = this->state();
  for (const auto& [key, value] : state) {
    if (!own.contains(key)) fail<ValueError>("load_state: this optimizer keeps no '{}'", key);
  }
  for (const auto& [key, value] : own) {
    if (!state.contains(key)) fail<ValueError>("load_state: the state has no '{}'", key);
    const ir::Type& given = runtime::type_of(Access::peek(state.at(key)));
    const ir::Type& wanted = runtime::type_of(Access::peek(value));
    if (given == wanted) continue;
    const std::string message = fmt::format("load_state: '{}' is {}, but must be {}", key,
                                            to_string(given), to_string(wanted));
    if (given.dtype == wanted.dtype) throw ShapeError(message);
    throw ValueError(message);
  }
  const std::int64_t steps = state.at("steps").as<std::int64_t>().item();
  if (steps < 0) fail<ValueError>("load_state: 'steps' is {}, but must be 0 or more", steps);

  std::vector entries = entries_;
  const std::vector names = rule_->averages();
  for (std::size_t i = 0; i < entries.size(); ++i) {
    for (std::size_t k = 0; k < names.size(); ++k) {
      entries[i].averages[k] =
          to_device(Access::peek(state.at(ops::state_key(names[k], i))), entries[i].device);
    }
  }
  set_rate(state.at("rate").as<double>().item());
  steps_ = steps;
  entries_ = std::move(entries);
}

}  // namespace kiln::optim
