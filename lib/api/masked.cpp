#include "api/masked.hpp"

#include <array>
#include <bit>

#include "api/index.hpp"
#include "api/reduce.hpp"
#include "api/subscripts.hpp"
#include "kiln/reduce.hpp"

namespace kiln::detail::ops {
namespace {

Subscripts subscripts_of(const Handle& masked) {
  const Subscript mask{Subscript::Kind::tensor, {}, mask_of(masked)};
  return {shape(mask.tensor), {&mask, 1}};
}

}  // namespace

Handle masked(Handle whole, Handle mask) {
  const ir::Type type{dtype(whole), {-std::bit_cast<std::intptr_t>(mask.get())}};
  std::array parts{std::move(whole), std::move(mask)};
  return runtime::make_node(op::Input{}, type, parts);
}

const Handle& whole_of(const Handle& masked) { return masked.get()->operands.handles()[0]; }

const Handle& mask_of(const Handle& masked) { return masked.get()->operands.handles()[1]; }

Handle compacted(const Handle& masked) { return subscripts_of(masked).read(whole_of(masked)); }

Shape counted(const Shape& shape) {
  if (!is_masked(shape)) return shape;
  const Handle mask = runtime::share(std::bit_cast<PendingNode*>(std::intptr_t{-shape[0]}));
  return {read_integer(sum(mask, all_axes))};
}

Handle unmask(std::span<Term* const> operands, bool keep) {
  Handle mask;
  for (const Term* term : operands) {
    const Handle& value = term->value;
    if (is_masked(value)) {
      keep = keep && (!mask || mask.get() == mask_of(value).get());
      mask = mask_of(value);
    } else if (value) {
      keep = keep && rank(value) == 0 && is_plain(value);
    }
  }
  for (Term* term : operands) {
    if (is_masked(term->value)) term->value = keep ? whole_of(term->value) : compacted(term->value);
  }
  return keep ? mask : Handle();
}

Handle reduce_masked(Handle&& x, std::string_view name, const AxesOrAll& axes, bool keepdims,
                     std::int64_t ddof) {
  if (!is_masked(x)) return {};
  Handle reduced = subscripts_of(x).reduce_masked(whole_of(x), name, axes, keepdims, ddof);
  if (reduced) x = {};
  return reduced;
}

}  // namespace kiln::detail::ops
