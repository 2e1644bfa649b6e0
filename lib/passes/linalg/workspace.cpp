#include "passes/linalg/workspace.hpp"

#include <algorithm>

namespace kiln::detail::passes::linalg {
namespace {

constexpr std::int64_t longest_written_out = 16;

int parts_of(DType dtype) { return is_complex(dtype) ? 2 : 1; }

}  // namespace

Matrix::Matrix(Workspace& workspace, DType dtype, std::int64_t rows, std::int64_t columns,
               std::optional<Location> location)
    : dtype(dtype), rows(rows), columns(columns), workspace_(&workspace), location_(location) {
  if (location) return;
  kernel::Builder& b = workspace.b;
  variables_.resize(rows * columns * parts_of(dtype));
  for (kernel::Value& variable : variables_)
    variable = b.variable(b.splat(b.integer(real_type(dtype), 0), workspace.lanes));
}

Entry Matrix::operator()(Index row, Index column) const {
  kernel::Builder& b = workspace_->b;
  const auto part = [&](int number) -> Real {
    const Index position = (((row * columns) + column) * parts_of(dtype)) + number;
    if (!location_) return {&b, b.get(variables_.at(position.known))};
    const Index at = location_->first + (position * location_->step);
    return {&b, b.load({location_->array}, workspace_->value({0, at.counter}).id, at.known,
                       workspace_->lanes)};
  };
  return {part(0), is_complex(dtype) ? part(1) : Real{}};
}

void Matrix::set(Index row, Index column, Entry value) const {
  kernel::Builder& b = workspace_->b;
  for (int number = 0; number < parts_of(dtype); ++number) {
    const Index position = (((row * columns) + column) * parts_of(dtype)) + number;
    const kernel::Value part = b.splat((number == 0 ? value.re : value.im).id, workspace_->lanes);
    if (location_) {
      const Index at = location_->first + (position * location_->step);
      b.store({location_->array}, workspace_->value({0, at.counter}).id, at.known, part);
    } else {
      b.set(variables_.at(position.known), part);
    }
  }
}

void Matrix::fill(const std::function<Entry(Index, Index)>& entry) const {
  workspace_->for_range(0, rows, [&](Index i) {
    workspace_->for_range(0, columns, [&](Index j) { set(i, j, entry(i, j)); });
  });
}

void Matrix::exchange_rows(Real condition, Index p, Index q, Index first) const {
  workspace_->for_range(first, columns, [&](Index j) {
    const Entry x = (*this)(p, j);
    const Entry y = (*this)(q, j);
    set(p, j, choose(condition, y, x));
    set(q, j, choose(condition, x, y));
  });
}

void Matrix::exchange_columns(Real condition, Index p, Index q) const {
  workspace_->for_range(0, rows, [&](Index i) {
    const Entry x = (*this)(i, p);
    const Entry y = (*this)(i, q);
    set(i, p, choose(condition, y, x));
    set(i, q, choose(condition, x, y));
  });
}

Variable::Variable(const Workspace& workspace, Entry initial) {
  kernel::Builder& b = workspace.b;
  variables_ = each_part(
      [&](Real part) { return Real{&b, b.variable(b.splat(part.id, workspace.lanes))}; }, initial);
}

Entry Variable::get() const {
  return each_part([](Real it) { return Real{it.builder, it.builder->get(it.id)}; }, variables_);
}

void Variable::set(Entry value) const {
  kernel::Builder& b = *variables_.re.builder;
  b.set(variables_.re.id, value.re.id);
  if (variables_.is_complex()) b.set(variables_.im.id, value.im.id);
}

Workspace::Workspace(kernel::Builder& builder, int lanes, DType index_type, Allocator allocator)
    : b(builder), lanes(lanes), index_type_(index_type), allocator_(std::move(allocator)) {}

Matrix Workspace::matrix(DType dtype, std::int64_t rows, std::int64_t columns) {
  std::optional<Location> location;
  if (allocator_) location = allocator_(real_type(dtype), rows * columns * parts_of(dtype));
  return {*this, dtype, rows, columns, location};
}

Matrix Workspace::identity(DType dtype, std::int64_t rows, std::int64_t columns) {
  const Matrix result = matrix(dtype, rows, columns);
  result.fill([&](Index, Index) { return constant(dtype, 0); });
  for_range(0, std::min(rows, columns), [&](Index i) { result.set(i, i, constant(dtype, 1)); });
  return result;
}

Entry Workspace::constant(DType dtype, double value) const {
  const auto part = [&](double x) {
    return Real{&b, b.constant(ir::Literal::floating(real_type(dtype), x))};
  };
  return {part(value), is_complex(dtype) ? part(0) : Real{}};
}

Real Workspace::value(Index index) const {
  const Real known{&b, b.integer(index_type_, index.known)};
  return index.counter.exists() ? index.counter + known : known;
}

Entry Workspace::if_less(Index a, Index b, Entry x, Entry y) const {
  if (a.counter.exists() || b.counter.exists()) return choose(value(a) < value(b), x, y);
  return a.known < b.known ? x : y;
}

void Workspace::for_range(Index first, Index limit, const Body& body) const {
  if (!allocator_) {
    for (std::int64_t i = first.known; i < limit.known; ++i) body(i);
    return;
  }
  b.for_range(value(first).id, value(limit).id, value(1).id,
              [&](kernel::Value counter) { body({0, {&b, counter}}); });
}

void Workspace::for_each(std::int64_t count, const Body& body) const {
  if (count > longest_written_out) return for_range(0, count, body);
  for (std::int64_t i = 0; i < count; ++i) body(i);
}

// Pairs with one sum are disjoint, so a processor can overlap them.
void Workspace::for_pairs(std::int64_t count,
                          const std::function<void(Index p, Index q)>& body) const {
  if (allocator_) {
    for_range(0, count, [&](Index p) { for_range(p + 1, count, [&](Index q) { body(p, q); }); });
    return;
  }
  for (std::int64_t sum = 1; sum < 2 * count; ++sum) {
    for (std::int64_t p = std::max<std::int64_t>(0, sum - count + 1); 2 * p < sum; ++p)
      body(p, sum - p);
  }
}

void Workspace::if_needed(Real condition, const std::function<void()>& body) const {
  b.if_then(allocator_ ? b.any(condition.id) : kernel::no_value, body);
}

void Workspace::repeat(int most, const std::function<Real()>& is_needed,
                       const std::function<void()>& body) const {
  const kernel::Value turns = b.variable(b.integer(DType::i32, 0));
  b.loop([&] {
    const Real turn{&b, b.get(turns)};
    const Real anywhere{&b, b.any(is_needed().id)};
    b.break_if((~anywhere | (turn >= most)).id);
    b.set(turns, (turn + 1).id);
    body();
  });
}

}  // namespace kiln::detail::passes::linalg
