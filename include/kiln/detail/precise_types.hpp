#pragma once

#include "kiln/detail/result_types.hpp"

namespace kiln::detail {

/// The type in which matrices are factorised and transforms are computed.
constexpr DType precise_type(DType type) { return is_half(type) ? DType::f32 : inexact_type(type); }

template <class X>
using precise_real_t = element_t<real_type(precise_type(dtype_in<X>))>;

}  // namespace kiln::detail
