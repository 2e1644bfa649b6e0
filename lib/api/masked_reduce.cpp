// A reduction of `x(mask)` need not know how many elements the mask picks, nor where each would
// land. Those that it leaves out are replaced by the reduction's identity, and the whole is
// reduced.

#include "api/masked_reduce.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "api/composites.hpp"
#include "api/reduce.hpp"
#include "api/views.hpp"
#include "kiln/tensor_like.hpp"

namespace kiln::detail::ops {
namespace {

struct Masked {
  std::string_view name;
  Handle (*reduce)(Handle, const AxesOrAll&, ReduceOptions);
  double identity;  ///< as `astype` converts it, so an infinity is also the end of an integer type
  bool needs_elements = false;
};

constexpr std::array plain_reductions{
    Masked{"sum", sum, 0},
    Masked{"nansum", nansum, 0},
    Masked{"count_nonzero", count_nonzero, 0},
    Masked{"any", any, 0},
    Masked{"prod", prod, 1},
    Masked{"all", all, 1},
    Masked{"min", min, infinity, true},
    Masked{"max", max, -infinity, true},
};

/// An empty selection is an error at the call, so this one bit has to be read back.
bool picks_any(const Handle& mask) {
  bool found = false;
  read("index", any(mask, all_axes), &found, 1);
  return found;
}

Handle per_count(const Handle& x, const Handle& divisor) {
  const Handle by = cast(divisor, real_type(dtype(x)));
  return on_parts(x, [&](const Handle& part) { return part / by; });
}

/// The mean, the variance or the standard deviation.
Handle moment(std::string_view name, Handle x, const Handle& mask, const Axes& axes,
              std::int64_t ddof) {
  const DType type = inexact_type(dtype(x));
  const Reduction reduce(name, x, axes, /*keep=*/true);
  const Shape result = Reduction(name, x, axes, /*keep=*/false).result;
  // Counting in 32 bits keeps a vector's lanes as narrow as those of `float` values.
  const DType counter = count(mask) <= INT32_MAX ? DType::i32 : DType::i64;
  const Handle picked =
      Reduction(name, mask, all_axes, false)(ir::Combiner::sum, cast(mask, counter));
  const Handle length = cast(picked, DType::i64) * scalar(reduce.length / count(mask), DType::i64);
  x = widened_inexact(std::move(x));
  const Handle mean = per_count(reduce(ir::Combiner::sum, select(mask, x, 0)), length);
  if (name == "mean") return reshaped(cast(mean, type), result);

  const Handle apart = select(mask, x - mean, 0);
  const Handle squares = is_complex(type) ? map(Op::real, apart * conj(apart)) : apart * apart;
  const Handle freedom = map(Op::max, length - scalar(ddof, DType::i64), constant(0, DType::i64));
  const Handle variance = per_count(reduce(ir::Combiner::sum, squares), freedom);
  return reshaped(cast(name == "var" ? variance : root_of_variance(variance), real_type(type)),
                  result);
}

}  // namespace

Handle reduce_where(std::string_view name, Handle x, const Handle& mask, const Axes& axes,
                    std::int64_t ddof) {
  if (count(x) == 0) return {};
  if (name == "mean" || name == "var" || name == "stddev")
    return moment(name, std::move(x), mask, axes, ddof);
  const auto* found = std::ranges::find(plain_reductions, name, &Masked::name);
  if (found == plain_reductions.end() || (found->needs_elements && !picks_any(mask))) return {};
  const bool is_bool = dtype(x) == DType::boolean;
  Handle identity =
      constant(is_bool ? std::clamp(found->identity, 0.0, 1.0) : found->identity, dtype(x));
  return found->reduce(select(mask, std::move(x), std::move(identity)), axes, {});
}

}  // namespace kiln::detail::ops
