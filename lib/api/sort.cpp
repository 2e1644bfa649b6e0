#include "kiln/sort.hpp"

#include "api/views.hpp"

namespace kiln::detail::ops {
namespace {

Handle ordering(std::string_view name, Handle x, std::int64_t axis, bool descending) {
  const auto along = static_cast<std::int64_t>(axis_of(name, x, axis));
  return record(op::Sort{along, descending}, runtime::type_of(x), std::move(x));
}

}  // namespace

Handle sort(Handle x, std::int64_t axis, SortOptions options) {
  const Handle both = ordering("sort", std::move(x), axis, options.descending);
  return result(both, 0, dtype(both));
}

Handle argsort(Handle x, std::int64_t axis, SortOptions options) {
  return result(ordering("argsort", std::move(x), axis, options.descending), 1, DType::i64);
}

std::pair<Handle, Handle> topk(Handle x, std::int64_t k, std::int64_t axis) {
  const std::size_t along = axis_of("topk", x, axis);
  if (k < 0 || k > shape(x)[along]) {
    fail<ValueError>("topk: k = {} is out of range for axis {} of the shape {}", k, axis,
                     to_string(shape(x)));
  }
  const Handle both = ordering("topk", std::move(x), axis, /*descending=*/true);
  return {sliced(result(both, 0, dtype(both)), along, {.count = k}),
          sliced(result(both, 1, DType::i64), along, {.count = k})};
}

}  // namespace kiln::detail::ops
