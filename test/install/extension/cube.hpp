#pragma once

#include <kiln/tensor.hpp>

/// An operation that a library outside Kiln defines.
kiln::Tensor<float> cube(const kiln::Tensor<float>& x);
