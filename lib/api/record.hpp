#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <algorithm>
#include "ir/support.hpp"
#include "kiln/axes.hpp"
#include "kiln/detail/number.hpp"
#include "runtime/graph/pending.hpp"

// What every operation needs: a look at its operands, checks of its arguments, and new nodes.
// `name` is the public function that an error names.

namespace kiln::detail::ops {

namespace op = ir::op;

inline DType dtype(const Handle& x) { return runtime::type_of(x).dtype; }
inline const Shape& shape(const Handle& x) { return runtime::type_of(x).shape; }
inline std::size_t rank(const Handle& x) { return shape(x).size(); }
inline std::int64_t count(const Handle& x) { return runtime::type_of(x).count(); }

/// Whether no transformation follows the value, and no lambda's parameter leads to it.
inline bool is_plain(const Handle& x) { return !runtime::is_traced(x) && !runtime::is_taped(x); }

/// The type as a user writes it, such as `uint8_t`.
std::string_view cpp_name(DType type);

/// Throws `ValueError` if `x` depends on a lambda's parameter, and so is not a whole tensor.
void require_whole(std::string_view name, const Handle& x);

/// Throws `ShapeError` if a tensor cannot have so many axes.
void check_rank(std::string_view name, std::size_t axes);

/// Throws `ShapeError` for a negative extent, or more elements than can be addressed.
void check_shape(std::string_view name, const Shape& extents);

/// The sum or product of two extents. Throws `ShapeError` if it overflows.
std::int64_t add_extents(std::string_view name, std::int64_t a, std::int64_t b);
std::int64_t multiply_extents(std::string_view name, std::int64_t a, std::int64_t b);

/// The shape that both broadcast to. Throws `ShapeError` if there is none.
Shape common_shape(std::string_view name, const Shape& a, const Shape& b);

inline bool broadcasts_to(const Shape& from, const Shape& to) {
  if (from.size() > to.size()) return false;
  const std::int64_t* wanted = to.end() - from.size();
  for (const std::int64_t extent : from) {
    if (extent != *wanted++ && extent != 1) return false;
  }
  return true;
}

/// An axis of `x`, or of `x` with `added` more axes, as a position. Throws `ShapeError`.
std::size_t axis_of(std::string_view name, const Handle& x, std::int64_t axis,
                    std::size_t added = 0);

/// Likewise for several, which keep their order and must not repeat.
std::vector<std::int64_t> axes_of(std::string_view name, const Handle& x, const AxesOrAll& axes,
                                  std::size_t added = 0);

/// The shape with `removed` extents from `at` on replaced by `inserted`.
Shape spliced(const Shape& extents, std::size_t at, std::size_t removed, const Shape& inserted);

/// Records an operation. The operands are moved only then, so `type` may refer to one of them.
template <class... Handles>
Handle record(ir::Operation operation, const ir::Type& type, Handles&&... operands) {
  std::array<Handle, sizeof...(Handles)> list{std::forward<Handles>(operands)...};
  return runtime::record(std::move(operation), type, list);
}

/// Result number `index` of a node that has several.
Handle result(const Handle& tuple, std::size_t index, DType type);

/// 0, 1, ..., n - 1, in `int32_t` if that holds n and else in `int64_t`.
Handle iota(std::int64_t n);

/// The same on the device of `peer`, so that an operation on both stays there.
Handle iota_beside(const Handle& peer, std::int64_t n);

}  // namespace kiln::detail::ops
