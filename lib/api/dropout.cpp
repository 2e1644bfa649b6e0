#include "kiln/dropout.hpp"

#include "api/arithmetic.hpp"

namespace kiln::detail::ops {

Handle dropout(Handle x, double p, Philox& rng) {
  require_whole("dropout", x);
  if (!(p >= 0 && p <= 1)) fail<ValueError>("dropout: {} is not a probability", p);
  const DType type = inexact_type(dtype(x));
  const DeviceScope scope(device_of(x));
  const Handle dropped = handle_of(rng.bernoulli(shape(x), p));
  // An infinite factor would make the gradient of a dropped element NaN.
  const Handle factor = scalar(p < 1 ? 1 / (1 - p) : 0.0, working_type(type));
  return cast(select(dropped, 0, widened_inexact(std::move(x)) * factor), type);
}

}  // namespace kiln::detail::ops
