// The rules for Fourier transforms and their tables.

#include "ir/fourier.hpp"
#include "ir/typing/rules.hpp"
#include "kiln/detail/promotion.hpp"

namespace kiln::detail::ir::typing {

Type rule(const Use& use, const op::Fourier& fourier) {
  use.takes(1);
  Type type = use[0];
  check_axis(fourier.axis, type.shape);
  std::int64_t& extent = type.shape[fourier.axis];
  require(extent > 0, "axis {} of {} is empty", fourier.axis, type);
  if (fourier.kind == op::FourierKind::real_forward) {
    require(type.dtype == DType::f32 || type.dtype == DType::f64, "takes f32 or f64, not {}", type);
    extent = (extent / 2) + 1;
    return {complex_type(type.dtype), type.shape};
  }
  require(is_complex(type.dtype), "takes c64 or c128, not {}", type);
  if (fourier.kind != op::FourierKind::real_backward) return type;

  // An even length and the odd one after it have spectra of one extent.
  const Type& declared = use.declared();
  check_axis(fourier.axis, declared.shape);
  const std::int64_t length = declared.shape[fourier.axis];
  require(length > 0 && (length / 2) + 1 == extent, "{} is not the spectrum of {}", type, declared);
  extent = length;
  return {real_type(type.dtype), type.shape};
}

Type rule(const Use& use, const op::Twiddles& table) {
  use.takes(0);
  require(table.results.size() == 2 && table.results[0] == table.results[1],
          "gives two parts of one type, as in `%t: (f32[4], f32[4]) = ...`");
  const Type& type = table.results[0];
  check_size(type);
  require(type.dtype == DType::f32 || type.dtype == DType::f64, "gives f32 or f64, not {}", type);
  require(type.count() > 0 && type.count() <= most_twiddles, "gives 1 to {} elements, not {}",
          most_twiddles, type);
  require(table.length > 0 && table.length <= 2 * most_twiddles, "`length` must be from 1 to {}",
          2 * most_twiddles);
  require(table.kind == op::TwiddleKind::powers || type.shape.size() == 1, "gives rank 1, not {}",
          type);
  require(table.kind != op::TwiddleKind::filter || type.count() >= (2 * table.length) - 1,
          "{} is too short for a filter of length {}", type, table.length);
  return type;
}

}  // namespace kiln::detail::ir::typing
