#pragma once

#include <boost/hana/adapt_struct.hpp>
#include <boost/hana/define_struct.hpp>
#include <type_traits>

#include "kiln/detail/structure.hpp"

namespace kiln {

/// A tensor, or any nesting of tuples, pairs, arrays, vectors, maps and structs that holds only
/// tensors. `BOOST_HANA_DEFINE_STRUCT` or `BOOST_HANA_ADAPT_STRUCT` makes a struct known.
template <class X>
concept Structure = detail::is_structure<X>;

/// The structure of `f` on the corresponding tensors of structures that nest alike. Throws
/// `ValueError` if they differ in the length of a vector or the keys of a map.
template <class F, class X, class... Ys>
[[nodiscard]] auto tree_map(F&& f, const X& x, const Ys&... ys) {
  const auto change = [&](const auto&... leaves) {
    using Result = decltype(f(leaves...));
    static_assert(!std::is_void_v<Result>, "tree_map takes a function that gives a value");
    if constexpr (TensorLike<Result>) {
      return Tensor<value_t<Result>>(f(leaves...));
    } else {
      return f(leaves...);
    }
  };
  if constexpr (detail::check_alike<X, Ys...>()) {
    return detail::map_leaves("tree_map", change, x, ys...);
  }
}

}  // namespace kiln
