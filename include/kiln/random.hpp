#pragma once

#include <concepts>
#include <cstdint>

#include "kiln/detail/function.hpp"
#include "kiln/detail/number.hpp"
#include "kiln/expression.hpp"

namespace kiln {

/// The counter-based generator Philox4x32-10. A draw is lazy, and is computed inside the kernel
/// that uses it. Each element depends on fixed words, so a draw is one value however it is read.
/// Copying a generator copies its position. One generator is for one thread at a time.
class KILN_API Philox {
 public:
  /// The start of one of a seed's independent streams. Both are taken as 64 bits.
  template <std::integral Seed, std::integral Stream = int>
  Philox(Seed seed, Stream stream = 0)
      : seed_(static_cast<std::uint64_t>(seed)), stream_(static_cast<std::uint64_t>(stream)) {}

  /// Random words. Word i is word `i % 4` of the block at the counter (`position() + i / 4`,
  /// stream). Every draw moves the position past the blocks that it touches.
  [[nodiscard]] Tensor<std::uint32_t> bits(const Shape& shape);

  /// Floats spread evenly over [0, 1).
  template <class T = double>
  [[nodiscard]] Tensor<T> uniform(const Shape& shape) {
    return detail::wrap<T>(draw_uniform(float_type<T>(), shape));
  }
  /// Floats spread evenly over [low, high).
  template <class T = double>
  [[nodiscard]] Tensor<T> uniform(const Shape& shape, double low, double high = 1) {
    return detail::wrap<T>(draw_uniform(float_type<T>(), shape, low, high));
  }

  /// Standard normal floats, as Box-Muller pairs.
  template <class T = double>
  [[nodiscard]] Tensor<T> normal(const Shape& shape) {
    return detail::wrap<T>(draw_normal(float_type<T>(), shape));
  }
  /// Normal floats with this mean and standard deviation.
  template <class T = double>
  [[nodiscard]] Tensor<T> normal(const Shape& shape, double mean, double sd = 1) {
    return detail::wrap<T>(draw_normal(float_type<T>(), shape, mean, sd));
  }

  /// Floats from the exponential distribution with this mean.
  template <class T = double>
  [[nodiscard]] Tensor<T> exponential(const Shape& shape, double scale = 1) {
    return detail::wrap<T>(draw_exponential(float_type<T>(), shape, scale));
  }

  /// True with the probability `p`, which is a scalar or a tensor that broadcasts to the shape.
  template <detail::Operand P = double>
  [[nodiscard]] Tensor<bool> bernoulli(const Shape& shape, const P& p = 0.5) {
    (void)detail::accepted<detail::Takes::ordered, detail::dtype_in<P>>();
    return detail::wrap<bool>(draw_bernoulli(shape, detail::term_of(p)));
  }

  /// A position along the last axis, with the probabilities `softmax(logits)`. It is never that of
  /// a `-inf`: a row that has nothing else, or has a NaN, gives its length.
  template <TensorLike X>
  [[nodiscard]] Tensor<std::int64_t> categorical(const X& logits) {
    (void)detail::accepted<detail::Takes::ordered, detail::dtype_in<X>>();
    return detail::wrap<std::int64_t>(draw_categorical(detail::handle_of(logits)));
  }

  /// Integers spread evenly over [low, high), each made from 64 bits.
  template <class T = std::int64_t, std::integral Low, std::integral High>
  [[nodiscard]] Tensor<T> integers(const Shape& shape, Low low, High high) {
    constexpr auto dtype = detail::accepted<detail::Takes::bits, detail::dtype_of<T>>();
    return detail::wrap<T>(draw_integers(dtype, shape, low, high));
  }

  /// 0 to n - 1 in a random order.
  [[nodiscard]] Tensor<std::int64_t> permutation(detail::Integer n);

  /// The number of blocks, of four words each, that have been used or skipped.
  [[nodiscard]] std::uint64_t position() const { return position_; }
  /// Jumps ahead by whole blocks, in O(1).
  void skip(std::uint64_t blocks) { position_ += blocks; }

 private:
  template <class T>
  static consteval detail::DType float_type() {
    static_assert(detail::is_float(detail::dtype_of<T>),
                  "uniform and normal give real floats: for integers use rng.integers");
    return detail::dtype_of<T>;
  }

  detail::Handle draw_words(const char* operation, std::int64_t rows, int columns);
  detail::Handle draw_bits(const char* operation, const Shape& shape, bool wide);
  detail::Handle draw_standard(detail::DType dtype, const Shape& shape);
  detail::Handle draw_uniform(detail::DType dtype, const Shape& shape);
  detail::Handle draw_uniform(detail::DType dtype, const Shape& shape, double low, double high);
  detail::Handle draw_normal(detail::DType dtype, const Shape& shape);
  detail::Handle draw_normal(detail::DType dtype, const Shape& shape, double mean, double sd);
  detail::Handle draw_exponential(detail::DType dtype, const Shape& shape, double scale);
  detail::Handle draw_bernoulli(const Shape& shape, const detail::Term& p);
  detail::Handle draw_categorical(const detail::Handle& logits);
  detail::Handle draw_integers(detail::DType dtype, const Shape& shape, const detail::Number& low,
                               const detail::Number& high);

  std::uint64_t seed_, stream_, position_ = 0;
};

}  // namespace kiln
