#include "passes/lower/point.hpp"

#include <algorithm>

#include "ir/support.hpp"

namespace kiln::detail::passes {

const Values& Point::tuple(TermId id) const {
  for (const Point* point = this; point != nullptr; point = point->parent) {
    if (const auto found = point->values.find(id); found != point->values.end())
      return found->second;
  }
  fail("term {} is used outside its loop", id);
}

const Coordinate& Point::coordinate_of(ir::Var var) const {
  for (const Point* point = this; point != nullptr; point = point->parent) {
    if (point->coordinate.var == var) return point->coordinate;
  }
  fail("variable {} is used outside its loop", var);
}

int Point::lanes() const {
  return std::max(coordinate.lanes, parent != nullptr ? parent->lanes() : 1);
}

Value Point::valid(kernel::Builder& b, ir::VarSet vars, TermId mask) const {
  Value result = parent != nullptr ? parent->valid(b, vars) : no_value;
  if (coordinate.var != no_var && (vars & ir::bit(coordinate.var)) != 0) {
    result = b.both(result, coordinate.valid);
  }
  const Value condition = value(mask);
  return condition != no_value && b.is_constant(condition, 1) ? result : b.both(result, condition);
}

ir::VarSet Point::overlapping() const {
  return (coordinate.overlaps ? ir::bit(coordinate.var) : 0) |
         (parent != nullptr ? parent->overlapping() : 0);
}

std::vector<Point> points_within(std::vector<Point>& parents,
                                 const std::vector<Coordinate>& coordinates) {
  std::vector<Point> points;
  points.reserve(parents.size() * coordinates.size());
  for (Point& parent : parents) {
    for (const Coordinate& coordinate : coordinates) points.push_back({&parent, coordinate});
  }
  return points;
}

}  // namespace kiln::detail::passes
