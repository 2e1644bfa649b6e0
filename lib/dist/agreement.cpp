#include "dist/agreement.hpp"

#include <algorithm>

#include "ir/support.hpp"
#include "kiln/detail/extension.hpp"
#include "kiln/join.hpp"

namespace kiln::detail::collective {
namespace {

bool shapes_fit(Shape a, const Shape& b, Rows rows) {
  if (rows == Rows::uneven && !a.empty() && !b.empty()) a[0] = b[0];
  return a == b;
}

void compare(const Intent& first, const Intent& other, std::size_t rank, Rows rows) {
  const char* call = first.call.data();
  if (first.call != other.call) {
    fail<ValueError>("rank 0 called {}, but rank {} called {}", call, rank, other.call.data());
  }
  if (first.dtype != other.dtype) {
    fail<ValueError>("{}: rank 0 has elements of {}, but rank {} has {}", call,
                     type_name(first.dtype), rank, type_name(other.dtype));
  }
  if (!shapes_fit(first.shape, other.shape, rows)) {
    fail<ShapeError>("{}: rank 0 has the shape {}, but rank {} has {}", call,
                     to_string(first.shape), rank, to_string(other.shape));
  }
}

}  // namespace

Intent::Intent(std::string_view text) { text.copy(call.data(), call.size() - 1); }

Intent::Intent(std::string_view text, const Handle& operand) : Intent(text) {
  shape = shape_of(operand);
  dtype = element_type(operand);
}

std::vector<Intent> agree(const Communicator& ranks, const Intent& mine, Rows rows) {
  std::vector<Intent> all = ranks.gather(mine);
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank].failed) {
      fail<Error>("{}: rank {} could not compute its operand", all[rank].call.data(), rank);
    }
    compare(all.front(), all[rank], rank, rows);
  }
  return all;
}

void agree_to_exit(const Communicator& ranks) {
  const Intent exit("exit");
  const auto exits = [&](const Intent& other) { return other.call == exit.call; };
  while (!std::ranges::all_of(ranks.gather(exit), exits)) {
  }
}

std::string_view type_name(DType dtype) {
#define KILN_NAME_OF(T) \
  if (dtype == dtype_of<T>) return #T;
  KILN_ELEMENT_TYPES(KILN_NAME_OF)
#undef KILN_NAME_OF
  fail("an element type has no name");
}

}  // namespace kiln::detail::collective
