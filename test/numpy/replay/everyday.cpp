#include "step.hpp"

namespace replay {
namespace {

/// `(ij,jk->ik)`. The brackets keep it one word, even if it is empty.
std::string subscripts(const Step& s, std::size_t i) {
  return s.word(i).substr(1, s.word(i).size() - 2);
}

kl::Overlap overlap(const Step& s, std::size_t i) { return static_cast<kl::Overlap>(s.integer(i)); }

}  // namespace

std::vector<Row> everyday_rows() {
  return {
      // Matrices
      ROW(tril, any, kl::tril(x, s.integer(1))),
      ROW(triu, any, kl::triu(x, s.integer(1))),
      ROW(diag, any, kl::diag(x, s.integer(1))),
      ROW(diagonal, any, kl::diagonal(x, s.integer(1), s.integer(2), s.integer(3))),
      ROW(trace, any, kl::trace(x, s.integer(1), s.integer(2), s.integer(3))),
      ROW(matrix_transpose, any, kl::matrix_transpose(x)),
      ROW(kron, numbers, kl::kron(x, s.like(x, 1))),
      ROW(cross, numbers, kl::cross(x, s.like(x, 1))),
      ROW(vecdot, numbers, kl::vecdot(x, s.like(x, 1))),
      ROW(tensordot, numbers, kl::tensordot(x, s.like(x, 1), s.list(2), s.list(3))),
      ROW(einsum, numbers, kl::einsum(subscripts(s, 3), x, s.like(x, 1), s.like(x, 2))),

      // Statistics
      ROW(median, ordered, kl::median(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(quantile, ordered, kl::quantile(x, s.scalar(2).real(), s.list(1), kl::keepdims)),
      ROW(nanmean, any, kl::nanmean(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(nanvar, any, kl::nanvar(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(cov, any, kl::cov(x)),
      ROW(corrcoef, any, kl::corrcoef(x)),
      ROW(histogram, ordered,
          std::get<0>(kl::histogram(x, s.integer(1), s.integer(2), s.integer(3)))),
      ROW(digitize, ordered, kl::digitize(x, s.like(x, 1), {.right = s.flag(2)})),

      // Sets
      ROW(unique, any, kl::unique(x)),
      ROW(unique_counts, any, std::get<1>(kl::unique_counts(x))),
      ROW(unique_inverse, any, std::get<1>(kl::unique_inverse(x))),
      ROW(unique_all, any, std::get<1>(kl::unique_all(x))),
      ROW(isin, any, kl::isin(x, s.like(x, 1))),
      ROW(argwhere, any, kl::argwhere(x)),

      // Series
      ROW(diff, any, kl::diff(x, s.integer(1), s.integer(2))),
      ROW(interp, floats, kl::interp(x, s.like(x, 1), s.like(x, 2))),
      ROW(trapezoid, floats | complexes, kl::trapezoid(x, s.integer(1), s.integer(2))),
      ROW(polyval, numbers, kl::polyval(s.like(x, 1), x)),
      ROW(convolve, numbers, kl::convolve(x, s.like(x, 1), {.mode = overlap(s, 2)})),
      ROW(correlate, numbers, kl::correlate(x, s.like(x, 1), {.mode = overlap(s, 2)})),
      ROW(nan_to_num, any, kl::nan_to_num(x)),

      // Joining
      ROW(hstack, any, kl::hstack(s.all_like(x, 0))),
      ROW(vstack, any, kl::vstack(s.all_like(x, 0))),
      ROW(unstack, any, kl::unstack(x, s.integer(2)).at(s.integer(1))),
      ROW(broadcast_arrays, any, std::get<0>(kl::broadcast_arrays(x, s.like(x, 1)))),
      ROW(repeat_each, any, kl::repeat(x, s.indices(1), s.integer(2))),
  };
}

}  // namespace replay
