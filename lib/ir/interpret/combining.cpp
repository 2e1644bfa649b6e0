// Reductions, scans, loops and sorting, one row at a time.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ir/interpret/element.hpp"
#include "ir/interpret/primitives.hpp"
#include "ir/interpret/scalar.hpp"

namespace kiln::detail::ir::interpreter {
namespace {

using Positions = std::vector<std::int64_t>;

/// Calls `visit(index, number, positions)` for each row that runs along `axes`. The index is that
/// of the row's first element, and the positions are those of all its elements.
template <class Visit>
void for_each_row(const Shape& shape, const std::vector<std::int64_t>& axes, Visit visit) {
  Shape outer = shape;
  Shape inner = shape;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    (std::ranges::binary_search(axes, axis) ? outer : inner)[axis] = 1;
  }
  if (element_count(outer) == 0) return;
  Positions offsets;
  for_each_index(inner,
                 [&](const Index& i, std::int64_t) { offsets.push_back(position_of(i, shape)); });
  Positions row;
  for_each_index(outer, [&](const Index& index, std::int64_t number) {
    row = offsets;
    for (std::int64_t& position : row) position += position_of(index, shape);
    visit(index, number, row);
  });
}

/// A running sum, product, minimum or maximum. Floats accumulate in the widest type, so that the
/// result favours no order of summation.
class Accumulator {
 public:
  Accumulator(Combiner combiner, DType dtype)
      : op_(scalar_op(combiner)), dtype_(dtype), value_{identity(combiner, real_type(dtype))} {
    real_ = value_.real.as_double();
  }

  void add(const Element& x) {
    if (!is_wide()) {
      value_ = evaluate(op_, dtype_, std::array{value_, x});
      return;
    }
    const long double real = x.real.as_double();
    const long double imag = x.imag.as_double();
    if (op_ == ScalarOp::add) {
      real_ += real;
      imag_ += imag;
    } else if (is_complex(dtype_)) {
      const long double next_real = (real_ * real) - (imag_ * imag);
      imag_ = (real_ * imag) + (imag_ * real);
      real_ = next_real;
    } else {
      real_ *= real;
    }
  }

  [[nodiscard]] Element value() const {
    if (!is_wide()) return value_;
    return {Literal::floating(real_type(dtype_), static_cast<double>(real_)),
            Literal::floating(real_type(dtype_), static_cast<double>(imag_))};
  }

 private:
  static ScalarOp scalar_op(Combiner combiner) {
    if (combiner == Combiner::sum) return ScalarOp::add;
    if (combiner == Combiner::prod) return ScalarOp::mul;
    return combiner == Combiner::min ? ScalarOp::min : ScalarOp::max;
  }
  static Literal identity(Combiner combiner, DType dtype) {
    if (combiner == Combiner::min) return Literal::highest(dtype);
    if (combiner == Combiner::max) return Literal::lowest(dtype);
    return Literal::integer(dtype, combiner == Combiner::prod ? 1 : 0);
  }
  [[nodiscard]] bool is_wide() const {
    return is_float(real_type(dtype_)) && (op_ == ScalarOp::add || op_ == ScalarOp::mul);
  }

  ScalarOp op_;
  DType dtype_;
  Element value_;
  long double real_ = 0, imag_ = 0;
};

bool is_nan(Literal x) { return std::isnan(x.as_double()); }
bool less(Literal a, Literal b) {
  return evaluate(ScalarOp::lt, DType::boolean, std::array{a, b}).bits != 0;
}

Literal first_extreme(const HostTensor& x, const Positions& row, bool least) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < row.size(); ++i) {
    const Literal held = x.at(row[best]).real;
    const Literal next = x.at(row[i]).real;
    if (is_nan(held)) break;
    if (is_nan(next) || (least ? less(next, held) : less(held, next))) best = i;
  }
  return {DType::i64, best};
}

Literal deviation(const HostTensor& x, const Positions& row) {
  long double sum = 0;
  for (const std::int64_t position : row) sum += x.at(position).real.as_double();
  long double squares = 0;
  for (const std::int64_t position : row) {
    const long double distance = x.at(position).real.as_double() - (sum / row.size());
    squares += distance * distance;
  }
  return Literal::floating(x.type.dtype, static_cast<double>(squares));
}

Element reduce_row(Combiner combiner, const HostTensor& x, const Positions& row) {
  if (combiner == Combiner::deviation) return {deviation(x, row)};
  if (combiner == Combiner::argmin) return {first_extreme(x, row, true)};
  if (combiner == Combiner::argmax) return {first_extreme(x, row, false)};
  Accumulator accumulator(combiner, x.type.dtype);
  for (const std::int64_t position : row) accumulator.add(x.at(position));
  return accumulator.value();
}

/// A tensor of the given shape for each of the tensors of a state.
Results results_like(Operands state, const Shape& shape) {
  Results results;
  for (const HostTensor* x : state) results.emplace_back(Type{x->type.dtype, shape});
  return results;
}

Elements elements_at(Operands tensors, std::int64_t position) {
  Elements elements;
  for (const HostTensor* x : tensors) elements.push_back(x->at(position));
  return elements;
}

Elements elements_at(Operands tensors, const Index& index) {
  Elements elements;
  for (const HostTensor* x : tensors) elements.push_back(element_at(*x, index));
  return elements;
}

void store(Results& results, std::int64_t position, const Elements& state) {
  for (std::size_t i = 0; i < results.size(); ++i) results[i].set(position, state[i]);
}

Elements combine(const Graph& region, Elements left, const Elements& right,
                 const Elements& captures) {
  left.insert(left.end(), right.begin(), right.end());
  left.insert(left.end(), captures.begin(), captures.end());
  return call(region, left);
}

Results custom_reduce(const op::Reduce& reduce, const Shape& shape, Operands operands) {
  const std::size_t arity = reduce.arity;
  const Operands values = operands.first(arity);
  Results results = results_like(values, shape);
  std::vector<Elements> captures;
  for_each_index(shape, [&](const Index& index, std::int64_t) {
    captures.push_back(elements_at(operands.subspan(2 * arity), index));
  });
  const auto reduce_row = [&](const Index&, std::int64_t number, const Positions& row) {
    Elements state = elements_at(operands.subspan(arity, arity), std::int64_t{0});
    for (const std::int64_t position : row) {
      state = combine(*reduce.region, state, elements_at(values, position), captures[number]);
    }
    store(results, number, state);
  };
  for_each_row(values[0]->type.shape, reduce.axes, reduce_row);
  return results;
}

void custom_scan(const op::Scan& scan, Operands operands, const Index& index, const Positions& row,
                 Results& results) {
  const Elements captures = elements_at(operands.subspan(scan.arity), index);
  Elements state;
  for (const std::int64_t position : row) {
    const Elements next = elements_at(operands.first(scan.arity), position);
    state = state.empty() ? next : combine(*scan.region, state, next, captures);
    store(results, position, state);
  }
}

void recurrence(std::int64_t axis, Operands operands, Index index, const Positions& row,
                HostTensor& result) {
  const DType dtype = result.type.dtype;
  Element y = element_at(*operands[2], index);
  for (const std::int64_t position : row) {
    y = evaluate(ScalarOp::mul, dtype, std::array{element_at(*operands[0], index), y});
    y = evaluate(ScalarOp::add, dtype, std::array{y, element_at(*operands[1], index)});
    result.set(position, y);
    ++index[axis];
  }
}

void builtin_scan(const op::Scan& scan, const HostTensor& x, const Positions& row,
                  HostTensor& result) {
  Accumulator accumulator(scan.combiner, x.type.dtype);
  for (const std::int64_t position : row) {
    if (scan.exclusive) result.set(position, accumulator.value());
    accumulator.add(x.at(position));
    if (!scan.exclusive) result.set(position, accumulator.value());
  }
}

}  // namespace

Results run(const op::Reduce& reduce, const Type& type, Operands operands) {
  if (reduce.combiner == Combiner::custom) return custom_reduce(reduce, type.shape, operands);
  Results results{HostTensor(type)};
  const HostTensor& x = *operands[0];
  for_each_row(x.type.shape, reduce.axes,
               [&](const Index&, std::int64_t number, const Positions& row) {
                 results[0].set(number, reduce_row(reduce.combiner, x, row));
               });
  return results;
}

Results run(const op::Scan& scan, const Type& type, Operands operands) {
  Results results = results_like(operands.first(scan.arity), type.shape);
  if (type.count() == 0) return results;
  for_each_row(type.shape, {scan.axis},
               [&](const Index& index, std::int64_t, const Positions& row) {
                 if (scan.combiner == Combiner::custom) {
                   custom_scan(scan, operands, index, row, results);
                 } else if (scan.combiner == Combiner::recurrence) {
                   recurrence(scan.axis, operands, index, row, results[0]);
                 } else {
                   builtin_scan(scan, *operands[0], row, results[0]);
                 }
               });
  return results;
}

Results run(const op::Loop& loop, const Type& type, Operands operands) {
  Results results = results_like(operands.first(loop.arity), type.shape);
  for_each_index(type.shape, [&](const Index& index, std::int64_t position) {
    store(results, position, ir::run(loop, elements_at(operands, index)));
  });
  return results;
}

Results run(const op::Sort& sort, const Type& type, Operands operands) {
  Results results{HostTensor(type), HostTensor({DType::i64, type.shape})};
  if (type.count() == 0) return results;
  const HostTensor& x = *operands[0];
  for_each_row(type.shape, {sort.axis}, [&](const Index&, std::int64_t, const Positions& row) {
    std::vector<std::size_t> order(row.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](std::size_t i, std::size_t j) {
      const Literal a = x.at(row[sort.descending ? j : i]).real;
      const Literal b = x.at(row[sort.descending ? i : j]).real;
      return !is_nan(a) && (is_nan(b) || less(a, b));
    });
    for (std::size_t i = 0; i < row.size(); ++i) {
      store(results, row[i], {x.at(row[order[i]]), {{DType::i64, order[i]}}});
    }
  });
  return results;
}

}  // namespace kiln::detail::ir::interpreter
