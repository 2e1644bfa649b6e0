#include "kiln/tensor.hpp"

#include "ir/support.hpp"
#include "kiln/eval.hpp"
#include "runtime/evaluate/cutter.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/graph/pending.hpp"

namespace kiln::detail {

Handle empty_handle(DType dtype) {
  const char nothing = 0;
  return runtime::from_host({dtype, {0}}, &nothing);
}

const Shape& shape_of(const Handle& value) noexcept {
  static constexpr Shape empty{0};
  return value ? runtime::type_of(value).shape : empty;
}

std::int64_t size_of(const Handle& value) noexcept { return ir::element_count(shape_of(value)); }

void read(const char* operation, const Handle& value, void* data, std::size_t count) {
  if (std::cmp_not_equal(size_of(value), count)) {
    fail<ShapeError>("{}: a tensor of shape {} has {} elements, not {}", operation,
                     to_string(shape_of(value)), size_of(value), count);
  }
  if (value) runtime::read(value, data);
}

void assign(Handle& target, Handle value) {
  // The old value ends in a local of its own: a parameter would outlive the call below.
  {
    const Handle old = std::exchange(target, std::move(value));
  }
  if (target) runtime::assigned(target);
}

void evaluate(std::span<const Handle> values) { runtime::evaluate(values); }

}  // namespace kiln::detail
