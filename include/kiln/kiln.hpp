#pragma once

// The whole library.

#include "kiln/custom_op.hpp"
#include "kiln/device.hpp"
#include "kiln/error.hpp"
#include "kiln/eval.hpp"
#include "kiln/float16.hpp"
#include "kiln/inspect.hpp"
#include "kiln/interop.hpp"
#include "kiln/npy.hpp"
#include "kiln/options.hpp"
#include "kiln/shape.hpp"
#include "kiln/slice.hpp"
#include "kiln/stats.hpp"
#include "kiln/tensor.hpp"
#include "kiln/tensor_like.hpp"
