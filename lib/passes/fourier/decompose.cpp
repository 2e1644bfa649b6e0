// A kernel transforms complex signals that fit on chip and whose lengths have small factors. Every
// other transform is written here as a formula of those, in ordinary operations that then fuse with
// them:
//
//   real          the even and odd samples are the parts of a complex signal of half the length;
//   too long      a matrix is transformed by columns and by rows (Bailey's four-step algorithm);
//   other lengths a convolution with a chirp, at a fast length (Bluestein's algorithm).
//
// Signals are the middle axis of three.

#include "passes/fourier/decompose.hpp"

#include <algorithm>
#include <cmath>

#include "ir/builder/subgraphs.hpp"
#include "ir/fourier.hpp"
#include "kiln/detail/promotion.hpp"
#include "passes/fourier/plan.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir::formula;
using ir::op::FourierKind;
using ir::op::TwiddleKind;

bool has_small_factors(std::int64_t length) {
  for (std::int64_t factor = 2; factor <= fourier::largest_prime; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

/// z times the factor w, or times its conjugate for a backward transform, with none of the care for
/// infinities that a complex `mul` takes. Nothing is computed from w alone, which might be given a
/// kernel of its own.
Value times(Value z, Value w, FourierKind kind) {
  const Value ii = imag(z) * imag(w);
  const Value ri = real(z) * imag(w);
  const bool is_forward = kind == FourierKind::forward;
  return complex(fma(real(z), real(w), is_forward ? -ii : ii),
                 fma(imag(z), real(w), is_forward ? ri : -ri));
}

Value as_column(Value vector) { return reshaped(vector, {shape_of(vector)[0], 1}); }

Value every_other(Value x, std::int64_t first) {
  const Shape shape = shape_of(x);
  return add_node(ir::op::Slice{{0, first, 0}, {1, 2, 1}}, {x},
                  ir::Type{x.dtype(), with_extent(shape, 1, shape[1] / 2)});
}

class Decomposer {
 public:
  Decomposer(ir::Graph& graph, const ir::Target& target, const FourierLibraries& libraries,
             DType complex_dtype, int neighbours)
      : graph_(graph),
        target_(target),
        libraries_(libraries),
        complex_(complex_dtype),
        real_(real_type(complex_dtype)),
        neighbours_(neighbours) {}

  Value transform(const ir::op::Fourier& fourier, Value x, const Shape& result) {
    const Shape shape = shape_of(x);
    const auto axis = static_cast<std::size_t>(fourier.axis);
    const std::int64_t inner = ir::row_major_strides(shape)[axis];
    const Shape signals{ir::element_count(shape) / inner / shape[axis], shape[axis], inner};
    if (fourier.kind == FourierKind::real_forward)
      return reshaped(of_real(reshaped(x, signals)), result);
    if (fourier.kind == FourierKind::real_backward)
      return reshaped(to_real(reshaped(x, signals), result[axis]), result);
    return of_complex(x, axis, fourier.kind);
  }

 private:
  Value of_complex(Value x, std::size_t axis, FourierKind kind) {
    const Shape shape = shape_of(x);
    const std::int64_t length = shape[axis];
    const std::int64_t inner = ir::row_major_strides(shape)[axis];
    if (length == 1) return x;
    const Shape signals{ir::element_count(shape) / inner / length, length, inner};
    if (const std::optional<Value> called = in_library(x, signals, kind)) return *called;
    if (!has_small_factors(length)) return reshaped(by_chirp(reshaped(x, signals), kind), shape);
    if (length > fourier::longest_on_chip(target_, complex_, inner))
      return reshaped(in_four_steps(reshaped(x, signals), kind), shape);
    return add_node(ir::op::Fourier{kind, static_cast<std::int64_t>(axis)}, {x});
  }

  /// How many kernels a contiguous signal with small factors passes through.
  [[nodiscard]] double steps_for(std::int64_t length) const {
    const auto logarithm = [](std::int64_t n) { return std::log2(static_cast<double>(n)); };
    if (length <= fourier::longest_on_chip(target_, complex_, 1)) return 1;
    return std::max(2.0, std::ceil(logarithm(length) / logarithm(fourier::longest_on_chip(
                                                           target_, complex_, INT32_MAX))));
  }

  /// Both are costed in passes over the signals. A library is tuned for each length and runs at the
  /// speed of memory, but the work on either side of it needs passes of its own.
  std::optional<Value> in_library(Value x, const Shape& signals, FourierKind kind) {
    if (!libraries_ || signals[2] != 1) return std::nullopt;
    const std::int64_t length = signals[1];
    const std::int64_t padded =
        has_small_factors(length) ? length : ir::fast_length((2 * length) - 1);
    const double steps = steps_for(padded);
    if (steps == 1) return std::nullopt;
    constexpr double strided_slowdown = 1.6;
    const double passes =
        padded == length ? steps
                         : 2 * steps * static_cast<double>(padded) / static_cast<double>(length);
    const ir::Type type{complex_, shape_of(x)};
    const double pass_ns = 2 * static_cast<double>(type.bytes()) / target_.rates.bytes_per_ns;
    if (((passes + neighbours_) * pass_ns) + target_.rates.library_call_ns >=
        (passes * strided_slowdown * pass_ns) + (steps * target_.rates.launch_ns)) {
      return std::nullopt;
    }
    const ir::op::FourierCall wanted{{}, {type}, kind};
    const std::optional<ir::op::FourierCall> call = libraries_(wanted, type);
    return call ? std::optional(results_of(add_node(*call, {x}))[0]) : std::nullopt;
  }

  Value table(TwiddleKind kind, std::int64_t length, const Shape& shape) {
    const ir::Type part{real_, shape};
    const Values parts =
        results_of(add_node(graph_, ir::op::Twiddles{kind, length, {part, part}}, {}));
    return complex(parts[0], parts[1]);
  }

  /// exp(-2 pi i k / n) for integers k from 0 to n.
  [[nodiscard]] Value roots(Value k, std::int64_t n) const {
    const Value half_turns =
        cast(select(k > n / 2, n - k, -k), real_) / (static_cast<double>(n) / 2);
    return complex(map(Op::cospi, half_turns), map(Op::sinpi, half_turns));
  }

  /// As `TwiddleKind::powers`. No product of coordinates may pass the length.
  Value powers(std::int64_t length, const Shape& shape) {
    if (ir::element_count(shape) <= ir::most_twiddles)
      return table(TwiddleKind::powers, length, shape);
    Value k = coordinate(graph_, index_type(length + 1), shape, 0);
    if (shape.size() > 1) k = k * coordinate(graph_, k.dtype(), shape, 1);
    return roots(k, length);
  }

  // With j = j1 m + j2 and k = k2 n + k1, w^(jk) is the product of a root of n, w^(j2 k1), and a
  // root of m. The columns may be split again, and the rows are read transposed.
  Value in_four_steps(Value x, FourierKind kind) {
    const Shape shape = shape_of(x);
    const std::int64_t length = shape[1];
    const auto longest =
        static_cast<double>(fourier::longest_on_chip(target_, complex_, INT32_MAX));
    const double logarithm = std::log(static_cast<double>(length));
    const double even =
        std::exp(logarithm / std::max(2.0, std::ceil((logarithm / std::log(longest)) - 1e-9)));
    std::int64_t m = 1;
    const auto imbalance = [&](std::int64_t side) {
      return std::abs(std::log(static_cast<double>(side) / even));
    };
    for (std::int64_t side = 2; side < length && static_cast<double>(side) <= longest; ++side) {
      if (length % side == 0 && (m == 1 || imbalance(side) < imbalance(m))) m = side;
    }
    const std::int64_t n = length / m;
    const Value columns =
        without_library().of_complex(reshaped(x, {shape[0], n, m * shape[2]}), 1, kind);
    const Value turned = times(reshaped(columns, {shape[0], n, m, shape[2]}),
                               reshaped(powers(length, {n, m}), {n, m, 1}), kind);
    return add_node(ir::op::Fourier{kind, 1}, {transposed(turned, {0, 2, 1, 3})});
  }

  // Since 2 j k = j^2 + k^2 - (k - j)^2, the sum is a convolution between two products with a
  // chirp.
  Value by_chirp(Value x, FourierKind kind) {
    const std::int64_t length = shape_of(x)[1];
    const std::int64_t extent = ir::fast_length((2 * length) - 1);
    Decomposer plain = without_library();
    Value chirp, filter;
    if (extent <= ir::most_twiddles) {
      chirp = table(TwiddleKind::chirp, length, {length});
      filter = table(TwiddleKind::filter, length, {extent});
    } else {
      const auto chirp_at = [&](Value j) { return roots(j * j % (2 * length), 2 * length); };
      chirp = chirp_at(positions(graph_, DType::i64, {length}));
      const Value j = positions(graph_, DType::i64, {extent});
      const Value distance = min(j, extent - j);
      const Value tap = chirp_at(distance);
      const Value weight = cast(distance < length, real_) / static_cast<double>(extent);
      filter = plain.of_complex(complex(real(tap) * weight, -imag(tap) * weight), 0,
                                FourierKind::forward);
    }
    chirp = as_column(chirp);
    const Value spectrum =
        plain.of_complex(padded(times(x, chirp, kind), 1, 0, extent), 1, FourierKind::forward);
    const Value whole =
        plain.of_complex(times(spectrum, as_column(filter), kind), 1, FourierKind::backward);
    return times(sliced(whole, 1, 0, length), chirp, kind);
  }

  /// With b = conj(mirror), it is (a + b) - i w^k (a - b) for a forward transform, and
  /// (a + b) + i w^-k (a - b) for a backward one.
  Value merge_mirrored(Value a, Value mirror, std::int64_t length, FourierKind kind) {
    const Value gap = complex(real(a) - real(mirror), imag(a) + imag(mirror));
    const Value turned = times(gap, as_column(powers(length, {shape_of(a)[1]})), kind);
    const Value re = real(a) + real(mirror);
    const Value im = imag(a) - imag(mirror);
    return kind == FourierKind::forward ? complex(re + imag(turned), im - real(turned))
                                        : complex(re - imag(turned), im + real(turned));
  }

  Value of_real(Value x) {
    const std::int64_t length = shape_of(x)[1];
    const std::int64_t half = length / 2;
    if (length % 2 == 1)
      return sliced(of_complex(cast(x, complex_), 1, FourierKind::forward), 1, 0, half + 1);
    const Value z =
        of_complex(complex(every_other(x, 0), every_other(x, 1)), 1, FourierKind::forward);
    const Value closed = add_node(ir::op::Pad{{0, 0, 0}, ir::op::PadMode::wrap}, {z},
                                  ir::Type{complex_, with_extent(shape_of(z), 1, half + 1)});
    const Value twice = merge_mirrored(closed, flipped(closed, 1), length, FourierKind::forward);
    return complex(real(twice) * 0.5, imag(twice) * 0.5);
  }

  Value to_real(Value spectrum, std::int64_t length) {
    const std::int64_t half = length / 2;
    const Shape shape = with_extent(shape_of(spectrum), 1, length);
    // A frequency that is its own mirror image has no imaginary part.
    const auto with_real_start = [&](Value z) {
      const Value k = coordinate(graph_, index_type(length + 1), shape_of(z), 1);
      return complex(real(z), select(equal(k, 0), 0, imag(z)));
    };
    if (length == 1) return real(spectrum);
    const Value mirror = flipped(sliced(spectrum, 1, 1, half), 1);
    if (length % 2 == 1) {
      const Value whole = add_node(ir::op::Concatenate{1}, {with_real_start(spectrum),
                                                            complex(real(mirror), -imag(mirror))});
      return real(of_complex(whole, 1, FourierKind::backward));
    }
    const Value packed = merge_mirrored(with_real_start(sliced(spectrum, 1, 0, half)),
                                        with_real_start(mirror), length, FourierKind::backward);
    const Value z =
        reshaped(of_complex(packed, 1, FourierKind::backward), {shape[0], half, 1, shape[2]});
    return reshaped(add_node(ir::op::Concatenate{2}, {real(z), imag(z)}), shape);
  }

  [[nodiscard]] Decomposer without_library() const {
    static const FourierLibraries none;
    return {graph_, target_, none, complex_, neighbours_};
  }

  ir::Graph& graph_;
  const ir::Target& target_;
  const FourierLibraries& libraries_;
  DType complex_, real_;
  int neighbours_;  ///< of the two sides of the transform, how many have work to fuse with it
};

}  // namespace

ir::Graph decompose_transforms(ir::Graph graph, const ir::Target& target,
                               const FourierLibraries& libraries) {
  if (std::ranges::none_of(graph.nodes, &ir::Node::is<ir::op::Fourier>)) return graph;
  const FourierLibraries none;
  ir::NodeId next = 0;
  return rewrite(graph, [&](ir::Graph& out, const ir::Node& node) -> std::optional<ir::NodeId> {
    const ir::NodeId id = next++;
    const auto* fourier = node.as<ir::op::Fourier>();
    if (fourier == nullptr || node.type.count() == 0) return std::nullopt;
    const bool is_real = fourier->kind >= FourierKind::real_forward;
    const int neighbours = (out[node.operands[0]].is<ir::op::Map>() ? 1 : 0) +
                           (is_real || std::ranges::count(graph.outputs, id) == 0 ? 1 : 0);
    Decomposer decomposer(out, target, fourier->libraries ? libraries : none,
                          complex_type(node.type.dtype), neighbours);
    return decomposer.transform(*fourier, {&out, node.operands[0]}, node.type.shape).id;
  });
}

}  // namespace kiln::detail::passes
