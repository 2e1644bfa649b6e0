#pragma once

#include "kiln/detail/dtype.hpp"
#include "kiln/detail/handle.hpp"

// From random words to distributions. Each takes `u32` words, or `u64` ones to give `double`.

namespace kiln::detail::ops {

/// The top bits of a word, as many as `type` holds exactly, as a fraction in [0, 1). The result is
/// in the working type.
Handle to_uniform(const Handle& word, DType type);

/// One of a Box-Muller pair: the cosine where `second` is 0, and the sine where it is 1.
Handle to_normal(const Handle& radius_word, const Handle& angle_word, const Handle& second);

}  // namespace kiln::detail::ops
