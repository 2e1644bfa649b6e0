#pragma once

#include <cstdint>
#include <type_traits>

#include "kiln/expression.hpp"

// The element types that functions give for an operand `X`. Some also reject a type.

namespace kiln::detail {

template <class X>
using sum_t = element_t<sum_type(dtype_in<X>)>;

template <class X>
using inexact_t = element_t<inexact_type(dtype_in<X>)>;

template <class X>
using magnitude_t = element_t<real_type(inexact_type(dtype_in<X>))>;

template <class X>
using ordered_t = element_t<accepted<Takes::ordered, dtype_in<X>>()>;

template <class X>
using floating_t = element_t<inexact_type(accepted<Takes::floating, dtype_in<X>>())>;

/// A position that is found by comparing elements.
template <class X>
using position_t = std::enable_if_t<Element<ordered_t<X>>, std::int64_t>;

}  // namespace kiln::detail
