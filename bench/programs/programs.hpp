#pragma once

#include "harness/trial.hpp"

// The workloads that workloads.py defines. Each function makes the inputs, and holds the plain C++
// reference for the Kiln program that stands above it.

namespace bench {

void run_triad(Trial& trial);
void run_bias_gelu(Trial& trial);
void run_black_scholes(Trial& trial);
void run_adam(Trial& trial);
void run_small(Trial& trial);

void run_softmax(Trial& trial);
void run_layer_norm(Trial& trial);
void run_column_stats(Trial& trial);
void run_integrate(Trial& trial);

void run_transpose_add(Trial& trial);
void run_advect(Trial& trial);
void run_nearest_centre(Trial& trial);
void run_nbody(Trial& trial);

void run_take_sum(Trial& trial);
void run_argsort(Trial& trial);

void run_cumsum(Trial& trial);
void run_health_index(Trial& trial);
void run_gammatone(Trial& trial);

void run_conv2d_bias_relu(Trial& trial);
void run_conv3d_bias_relu(Trial& trial);
void run_mlp_step(Trial& trial);

/// The device's own copy of a line of floats: the limit for workloads that are bound by memory.
void run_copy(Trial& trial);
/// A bare launch of an empty kernel, on CUDA only: the limit for `small`.
void run_launch(Trial& trial);

}  // namespace bench
