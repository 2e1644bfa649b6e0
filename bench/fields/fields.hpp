#pragma once

#include "harness/trial.hpp"

// Programs from other fields, written the plain way. No peer runs them: they show where fusion and
// the schedules fall short on work that they were not tuned for.

namespace bench {

void run_edges(Trial& trial);
void run_equalise(Trial& trial);
void run_life(Trial& trial);

void run_k_means(Trial& trial);
void run_sparse_product(Trial& trial);
void run_group_by(Trial& trial);

void run_asian_option(Trial& trial);
void run_moving_averages(Trial& trial);

void run_lennard_jones(Trial& trial);
void run_fft(Trial& trial);

}  // namespace bench
