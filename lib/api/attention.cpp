#include "kiln/attention.hpp"

#include <algorithm>
#include <cmath>

#include "api/arithmetic.hpp"
#include "api/reduce.hpp"
#include "api/views.hpp"
#include "ir/builder/composites.hpp"
#include "ir/typing/infer.hpp"
#include "kiln/gradient.hpp"
#include "kiln/matrices.hpp"
#include "kiln/normalization.hpp"
#include "kiln/products.hpp"

namespace kiln::detail::ops {
namespace {

std::int64_t heads_of(const Shape& x) { return x.size() > 2 ? x[x.size() - 3] : 1; }
std::int64_t length_of(const Shape& x) { return x[x.size() - 2]; }

/// Whether each head of `shared` serves several heads of `own`.
bool shares_heads(const Shape& own, const Shape& shared) {
  return heads_of(shared) > 1 && heads_of(own) > heads_of(shared) &&
         heads_of(own) % heads_of(shared) == 0;
}

void check_attention(const Shape& q, const Shape& k, const Shape& v) {
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (holds) return;
    fail<ShapeError>("attention: queries of shape {}, keys of shape {} and values of shape {}: {}",
                     to_string(q), to_string(k), to_string(v), otherwise);
  };
  require(q.size() >= 2 && k.size() >= 2 && v.size() >= 2, "each needs a length and a width");
  require(q.back() == k.back(), "the queries and the keys differ in width");
  require(length_of(k) == length_of(v), "the keys and the values differ in length");
  Shape batch = spliced(q, q.size() - 2, 2, {});
  for (const Shape& other : {k, v}) {
    Shape own = spliced(other, other.size() - 2, 2, {});
    if (shares_heads(q, other)) own[own.size() - 1] = heads_of(q);
    const std::optional<Shape> common = ir::broadcast_shapes(batch, own);
    require(common.has_value(),
            "the heads must divide those of the queries, and the axes before them broadcast");
    batch = common.value_or(batch);
  }
}

/// A matrix product in which the heads of `a` that share one of `b` are the rows of one matrix, so
/// that it is read once for all of them.
Handle matmul_by_heads(Handle a, Handle b) {
  if (!shares_heads(shape(a), shape(b))) return matmul(std::move(a), std::move(b));
  const std::int64_t heads = heads_of(shape(a));
  const std::int64_t length = length_of(shape(a));
  const std::int64_t groups = heads_of(shape(b));
  const Shape grouped = spliced(shape(a), rank(a) - 3, 2, {groups, heads / groups * length});
  const Handle result = matmul(reshaped(std::move(a), grouped), std::move(b));
  return reshaped(result, spliced(shape(result), rank(result) - 3, 2, {heads, length}));
}

Handle with_mask(const Handle& scores, const Handle& mask) {
  require_whole("attention", mask);
  if (!broadcasts_to(shape(mask), shape(scores))) {
    fail<ShapeError>("attention: a mask of shape {} does not broadcast to the scores' shape {}",
                     to_string(shape(mask)), to_string(shape(scores)));
  }
  if (dtype(mask) == DType::boolean) return select(mask, scores, -infinity);
  return scores + cast(mask, dtype(scores));
}

Handle without_later_keys(const Handle& scores) {
  const Handle query = with_trailing_ones(iota_beside(scores, length_of(shape(scores))), 1);
  const Handle key = iota_beside(scores, shape(scores).back());
  const DType index = promote(dtype(query), dtype(key));
  return select(cast(key, index) <= cast(query, index), scores, -infinity);
}

/// A softmax along the last axis that gives zeros for a row of `-inf`, as for a padded sequence.
Handle softmax_or_zeros(const Handle& x) {
  const Reduction over("attention", x, -1, /*keep=*/true);
  const Handle peak = over(ir::Combiner::max, stop_gradient(x));
  const Handle is_empty = equal(peak, -infinity);
  const Handle powers = map(Op::exp, x - select(is_empty, 0, peak));
  Handle y = powers * (1 / select(is_empty, 1, over(ir::Combiner::sum, powers)));
  return composite({ir::CompositeKind::softmax, over.axes}, x, std::move(y));
}

}  // namespace

Handle attention(DType type, Handle q, Handle k, Handle v, Handle mask,
                 const nn::AttentionOptions& options) {
  for (const Handle& x : {q, k, v}) require_whole("attention", x);
  check_attention(shape(q), shape(k), shape(v));
  const DType working = working_type(type);
  const auto width = static_cast<double>(std::max<std::int64_t>(shape(q).back(), 1));
  const double scale = options.scale.value_or(1 / std::sqrt(width));

  Handle scores =
      matmul_by_heads(cast(std::move(q), working), matrix_transpose(cast(std::move(k), working)));
  scores = std::move(scores) * scalar(scale, working);
  if (mask) scores = with_mask(scores, mask);
  if (options.causal) scores = without_later_keys(scores);
  if (shape(scores).back() > 0) scores = mask ? softmax_or_zeros(scores) : softmax(scores, -1);
  return cast(matmul_by_heads(std::move(scores), cast(std::move(v), working)), type);
}

}  // namespace kiln::detail::ops
