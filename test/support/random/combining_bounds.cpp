// How far a reduction, a scan or a scatter may be from the interpreter's, in any order.

#include <algorithm>
#include <bit>

#include "support/random/bounds.hpp"

namespace kiln::test {
namespace {

using namespace ir;

Combiner combiner_of(const Node& node) {
  if (const auto* reduce = node.as<op::Reduce>()) return reduce->combiner;
  if (const auto* scan = node.as<op::Scan>()) return scan->combiner;
  return node.as<op::Scatter>()->mode == op::ScatterMode::add ? Combiner::sum : Combiner::max;
}

Node summing(Node node) {
  if (auto* reduce = std::get_if<op::Reduce>(&node.operation)) reduce->combiner = Combiner::sum;
  if (auto* scan = std::get_if<op::Scan>(&node.operation)) scan->combiner = Combiner::sum;
  if (auto* s = std::get_if<op::Scatter>(&node.operation)) s->mode = op::ScatterMode::add;
  return node;
}

/// The size of an element, leaving out the parts that are not finite.
double finite_size(const Expected& x, std::int64_t i) {
  const std::complex<double> z = number(x.value.at(i));
  return std::hypot(std::isfinite(z.real()) ? z.real() : 0, std::isfinite(z.imag()) ? z.imag() : 0);
}

/// The greatest power of two that divides a number.
double lowest_bit(double x) {
  if (x == 0 || !std::isfinite(x)) return unknown;
  int exponent = 0;
  const auto digits =
      static_cast<std::uint64_t>(std::ldexp(std::frexp(std::abs(x), &exponent), 53));
  return std::ldexp(1.0, exponent - 53 + std::countr_zero(digits));
}

class Analysis {
 public:
  Analysis(const Node& node, Operands operands, const HostTensor& result)
      : node_(node), operands_(operands), result_(result), dtype_(operands[0]->value.type.dtype) {}

  Slack run() const {
    const Combiner combiner = combiner_of(node_);
    if (combiner == Combiner::recurrence) return recurrence();
    const Slack inherited = total(&Expected::slack_at);
    if (!is_float(real_type(dtype_)) || !is_float(real_type(node_.type.dtype))) {
      return each([&](std::int64_t i) { return is_settled(inherited[i]) ? 0 : unknown; });
    }
    if (combiner == Combiner::sum) return sum(inherited);
    if (combiner == Combiner::prod) return product(inherited);
    if (combiner == Combiner::deviation) return deviation(inherited);
    const Slack negative_zeros = total([](const Expected& x, std::int64_t i) {
      const double value = x.value.at(i).real.as_double();
      return value == 0 && std::signbit(value) ? 1.0 : 0.0;
    });
    return each([&](std::int64_t i) {
      return std::max(inherited[i], at(i) == 0.0 && negative_zeros[i] > 0 ? either_zero : 0);
    });
  }

 private:
  /// Whether at most the signs of zeros are open.
  static bool is_settled(double slack) { return slack < 1e-315; }

  [[nodiscard]] std::complex<double> at(std::int64_t i) const { return number(result_.at(i)); }

  /// For each result, the sum of a measure over the elements that go into it.
  template <class Measure>
  [[nodiscard]] Slack total(Measure measure) const {
    return apply_to_measure(summing(node_), operands_, measure);
  }
  [[nodiscard]] Slack counts() const {
    return total([](auto&, auto) { return 1.0; });
  }

  template <class Bound>
  [[nodiscard]] Slack each(Bound bound) const {
    Slack slack(node_.type.count());
    for (std::size_t i = 0; i < slack.size(); ++i) slack[i] = bound(i);
    return slack;
  }

  /// The greatest power of two that divides all the data.
  [[nodiscard]] double quantum() const {
    double least = unknown;
    for (const Expected* x : operands_.first(node_.is<op::Scatter>() ? 2 : 1)) {
      for (std::int64_t i = 0, n = x->value.type.count(); i < n; ++i) {
        const std::complex<double> z = number(x->value.at(i));
        least = std::min({least, lowest_bit(z.real()), lowest_bit(z.imag())});
      }
    }
    return least;
  }

  [[nodiscard]] Slack sum(const Slack& inherited) const {
    const Precision p(dtype_);
    const Slack n = counts();
    const Slack sizes = total(finite_size);
    const bool contracts =
        node_.is<op::Reduce>() && node_.as<op::Reduce>()->contract && operands_[0]->rounded_product;
    const double exact_below = contracts ? 0 : quantum() / p.epsilon;
    return each([&](std::int64_t i) {
      const double size = sizes[i] + inherited[i];
      if (!(size < p.greatest / 2) || n[i] * p.epsilon > 0.5) return unknown;
      if (contracts && !is_finite(at(i))) return unknown;
      if (is_settled(inherited[i]) && size < exact_below) {
        return sizes[i] == 0 || is_complex(dtype_) ? either_zero : 0;
      }
      return inherited[i] + ((n[i] + 1) * p.epsilon * (size + p.least_normal));
    });
  }

  [[nodiscard]] Slack product(const Slack& inherited) const {
    const Precision p(dtype_);
    const Slack n = counts();
    const Slack binades = total([&](const Expected& x, std::int64_t i) {
      const double size = finite_size(x, i);
      if (is_complex(dtype_) && !is_finite(number(x.value.at(i)))) return unknown;
      return size == 0 ? 0 : std::abs(std::log2(size));
    });
    return each([&](std::int64_t i) {
      // Some order of the factors would overflow or underflow.
      if (inherited[i] > 0 || binades[i] > -std::log2(p.least_normal) - 2) return unknown;
      if (!is_finite(at(i))) return 0.0;
      return std::max(4 * n[i] * p.epsilon * std::abs(at(i)), is_complex(dtype_) ? either_zero : 0);
    });
  }

  /// The bound that Chan, Golub and LeVeque give for updating and two-pass algorithms.
  [[nodiscard]] Slack deviation(const Slack& inherited) const {
    const Precision p(dtype_);
    const Slack n = counts();
    const Slack squares =
        total([](const Expected& x, std::int64_t i) { return std::norm(number(x.value.at(i))); });
    return each([&](std::int64_t i) {
      if (!is_settled(inherited[i]) || !(4 * n[i] * squares[i] < p.greatest)) return unknown;
      const double error = 4 * (n[i] + 2) * p.epsilon;
      return (error * (std::sqrt(at(i).real()) * std::sqrt(squares[i]) + (error * squares[i]))) +
             (n[i] * p.least_normal);
    });
  }

  [[nodiscard]] Slack recurrence() const {
    const auto n = static_cast<double>(node_.type.shape[node_.as<op::Scan>()->axis]);
    const auto all = [&](double slack) { return Slack(node_.type.count(), slack); };
    if (!std::ranges::all_of(operands_, [](auto* x) { return x->slack.empty(); }))
      return all(unknown);
    if (!is_float(real_type(dtype_))) return all(0);
    for (std::size_t k = 0; k < operands_.size(); ++k) {
      const double limit = k == 0 ? std::exp2(60 / n) : 1e6;  // so that nothing overflows
      for (std::int64_t i = 0; i < operands_[k]->value.type.count(); ++i) {
        if (!(std::abs(number(operands_[k]->value.at(i))) <= limit)) return all(unknown);
      }
    }
    const Precision p(dtype_);
    const Slack sizes = apply_to_measure(node_, operands_, finite_size);
    const double underflow = 1e25 * n * p.least_normal;
    return each([&](std::int64_t i) { return (8 * (n + 1) * p.epsilon * sizes[i]) + underflow; });
  }

  const Node& node_;
  Operands operands_;
  const HostTensor& result_;
  DType dtype_;
};

}  // namespace

Slack combining_slack(const Node& node, Operands operands, const HostTensor& result) {
  return Analysis(node, operands, result).run();
}

}  // namespace kiln::test
