#pragma once

#include <functional>

namespace bench {

/// The time of one call, with the wait for the device.
double single_ms(const std::function<void()>& call);

/// The time per call in the best of nine batches of about 50 ms, as peers.py measures it.
double steady_ms(const std::function<void()>& call);

}  // namespace bench
