#include "step.hpp"

namespace replay {
namespace {

kl::fft::Options transform_options(const Step& s) {
  return {s.integer(1), s.integer(2), static_cast<kl::fft::Norm>(s.integer(3))};
}

}  // namespace

std::vector<Row> spectral_rows() {
  constexpr Kinds inexact = floats | complexes;
  return {
      ROW(fft, any, kl::fft::fft(x, transform_options(s))),
      ROW(ifft, any, kl::fft::ifft(x, transform_options(s))),
      ROW(rfft, ordered, kl::fft::rfft(x, transform_options(s))),
      ROW(irfft, any, kl::fft::irfft(x, transform_options(s))),
      ROW(hfft, any, kl::fft::hfft(x, transform_options(s))),
      ROW(ihfft, ordered, kl::fft::ihfft(x, transform_options(s))),

      ROW(solve, inexact, kl::linalg::solve(x, s.like(x, 1))),
      ROW(lstsq, inexact, kl::linalg::lstsq(x, s.like(x, 1))),
      ROW(inv, inexact, kl::linalg::inv(x)),
      ROW(det, inexact, kl::linalg::det(x)),
      ROW(cholesky, inexact, kl::linalg::cholesky(x)),
      ROW(eigvalsh, inexact, kl::linalg::eigvalsh(x)),
      ROW(pinv, inexact, kl::linalg::pinv(x)),
      ROW(qr, inexact, std::get<1>(kl::linalg::qr(x))),
      ROW(svdvals, inexact, kl::linalg::svdvals(x)),
      ROW(matrix_rank, inexact, kl::linalg::matrix_rank(x)),
  };
}

}  // namespace replay
