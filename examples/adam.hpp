#pragma once

#include <cmath>
#include <kiln/kiln.hpp>
#include <vector>

namespace example {

namespace kl = kiln;

using Floats = kl::Tensor<float>;
using Weights = std::vector<Floats>;

/// The Adam optimiser. Its rate and corrections are scalars, so no step compiles anything new.
class Adam {
 public:
  explicit Adam(const Weights& weights) {
    for (const Floats& w : weights) means_.push_back(kl::zeros_like(w));
    squares_ = means_;
  }

  /// Starts the whole step, with the `loss`. Gradients that nobody else holds are never stored.
  void step(Weights& weights, Weights gradients, const Floats& loss, double rate) {
    constexpr double beta1 = 0.9, beta2 = 0.999;
    ++steps_;
    const double corrected =
        rate * std::sqrt(1 - std::pow(beta2, steps_)) / (1 - std::pow(beta1, steps_));
    for (std::size_t i = 0; i < weights.size(); ++i) {
      means_[i] = beta1 * means_[i] + (1 - beta1) * gradients[i];
      squares_[i] = beta2 * squares_[i] + (1 - beta2) * kl::square(gradients[i]);
      weights[i] -= corrected * means_[i] / (kl::sqrt(squares_[i]) + 1e-8);
    }
    gradients.clear();
    kl::eval(loss, weights, means_, squares_);
  }

 private:
  Weights means_, squares_;
  int steps_ = 0;
};

}  // namespace example
