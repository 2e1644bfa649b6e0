#include "kiln/gradient.hpp"

#include "api/record.hpp"
#include "runtime/gradient/backward.hpp"

namespace kiln::detail {

struct Differentiation::State {
  runtime::Tape::Lease tape = runtime::Tape::start();
  std::vector<std::uint32_t> positions;
  std::vector<Device> devices;
};

Differentiation::Differentiation() : state_(std::make_unique<State>()) {}

Differentiation::~Differentiation() = default;

Handle Differentiation::follow(Handle argument) {
  ops::require_whole("grad", argument);
  state_->devices.push_back(device_of(argument));
  Handle followed = state_->tape->follow(std::move(argument));
  state_->positions.push_back(state_->tape->position_of(followed));
  return followed;
}

std::vector<Handle> Differentiation::finish(const Handle& loss) {
  ops::require_whole("grad", loss);
  if (ops::count(loss) != 1) {
    fail<ShapeError>("grad: the function must give a scalar, not the shape {}: use kl::sum",
                     to_string(ops::shape(loss)));
  }
  std::vector gradients =
      runtime::record_backward(std::move(state_->tape), loss, state_->positions);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    gradients[i] = to_device(gradients[i], state_->devices[i]);
  }
  return gradients;
}

Handle ops::stop_gradient(Handle x) { return runtime::Tape::unfollowed(std::move(x)); }

}  // namespace kiln::detail
