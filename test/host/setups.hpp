#pragma once

#include <cfenv>
#include <functional>
#include <string>

// States in which a program may call Kiln.

namespace kiln::test {

using Body = std::function<void()>;

/// On the second thread of an OpenMP team, while the first does something else.
void in_openmp_region(const Body& body);
/// On a thread with 128 KiB of stack.
void on_small_stack(const Body& body);
/// On as small a stack that the thread library does not know of.
void on_fibre(const Body& body);
/// While other threads want every core.
void on_busy_machine(const Body& body);

/// Rounding in one direction, subnormals flushed where the processor can, and these traps.
void with_odd_floats(int rounding, int traps, const Body& body);
/// The modes and the flags of this thread's floating-point environment.
std::string float_state();
std::string float_modes();

/// From now on, the process seems to have this many processors.
void pretend_processors(int count);

}  // namespace kiln::test
