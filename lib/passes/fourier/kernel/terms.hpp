#pragma once

#include <deque>
#include <map>
#include <vector>

#include "passes/fourier/kernel/mapping.hpp"
#include "passes/lower/memory.hpp"

namespace kiln::detail::passes::fourier {

/// What the parts of one kernel of transforms are written with.
struct Workbench {
  Context& context;
  Indexing& indexing;
  Memory& memory;
  Mapping& mapping;
  std::vector<Coordinate> majors;  ///< the row variables that the whole group shares
  ir::Var minor = no_var;
  std::map<BufferId, BufferId> slots;  ///< of the results that have been computed
};

/// The element-wise terms of a nest at some positions of a row.
class RowTerms {
 public:
  RowTerms(Workbench& bench, const Row& row, ir::Var axis, const std::vector<Affine>& positions);

  /// Gives a term its value at one position, so that it is not computed.
  void define(std::size_t position, TermId id, Value value) {
    points_[position].values[id] = {value};
  }
  void compute(std::vector<TermId> roots);
  [[nodiscard]] Value value(std::size_t position, TermId id) const {
    return points_[position].value(id);
  }

  /// Makes the nest's stores along the axis.
  void store();

 private:
  void load(const std::vector<TermId>& loads);
  Value computed(const Term& term, Point& point);

  Workbench& bench_;
  const Nest& nest_;
  Row row_;
  ir::Var axis_;
  std::deque<Point> rows_;
  std::vector<Point> points_;
};

}  // namespace kiln::detail::passes::fourier
