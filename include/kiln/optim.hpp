#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "kiln/any_tensor.hpp"
#include "kiln/gradient.hpp"

namespace kiln {
namespace detail {

/// How one kind of optimiser updates a tensor.
class UpdateRule;

}  // namespace detail

namespace optim {

/// What `Adam` and `Sgd` have in common. It is a value: a copy goes on from the same state.
class KILN_API Optimizer {
 public:
  /// Updates the weights, and starts computing them together with any `others`, such as the loss.
  /// Gradients that are moved in, and that nothing else holds, need not be stored.
  template <class Weights, class Gradients, class... Others>
  void step(Weights&& weights, Gradients gradients, const Others&... others) {
    if constexpr (detail::check_alike<Weights, Gradients>()) {
      std::vector<detail::Handle*> slots;
      const auto add = [&](auto& leaf) { slots.push_back(slot_of(leaf)); };
      detail::for_each_leaf("step", add, weights);
      std::vector slopes = detail::handles_like("step", weights, gradients);
      std::ignore = Gradients(std::move(gradients));
      update(slots, std::move(slopes), detail::handles_of(others...));
    }
  }

  /// The learning rate.
  [[nodiscard]] double rate() const { return rate_; }
  /// Changes it for the steps to come, which compiles nothing.
  void set_rate(double rate);

  /// The rate, the number of steps and the averages, as `save_safetensors` takes them.
  [[nodiscard]] std::map<std::string, AnyTensor> state() const;
  /// Goes on from the `state()` of an optimiser of this kind, for weights of these types and
  /// shapes. Throws `ValueError` or `ShapeError` for any other, and then changes nothing.
  void load_state(const std::map<std::string, AnyTensor>& state);

 protected:
  Optimizer(std::shared_ptr<const detail::UpdateRule> rule, double rate,
            const std::vector<detail::Handle>& weights);

  template <class Weights>
  [[nodiscard]] static std::vector<detail::Handle> handles_of(const Weights& weights) {
    if constexpr (detail::check_structures<Weights>()) {
      const auto check = []<class X>(const X&) { detail::check_differentiable<X>(); };
      detail::for_each_leaf("", check, weights);
      return detail::handles_of(weights);
    } else {
      return {};
    }
  }

 private:
  /// What is kept for one tensor of the weights.
  struct Entry {
    TensorType type;
    Device device;
    std::vector<detail::Handle> averages;
  };

  template <class X>
  [[nodiscard]] static detail::Handle* slot_of(X& leaf) {
    constexpr bool is_any = std::is_same_v<X, AnyTensor>;
    constexpr bool is_typed = requires { detail::Access::slot(leaf); };
    static_assert(is_any || is_typed, "step changes the weights: they must be tensors, not const");
    if constexpr (is_typed) return &detail::Access::slot(leaf);
    if constexpr (is_any) return &const_cast<detail::Handle&>(detail::Access::peek(leaf));
    return nullptr;
  }

  void update(const std::vector<detail::Handle*>& weights, std::vector<detail::Handle> gradients,
              std::vector<detail::Handle> others);

  std::shared_ptr<const detail::UpdateRule> rule_;
  double rate_ = 0;
  std::int64_t steps_ = 0;
  std::vector<Entry> entries_;
};

/// The options of `Adam`.
struct AdamOptions {
  /// The learning rate.
  double rate = 1e-3;
  /// How much of the average of the gradients a step keeps.
  double beta1 = 0.9;
  /// Likewise for the average of their squares.
  double beta2 = 0.999;
  /// What is added to the root of that average.
  double eps = 1e-8;
  /// Each step takes `rate * weight_decay` of the weights off, as in AdamW.
  double weight_decay = 0;
};

/// The method of Kingma and Ba, with the decoupled weight decay of Loshchilov and Hutter.
class KILN_API Adam : public Optimizer {
 public:
  /// An optimiser for a structure of weights with these types, shapes and devices.
  template <class Weights>
  explicit Adam(const Weights& weights, const AdamOptions& options = {})
      : Optimizer(rule_for(options), options.rate, handles_of(weights)) {}

 private:
  static std::shared_ptr<const detail::UpdateRule> rule_for(const AdamOptions& options);
};

/// The options of `Sgd`.
struct SgdOptions {
  /// The learning rate.
  double rate = 1e-3;
  /// How much of the last step's direction is added to the gradient.
  double momentum = 0;
};

/// Stochastic gradient descent.
class KILN_API Sgd : public Optimizer {
 public:
  /// An optimiser for a structure of weights with these types, shapes and devices.
  template <class Weights>
  explicit Sgd(const Weights& weights, const SgdOptions& options = {})
      : Optimizer(rule_for(options), options.rate, handles_of(weights)) {}

 private:
  static std::shared_ptr<const detail::UpdateRule> rule_for(const SgdOptions& options);
};

}  // namespace optim
}  // namespace kiln
