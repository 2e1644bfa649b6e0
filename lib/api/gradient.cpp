#include "kiln/gradient.hpp"

#include "api/record.hpp"
#include "runtime/transform/transformed.hpp"

namespace kiln::detail {

struct Differentiation::State {
  runtime::Tape::Lease tape = runtime::Tape::start(runtime::Tape::Arguments::values);
  std::vector<Handle> arguments;
  std::vector<Device> devices;
};

Differentiation::Differentiation() : state_(std::make_unique<State>()) {}

Differentiation::~Differentiation() = default;

Handle Differentiation::follow(Handle argument) {
  ops::require_whole("grad", argument);
  state_->devices.push_back(device_of(argument));
  return state_->arguments.emplace_back(state_->tape->follow(std::move(argument)));
}

std::vector<Handle> Differentiation::finish(const Handle& loss) {
  ops::require_whole("grad", loss);
  if (ops::count(loss) != 1) {
    fail<ShapeError>("grad: the function must give a scalar, not the shape {}: use kl::sum",
                     to_string(ops::shape(loss)));
  }
  runtime::Transformed backward = runtime::Transformed::gradient(
      std::move(state_->tape), std::exchange(state_->arguments, {}), loss);
  std::vector gradients = std::move(backward)({});
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    gradients[i] = to_device(gradients[i], state_->devices[i]);
  }
  return gradients;
}

Handle ops::stop_gradient(Handle x) { return runtime::Tape::unfollowed(std::move(x)); }

}  // namespace kiln::detail
