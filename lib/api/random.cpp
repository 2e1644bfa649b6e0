#include "api/random.hpp"

#include <cmath>
#include <limits>

#include "api/arithmetic.hpp"
#include "api/reduce.hpp"
#include "api/views.hpp"
#include "kiln/gradient.hpp"
#include "kiln/random.hpp"
#include "kiln/sort.hpp"
#include "runtime/support/floating_point.hpp"

namespace kiln {
namespace detail::ops {
namespace {

constexpr int words_in_block = 4;

int precision(DType type) {
  if (is_half(type)) {
    return type == DType::f16 ? std::numeric_limits<float16>::digits
                              : std::numeric_limits<bfloat16>::digits;
  }
  return type == DType::f32 ? std::numeric_limits<float>::digits
                            : std::numeric_limits<double>::digits;
}

/// The top bits of a word as a float. Processors convert signed integers faster.
Handle top_bits(const Handle& word, int bits) {
  const bool is_double = dtype(word) == DType::u64;
  const Handle top = word >> ((is_double ? 64 : 32) - bits);
  return cast(cast(top, is_double ? DType::i64 : DType::i32), is_double ? DType::f64 : DType::f32);
}

/// A fraction in (0, 1]. Half a step keeps it above zero, and all the bits are used, for the sake
/// of the tails of its logarithm.
Handle positive_fraction(const Handle& word) {
  const int bits = (8 * size_of(dtype(word))) - 1;
  return fma(top_bits(word, bits), std::ldexp(1.0, -bits), std::ldexp(0.5, -bits));
}

/// Finite noise from the standard Gumbel distribution. Small fractions, which are the finest, make
/// its upper tail, since that is what lets a rare class win.
Handle to_gumbel(const Handle& word) {
  const Handle fraction = positive_fraction(word);
  const double below_one = 1 - std::ldexp(1.0, -precision(dtype(fraction)));
  return -map(Op::log, -map(Op::log1p, -map(Op::min, fraction, below_one)));
}

/// The word at `first` of each row, or with `wide` the two from there as a `u64`, low word first.
/// `arrange` is applied to the words alone, so that all arithmetic has the shape of the result.
template <class Arrange>
Handle column(const Handle& rows, std::int64_t first, bool wide, Arrange arrange) {
  const auto word = [&](std::int64_t at) { return arrange(sliced(rows, 1, {at, 1, 1})); };
  if (!wide) return word(first);
  return cast(word(first), DType::u64) | (cast(word(first + 1), DType::u64) << 32);
}

/// The greatest value of the type that is below `high`.
double just_below(double high, DType type) {
  if (high == 0) return -ir::Literal{type, 1}.as_double();
  ir::Literal bits = literal(high, type);
  bits.bits = high > 0 ? bits.bits - 1 : bits.bits + 1;
  return bits.as_double();
}

}  // namespace

Handle to_uniform(const Handle& word, DType type) {
  return top_bits(word, precision(type)) * std::ldexp(1.0, -precision(type));
}

Handle to_normal(const Handle& radius_word, const Handle& angle_word, const Handle& second) {
  const Handle fraction = positive_fraction(radius_word);
  const DType type = dtype(fraction);
  const Handle radius = map(Op::sqrt, map(Op::log, fraction) * -2);
  // sin(pi t) is cos(pi (t - 1/2)), and the subtraction is exact.
  const Handle turn = fma(top_bits(angle_word, precision(type)), std::ldexp(2.0, -precision(type)),
                          cast(second, type) * -0.5);
  return radius * map(Op::cospi, turn);
}

}  // namespace detail::ops

using namespace detail;
using namespace detail::ops;

Handle Philox::draw_words(const char* operation, std::int64_t rows, int columns) {
  const std::int64_t words = rows * columns;
  check_shape(operation, words);
  const Handle drawn = record(op::Random{}, {DType::u32, {words}}, scalar(seed_, DType::u64),
                              scalar(stream_, DType::u64), scalar(position_, DType::u64));
  skip(static_cast<std::uint64_t>(ceil_div(words, words_in_block)));
  return drawn;
}

Handle Philox::draw_bits(const char* operation, const Shape& shape, bool wide) {
  check_shape(operation, shape);
  const std::int64_t n = ir::element_count(shape);
  if (!wide) return reshaped(draw_words(operation, n, 1), shape);
  return column(reshaped(draw_words(operation, n, 2), {n, 2}), 0, wide,
                [&](Handle words) { return reshaped(std::move(words), shape); });
}

Handle Philox::draw_standard(DType dtype, const Shape& shape) {
  check_shape("normal", shape);
  const std::int64_t n = ir::element_count(shape);
  const std::int64_t pairs = ceil_div(n, 2);
  const bool wide = dtype == DType::f64;
  const int columns = wide ? 4 : 2;
  const Handle rows = reshaped(draw_words("normal", pairs, columns), {pairs, columns});
  const auto spread = [&](Handle of_pair) {
    Handle both = reshaped(expanded("normal", std::move(of_pair), {pairs, 2}), 2 * pairs);
    return reshaped(sliced(std::move(both), 0, {.count = n}), shape);
  };
  return to_normal(column(rows, 0, wide, spread), column(rows, columns / 2, wide, spread),
                   spread(iota(2)));
}

Tensor<std::uint32_t> Philox::bits(const Shape& shape) {
  return wrap<std::uint32_t>(draw_bits("bits", shape, /*wide=*/false));
}

Handle Philox::draw_uniform(DType dtype, const Shape& shape) {
  return cast(to_uniform(draw_bits("uniform", shape, dtype == DType::f64), dtype), dtype);
}

Handle Philox::draw_uniform(DType dtype, const Shape& shape, double low, double high) {
  const runtime::DefaultFloats floats;
  const DType working = working_type(dtype);
  const double first = literal(low, dtype).as_double();
  const double end = literal(high, dtype).as_double();
  if (low > high || !std::isfinite(literal(end - first, working).as_double())) {
    fail<ValueError>("uniform: [{}, {}) is not a finite range of {}", low, high, cpp_name(dtype));
  }
  const Handle unit = to_uniform(draw_bits("uniform", shape, dtype == DType::f64), dtype);
  const Handle scaled = ops::fma(unit, scalar(end - first, working), scalar(first, working));
  // Rounding could reach `high` itself.
  const double last = first == end ? end : just_below(end, dtype);
  return cast(map(Op::min, scaled, scalar(last, working)), dtype);
}

Handle Philox::draw_normal(DType dtype, const Shape& shape) {
  return cast(draw_standard(dtype, shape), dtype);
}

Handle Philox::draw_normal(DType dtype, const Shape& shape, double mean, double sd) {
  const runtime::DefaultFloats floats;
  if (sd < 0) fail<ValueError>("normal: the standard deviation {} is negative", sd);
  const DType working = working_type(dtype);
  return cast(ops::fma(draw_standard(dtype, shape), scalar(sd, working), scalar(mean, working)),
              dtype);
}

Handle Philox::draw_exponential(DType dtype, const Shape& shape, double scale) {
  const runtime::DefaultFloats floats;
  if (scale < 0) fail<ValueError>("exponential: the scale {} is negative", scale);
  const Handle fraction = positive_fraction(draw_bits("exponential", shape, dtype == DType::f64));
  return cast(map(Op::abs, map(Op::log, fraction)) * scalar(scale, working_type(dtype)), dtype);
}

Handle Philox::draw_bernoulli(const Shape& shape, const Term& p) {
  constexpr double outcomes = 0x1p31;
  const runtime::DefaultFloats floats;
  Handle threshold;
  if (p.value) {
    require_whole("bernoulli", p.value);
    threshold = cast(widened_inexact(expanded("bernoulli", p.value, shape)) * outcomes, DType::u32);
  } else if (p.number.real >= 0 && p.number.real <= 1) {
    threshold = scalar(p.number.real * outcomes, DType::u32);
  } else {
    fail<ValueError>("bernoulli: {} is not a probability", to_text(p.number));
  }
  return (draw_bits("bernoulli", shape, /*wide=*/false) >> 1) < threshold;
}

// The greatest of the logits plus Gumbel noise is at a position with the wanted probabilities.
Handle Philox::draw_categorical(const Handle& logits) {
  const Reduction reduce("categorical", logits, -1, /*keep=*/true);
  reduce.require_elements();
  const DeviceScope scope(device_of(logits));
  const Handle x = widened_inexact(stop_gradient(logits));
  const Handle noise =
      to_gumbel(draw_bits("categorical", ops::shape(x), ops::dtype(x) == DType::f64));
  // Large logits would round the noise away.
  const Handle peak = reduce(ir::Combiner::max, x);
  const Handle chosen = reduce(ir::Combiner::argmax, select(equal(x, peak), 0, x - peak) + noise);
  const Handle has_class = peak > -std::numeric_limits<double>::infinity();
  return ops::squeeze(select(has_class, chosen, scalar(reduce.length, DType::i64)), -1);
}

Handle Philox::draw_integers(DType dtype, const Shape& shape, const Number& low,
                             const Number& high) {
  const Wide range = wide(high) - wide(low);
  if (range <= 0 || wide(low) < least(dtype) || wide(high) - 1 > greatest(dtype)) {
    fail<ValueError>("integers: [{}, {}) is not a range of {} with a value in it", to_text(low),
                     to_text(high), cpp_name(dtype));
  }
  Handle offset = draw_bits("integers", shape, /*wide=*/true);
  if (range <= greatest(DType::u64)) {
    offset = map(Op::mul_hi, offset, scalar(static_cast<std::uint64_t>(range), DType::u64));
  }
  return cast(offset + scalar(low, DType::u64), dtype);
}

Tensor<std::int64_t> Philox::permutation(Integer n) {
  const Handle keys = draw_bits("permutation", std::int64_t{n}, /*wide=*/true);
  return wrap<std::int64_t>(ops::argsort(keys, 0));
}

}  // namespace kiln
