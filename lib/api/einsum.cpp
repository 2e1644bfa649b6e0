// `einsum` and `tensordot`, as views and products. Each operand first gives up what concerns it
// alone: its diagonals, the axes along which it broadcasts, and those that only it sums over. The
// factors are then multiplied two at a time, as a stack of matrix products wherever that fits.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "api/arithmetic.hpp"
#include "api/einsum_subscripts.hpp"
#include "api/products.hpp"
#include "api/views.hpp"
#include "kiln/matrices.hpp"
#include "kiln/reduce.hpp"

namespace kiln::detail::ops {
namespace {

LabelSet set_of(const Labels& labels) {
  LabelSet set;
  for (const std::size_t label : labels) set.set(label);
  return set;
}

std::int64_t position_in(const Labels& labels, std::size_t label) {
  return std::ranges::find(labels, label) - labels.begin();
}

Labels operator+(Labels a, const Labels& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// Those of the labels that are in the set, in their order.
Labels among(Labels labels, const LabelSet& set) {
  std::erase_if(labels, [&](std::size_t label) { return !set[label]; });
  return labels;
}

struct Factor {
  Handle value;
  Labels labels;
};

class Contraction {
 public:
  Contraction(std::string_view name, Einsum problem, DType type)
      : name_(name), problem_(std::move(problem)), type_(type), output_(set_of(problem_.output)) {
    check_shape(name, shape_for(problem_.output));
  }

  Handle of(std::span<const Handle> operands) const {
    std::vector<Factor> factors;
    std::vector<LabelSet> sets;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      factors.push_back(with_distinct_labels({cast(operands[i], type_), problem_.inputs[i]}));
      sets.push_back(set_of(factors.back().labels));
    }
    for (std::size_t i = 0; i < factors.size(); ++i) {
      sets[i] = labels_of_product(sets, {i, i}, output_);
      factors[i] = summed_down_to(factors[i], sets[i]);
    }
    for (const auto& [i, j] : contraction_order(sets, output_, problem_.extents)) {
      sets[i] = labels_of_product(sets, {i, j}, output_);
      factors[i] = product_of(factors[i], factors[j], sets[i]);
      sets.erase(sets.begin() + static_cast<std::ptrdiff_t>(j));
      factors.erase(factors.begin() + static_cast<std::ptrdiff_t>(j));
    }
    return arranged(factors[0], problem_.output);
  }

 private:
  [[nodiscard]] Shape shape_for(const Labels& labels) const {
    check_rank(name_, labels.size());
    Shape extents;
    for (const std::size_t label : labels) extents.push_back(problem_.extents[label]);
    return extents;
  }

  /// Without repeated labels, and without the axes of extent 1, which `arranged` puts back.
  static Factor with_distinct_labels(Factor x) {
    for (std::int64_t axis = std::ssize(x.labels) - 1; axis >= 0; --axis) {
      if (shape(x.value)[axis] != 1) continue;
      x.value = squeeze(std::move(x.value), axis);
      x.labels.erase(x.labels.begin() + axis);
    }
    for (std::int64_t axis = 0; axis < std::ssize(x.labels); ++axis) {
      const std::int64_t first = position_in(x.labels, x.labels[axis]);
      if (first == axis) continue;
      x.value = moveaxis(diagonal(x.value, 0, first, axis), -1, first);
      x.labels.erase(x.labels.begin() + axis--);
    }
    return x;
  }

  [[nodiscard]] Factor summed_down_to(const Factor& x, const LabelSet& kept) const {
    Axes axes;
    for (const std::size_t label : among(x.labels, ~kept))
      axes.push_back(position_in(x.labels, label));
    return {axes.empty() ? x.value : cast(sum(x.value, axes), type_), among(x.labels, kept)};
  }

  /// With an axis for each of these labels, which has an extent of 1 if the factor lacks it.
  [[nodiscard]] Handle arranged(const Factor& x, const Labels& labels) const {
    Shape extents = shape_for(labels);
    Axes order;
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      const std::int64_t from = position_in(x.labels, labels[axis]);
      if (from < std::ssize(x.labels)) {
        order.push_back(from);
      } else {
        extents[axis] = 1;
      }
    }
    return reshaped(transpose(x.value, order), extents);
  }

  [[nodiscard]] Factor product_of(const Factor& a, const Factor& b, const LabelSet& kept) const {
    const LabelSet shared = set_of(a.labels) & set_of(b.labels);
    const Labels batch = among(a.labels, shared & kept), inner = among(a.labels, ~kept);
    const Labels rows = among(a.labels, ~shared), columns = among(b.labels, ~shared);
    if (inner.empty() || (rows.empty() && columns.empty())) {
      const Labels all = a.labels + columns;
      if (inner.empty()) return {times(name_, arranged(a, all), arranged(b, all)), all};
      Axes axes;
      for (const std::size_t label : inner) axes.push_back(position_in(all, label));
      return {sum_of_products(name_, a.value, arranged(b, all), axes), batch};
    }
    // With the factors in the output's order, the product needs no transpose.
    if (!rows.empty() && !columns.empty() &&
        position_in(problem_.output, columns[0]) < position_in(problem_.output, rows[0])) {
      return product_of(b, a, kept);
    }
    const auto matrices = [&](const Factor& x, const Labels& down, const Labels& across) {
      check_rank(name_, batch.size() + 2);
      const Shape sides{ir::element_count(shape_for(down)), ir::element_count(shape_for(across))};
      return reshaped(arranged(x, batch + down + across), spliced(sides, 0, 0, shape_for(batch)));
    };
    const Labels labels = batch + rows + columns;
    return {
        reshaped(matmul(matrices(a, rows, inner), matrices(b, inner, columns)), shape_for(labels)),
        labels};
  }

  std::string_view name_;
  Einsum problem_;
  DType type_;
  LabelSet output_;
};

}  // namespace

Handle einsum(std::string_view subscripts, DType type, const std::vector<Handle>& operands) {
  std::vector<Shape> shapes;
  for (const Handle& operand : operands) {
    require_whole("einsum", operand);
    shapes.push_back(shape(operand));
  }
  return Contraction("einsum", parse_einsum(subscripts, shapes), type).of(operands);
}

Handle tensordot(const Handle& a, const Handle& b, const Axes& axes_a, const Axes& axes_b) {
  const std::vector<std::int64_t> left = axes_of("tensordot", a, axes_a);
  const std::vector<std::int64_t> right = axes_of("tensordot", b, axes_b);
  const auto same_extent = [&](std::int64_t i, std::int64_t j) {
    return shape(a)[i] == shape(b)[j];
  };
  if (!std::ranges::equal(left, right, same_extent)) {
    fail<ShapeError>("tensordot: the axes ({}) of the shape {} do not match the axes ({}) of {}",
                     fmt::join(left, ", "), to_string(shape(a)), fmt::join(right, ", "),
                     to_string(shape(b)));
  }
  Labels first(rank(a)), second(rank(b));
  std::iota(first.begin(), first.end(), 0);
  std::iota(second.begin(), second.end(), rank(a));
  for (std::size_t i = 0; i < left.size(); ++i) second[right[i]] = first[left[i]];
  Einsum problem{{first, second}, among(first + second, set_of(first) ^ set_of(second))};
  problem.extents.assign(shape(a).begin(), shape(a).end());
  problem.extents.insert(problem.extents.end(), shape(b).begin(), shape(b).end());
  return Contraction("tensordot", std::move(problem), promote(dtype(a), dtype(b)))
      .of(std::array{a, b});
}

Handle tensordot(const Handle& a, const Handle& b, std::int64_t axes) {
  if (axes < 0 || std::cmp_greater(axes, std::min(rank(a), rank(b)))) {
    fail<ShapeError>("tensordot: the shapes {} and {} do not both have {} axes",
                     to_string(shape(a)), to_string(shape(b)), axes);
  }
  Axes last, first;
  for (std::int64_t i = 0; i < axes; ++i) {
    last.push_back(i - axes);
    first.push_back(i);
  }
  return tensordot(a, b, last, first);
}

}  // namespace kiln::detail::ops
