#pragma once

#include <cstdint>
#include <functional>
#include <kiln/kiln.hpp>
#include <string>
#include <vector>

// What the suites of whole programs share: their inputs, their timing and their `main`. Each has
// its counterpart in suites/support/programs.py.

namespace kl = kiln;

namespace bench {

using F = kl::Tensor<float>;
using D = kl::Tensor<double>;

/// Calls `measure` on each program. Every suite defines it.
void run_programs();

/// The first number on a GPU, and the second elsewhere.
std::int64_t size(std::int64_t gpu, std::int64_t cpu);

/// Values in [0, 1) that a peer can compute bit for bit. They are still pending.
F pending_noise(const kl::Shape& shape, std::uint32_t seed);

template <class T>
kl::Tensor<T> noise(const kl::Shape& shape, std::uint32_t seed) {
  kl::Tensor result = kl::astype<T>(pending_noise(shape, seed));
  kl::eval(result);
  return result;
}

/// An output as real numbers: itself, or the sum of its parts if it is complex.
template <class T>
D as_real(const kl::Tensor<T>& x) {
  if constexpr (requires(T element) { element.imag(); }) {
    return kl::astype<double>(kl::real(x) + kl::imag(x));
  } else {
    return kl::astype<double>(x);
  }
}

/// Whether the command line asks for the program.
bool is_wanted(const std::string& name);

/// Times `call`, and prints a JSON line. `outputs` gives what the last call computed.
void time_program(const std::string& name, const std::function<void()>& call,
                  const std::function<std::vector<D>()>& outputs);

/// Times one program. `run` takes a vector of inputs with these shapes, and gives a vector of
/// outputs.
template <class T, class Run>
void measure(const std::string& name, const std::vector<kl::Shape>& shapes, Run run) {
  if (!is_wanted(name)) return;
  std::vector<kl::Tensor<T>> inputs;
  for (const auto& shape : shapes)
    inputs.push_back(noise<T>(shape, static_cast<std::uint32_t>(inputs.size())));
  decltype(run(inputs)) outputs;
  const auto call = [&] {
    outputs.clear();
    outputs = run(inputs);
    kl::eval(outputs);
  };
  time_program(name, call, [&] {
    std::vector<D> real;
    for (const auto& x : outputs) real.push_back(as_real(x));
    return real;
  });
}

}  // namespace bench
