#include <cmath>

#include "api/arithmetic.hpp"
#include "api/update_rule.hpp"
#include "kiln/optim.hpp"

namespace kiln::detail::ops {
namespace {

void require_below(std::string_view name, std::string_view option, double value, double limit) {
  if (value >= 0 && value < limit) return;
  fail<ValueError>("{}: {} is {}, but must be in [0, {})", name, option, value, limit);
}

class AdamRule final : public UpdateRule {
 public:
  explicit AdamRule(const optim::AdamOptions& options) : options_(options) {
    require_below("Adam", "beta1", options.beta1, 1);
    require_below("Adam", "beta2", options.beta2, 1);
    require_below("Adam", "eps", options.eps, infinity);
    require_below("Adam", "weight_decay", options.weight_decay, infinity);
  }

  [[nodiscard]] std::vector<std::string_view> averages() const override {
    return {"mean", "square"};
  }

  [[nodiscard]] Formula formula(DType type, double rate, std::int64_t step) const override {
    // The corrections for starting from zeros are folded into the rate and into eps.
    const double first = 1 - std::pow(options_.beta1, step);
    const double second = std::sqrt(1 - std::pow(options_.beta2, step));
    const auto number = [&](double value) { return scalar(value, type); };
    return [keep1 = number(options_.beta1), take1 = number(1 - options_.beta1),
            keep2 = number(options_.beta2), take2 = number(1 - options_.beta2),
            eps = number(options_.eps * second), stride = number(-rate * second / first),
            decay =
                options_.weight_decay > 0 ? number(1 - (rate * options_.weight_decay)) : Handle()](
               const Handle& gradient, Handle& weight, std::span<Handle> averages) {
      Handle& mean = averages[0];
      Handle& square = averages[1];
      mean = fma(keep1, mean, take1 * gradient);
      square = fma(take2 * gradient, gradient, keep2 * square);
      weight = fma(stride, mean / (map(Op::sqrt, square) + eps), decay ? decay * weight : weight);
    };
  }

 private:
  optim::AdamOptions options_;
};

class SgdRule final : public UpdateRule {
 public:
  explicit SgdRule(double momentum) : momentum_(momentum) {
    require_below("Sgd", "momentum", momentum, infinity);
  }

  [[nodiscard]] std::vector<std::string_view> averages() const override {
    if (momentum_ == 0) return {};
    return {"velocity"};
  }

  [[nodiscard]] Formula formula(DType type, double rate, std::int64_t /*step*/) const override {
    return [keep = scalar(momentum_, type), stride = scalar(-rate, type)](
               const Handle& gradient, Handle& weight, std::span<Handle> averages) {
      if (!averages.empty()) averages[0] = fma(keep, averages[0], gradient);
      weight = fma(stride, averages.empty() ? gradient : averages[0], weight);
    };
  }

 private:
  double momentum_;
};

}  // namespace
}  // namespace kiln::detail::ops

namespace kiln::optim {

std::shared_ptr<const detail::UpdateRule> Adam::rule_for(const AdamOptions& options) {
  return std::make_shared<detail::ops::AdamRule>(options);
}

std::shared_ptr<const detail::UpdateRule> Sgd::rule_for(const SgdOptions& options) {
  return std::make_shared<detail::ops::SgdRule>(options.momentum);
}

}  // namespace kiln::optim
