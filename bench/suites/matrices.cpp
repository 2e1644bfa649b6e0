// Stacks of small matrices, and single large ones. They are those of matrices.py.

#include "suites/support/measure.hpp"

namespace bench {
namespace {

namespace la = kl::linalg;

/// Times `run` on noise whose first input is made symmetric and positive definite. Eigenvectors are
/// not unique, so only the first output is compared.
template <class Run>
void measure_definite(const std::string& name, const std::vector<kl::Shape>& shapes, Run run) {
  if (!is_wanted(name)) return;
  std::vector<F> in;
  for (const kl::Shape& shape : shapes)
    in.push_back(noise<float>(shape, static_cast<std::uint32_t>(in.size())));
  const std::int64_t side = shapes[0].back();
  in[0] = in[0] + kl::matrix_transpose(in[0]) + (2 * side * kl::eye<float>(side));
  kl::eval(in);
  std::vector<F> outputs;
  const auto call = [&] {
    outputs.clear();
    outputs = run(in);
    kl::eval(outputs);
  };
  time_program(name, call, [&] { return std::vector{as_real(outputs[0])}; });
}

void measure_each(const std::string& suffix, const kl::Shape& matrices, const kl::Shape& sides) {
  measure_definite("solve_" + suffix, {matrices, sides},
                   [](auto& in) { return std::vector{la::solve(in[0], in[1])}; });
  measure_definite("cholesky_" + suffix, {matrices},
                   [](auto& in) { return std::vector{la::cholesky(in[0])}; });
  measure_definite("eigh_" + suffix, {matrices}, [](auto& in) {
    const auto [values, vectors] = la::eigh(in[0]);
    return std::vector{values, vectors};
  });
}

/// One prediction and one update, with a transition `f` and an observation `h` that all share.
std::vector<F> kalman_step(const F& covariance, const F& state, const F& z, const F& f,
                           const F& h) {
  using kl::matmul, kl::matrix_transpose;
  const F x = matmul(f, state);
  const F p = matmul(matmul(f, covariance), matrix_transpose(f)) + kl::eye<float>(4);
  const F hp = matmul(h, p);
  const F gain =
      matrix_transpose(la::solve(matmul(hp, matrix_transpose(h)) + kl::eye<float>(2), hp));
  return {p - matmul(gain, hp), x + matmul(gain, z - matmul(h, x))};
}

}  // namespace

void run_programs() {
  const std::int64_t count = size(1'000'000, 100'000);
  for (const std::int64_t side : {3, 8}) {
    const std::int64_t own = side == 3 ? count : count / 4;
    measure_each(std::to_string(side), {own, side, side}, {own, side, 1});
  }
  measure_definite("kalman_step", {{count, 4, 4}, {count, 4, 1}, {count, 2, 1}, {4, 4}, {2, 4}},
                   [](auto& in) { return kalman_step(in[0], in[1], in[2], in[3], in[4]); });
  measure_each("2000", {2000, 2000}, {2000, 1});
}

}  // namespace bench
