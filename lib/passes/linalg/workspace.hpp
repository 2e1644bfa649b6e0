#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "passes/numbers/numbers.hpp"

namespace kiln::detail::passes::linalg {

using namespace numbers;

/// Where the real numbers of a matrix lie in an array: number i is at `first + i * step`.
struct Location {
  std::uint32_t array = 0;
  Index first;
  std::int64_t step = 1;
};

class Workspace;

/// One thread's matrix, or one for each of its lanes. Copies refer to the same entries.
class Matrix {
 public:
  /// In memory if it has a location, and otherwise in registers.
  Matrix(Workspace& workspace, DType dtype, std::int64_t rows, std::int64_t columns,
         std::optional<Location> location);

  /// The indices of a matrix in registers must be known.
  Entry operator()(Index row, Index column = 0) const;
  void set(Index row, Index column, Entry value) const;

  /// Sets each entry to `entry(row, column)`.
  void fill(const std::function<Entry(Index, Index)>& entry) const;
  /// Where `condition` holds, exchanges two rows from the column `first` on, or two columns.
  void exchange_rows(Real condition, Index p, Index q, Index first = 0) const;
  void exchange_columns(Real condition, Index p, Index q) const;

  DType dtype;
  std::int64_t rows, columns;

 private:
  Workspace* workspace_;
  std::optional<Location> location_;
  std::vector<kernel::Value> variables_;
};

/// An entry in registers that loops may change.
class Variable {
 public:
  Variable(const Workspace& workspace, Entry initial);

  [[nodiscard]] Entry get() const;
  [[nodiscard]] Real real() const { return get().re; }
  void set(Entry value) const;

 private:
  Entry variables_;
};

/// The matrices and loops of a routine. Either all its loops are written out and its matrices are
/// in registers, or the loops are the kernel's and the matrices are in memory.
class Workspace {
 public:
  using Body = std::function<void(Index)>;
  /// Gives memory for so many real numbers.
  using Allocator = std::function<Location(DType, std::int64_t count)>;

  /// With no allocator, loops are written out.
  Workspace(kernel::Builder& builder, int lanes, DType index_type, Allocator allocator);

  /// Its entries are undefined.
  Matrix matrix(DType dtype, std::int64_t rows, std::int64_t columns);
  Matrix identity(DType dtype, std::int64_t rows, std::int64_t columns);

  [[nodiscard]] Entry constant(DType dtype, double value) const;
  /// An index as a value of the kernel.
  [[nodiscard]] Real value(Index index) const;
  /// `x` if a < b, and otherwise `y`.
  [[nodiscard]] Entry if_less(Index a, Index b, Entry x, Entry y) const;

  void for_range(Index first, Index limit, const Body& body) const;
  /// A loop from 0 that is written out if it is short, which suits innermost loops.
  void for_each(std::int64_t count, const Body& body) const;
  /// Each p < q below `count`, row by row or in an order that has the same effect if work on pairs
  /// with no index in common commutes.
  void for_pairs(std::int64_t count, const std::function<void(Index p, Index q)>& body) const;
  /// Work that changes nothing where `condition` is false, and so may be skipped.
  void if_needed(Real condition, const std::function<void()>& body) const;
  /// Repeats `body` while `is_needed()` holds in any lane, but at most `most` times.
  void repeat(int most, const std::function<Real()>& is_needed,
              const std::function<void()>& body) const;

  kernel::Builder& b;
  const int lanes;

 private:
  DType index_type_;
  Allocator allocator_;
};

}  // namespace kiln::detail::passes::linalg
