#pragma once

#include <array>
#include <boost/hana/concept/struct.hpp>
#include <boost/hana/fwd/second.hpp>
#include <boost/hana/unpack.hpp>
#include <concepts>
#include <cstddef>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "kiln/error.hpp"
#include "kiln/tensor.hpp"

// A structure is a tree whose leaves are tensors. The runtime sees only a list of values, so this
// file walks structures, flattens them to such lists and rebuilds them from lists.

namespace kiln {

class AnyTensor;

namespace detail {

template <class X>
concept Leaf = TensorLike<X> || std::same_as<std::remove_cvref_t<X>, AnyTensor>;

template <class X>
concept TupleLike = requires { std::tuple_size<std::remove_cvref_t<X>>::value; };

template <class X>
concept HanaStruct = boost::hana::Struct<std::remove_cvref_t<X>>::value;

/// A node whose number of children is part of its type.
template <class X>
concept Record = HanaStruct<X> || TupleLike<X>;

/// Only an ordered map gives its values in an order that follows from its keys.
template <class X>
concept OrderedMap = requires {
  typename std::remove_cvref_t<X>::key_compare;
  typename std::remove_cvref_t<X>::mapped_type;
};

template <class X>
concept Sequence = !Record<X> && !OrderedMap<X> && requires(X& x) { std::begin(x); };

template <class X>
inline constexpr bool is_pair = false;
template <class A, class B>
inline constexpr bool is_pair<std::pair<A, B>> = true;

/// A tuple of references to the children of a record.
template <Record X>
[[nodiscard]] auto fields_of(X& x) {
  if constexpr (HanaStruct<X>) {
    return boost::hana::unpack(boost::hana::accessors<std::remove_cv_t<X>>(), [&](auto... members) {
      return std::tie(boost::hana::second(members)(x)...);
    });
  } else {
    return std::apply([](auto&... fields) { return std::tie(fields...); }, x);
  }
}

template <class X>
using fields_t = decltype(fields_of(std::declval<X&>()));
template <class X>
using field_numbers_t = std::make_index_sequence<std::tuple_size_v<fields_t<X>>>;
template <std::size_t i, class X>
using field_t = std::remove_cvref_t<std::tuple_element_t<i, fields_t<X>>>;
template <class X>
using item_t = std::remove_cvref_t<decltype(*std::begin(std::declval<X&>()))>;

/// Whether two types are structures that nest alike.
template <class A, class B>
consteval bool nest_alike() {
  if constexpr (Leaf<A> || Leaf<B>) {
    return Leaf<A> && Leaf<B>;
  } else if constexpr (Record<A> && Record<B>) {
    if constexpr (std::same_as<field_numbers_t<A>, field_numbers_t<B>>) {
      return []<std::size_t... i>(std::index_sequence<i...>) {
        return (nest_alike<field_t<i, A>, field_t<i, B>>() && ...);
      }(field_numbers_t<A>());
    }
  } else if constexpr (OrderedMap<A> && OrderedMap<B>) {
    return std::same_as<typename A::key_type, typename B::key_type> &&
           nest_alike<typename A::mapped_type, typename B::mapped_type>();
  } else if constexpr (Sequence<A> && Sequence<B>) {
    return nest_alike<item_t<A>, item_t<B>>();
  }
  return false;
}

template <class X>
inline constexpr bool is_structure = nest_alike<std::remove_cvref_t<X>, std::remove_cvref_t<X>>();

/// Stops the build, with one short message, unless all are structures. Callers branch on the
/// result, so that no further errors follow from deep inside a walk.
template <class... Xs>
consteval bool check_structures() {
  static_assert((is_structure<Xs> && ...),
                "expected a tensor, or tuples, vectors, maps and Hana structs that hold only "
                "tensors: capture anything else");
  return (is_structure<Xs> && ...);
}

/// The same for structures that must also nest alike.
template <class X, class... Ys>
consteval bool check_alike() {
  if constexpr (check_structures<X, Ys...>()) {
    constexpr bool alike = (nest_alike<std::remove_cvref_t<X>, std::remove_cvref_t<Ys>>() && ...);
    static_assert(alike, "these structures must nest in the same way");
    return alike;
  }
  return false;
}

/// Calls `visit` on the corresponding items of ranges. Throws `ValueError`, which names the
/// `operation`, if their lengths or their keys differ.
template <class Visit, class X, class... Ys>
void for_each_item([[maybe_unused]] const char* operation, const Visit& visit, X& x, Ys&... ys) {
  [[maybe_unused]] const auto check = [&](const auto& y) {
    const auto length = std::distance(std::begin(x), std::end(x));
    const auto other = std::distance(std::begin(y), std::end(y));
    if (length != other) {
      throw ValueError(std::string(operation) + ": the structures differ: one has " +
                       std::to_string(length) + " items where another has " +
                       std::to_string(other));
    }
    if constexpr (OrderedMap<X>) {
      for (const auto& [key, value] : x) {
        if (y.contains(key)) continue;
        std::string message = std::string(operation) + ": the structures differ in a map's keys";
        if constexpr (std::same_as<typename X::key_type, std::string>) {
          message += ": only one has '" + key + "'";
        }
        throw ValueError(message);
      }
    }
  };
  (check(ys), ...);
  if constexpr (OrderedMap<X>) {
    for (auto& [key, value] : x) visit(value, ys.find(key)->second...);
  } else {
    [&](auto... others) {
      for (auto&& item : x) visit(item, *others++...);
    }(std::begin(ys)...);
  }
}

/// Calls `visit` on the corresponding leaves of structures that nest alike, in order.
template <class Visit, class X, class... Ys>
void for_each_leaf(const char* operation, const Visit& visit, X&& x, Ys&&... ys) {
  const auto descend = [&](auto&... children) { for_each_leaf(operation, visit, children...); };
  if constexpr (Leaf<X>) {
    visit(x, ys...);
  } else if constexpr (Record<X>) {
    [[maybe_unused]] const auto field = [&]<std::size_t i>() {
      descend(std::get<i>(fields_of(x)), std::get<i>(fields_of(ys))...);
    };
    [&]<std::size_t... i>(std::index_sequence<i...>) {
      (field.template operator()<i>(), ...);
    }(field_numbers_t<X>());
  } else {
    for_each_item(operation, descend, x, ys...);
  }
}

/// Gives a struct's member a new value. An assignment could start pending work on this one tensor,
/// apart from the others that share it.
template <class Member, class Value>
void replace_member(Member& member, Value value) {
  static_assert(std::same_as<Member, Value>, "a struct's members keep their types: use kl::astype");
  if constexpr (std::same_as<Member, Value>) {
    std::destroy_at(&member);
    std::construct_at(&member, std::move(value));
  }
}

/// A record of the kind of `x` with these children. A struct keeps the members that Hana does not
/// know.
template <class X, class... Fields>
[[nodiscard]] auto record_like(const X& x, std::tuple<Fields...> fields) {
  const auto build = [&](Fields&... values) {
    if constexpr (HanaStruct<X>) {
      X copy = x;
      std::apply([&](auto&... members) { (replace_member(members, std::move(values)), ...); },
                 fields_of(copy));
      return copy;
    } else if constexpr (is_pair<X>) {
      return std::pair<Fields...>(std::move(values)...);
    } else if constexpr (requires { std::begin(x); } && sizeof...(Fields) > 0) {
      return std::array<std::common_type_t<Fields...>, sizeof...(Fields)>{std::move(values)...};
    } else if constexpr (requires { std::begin(x); }) {
      return x;
    } else {
      return std::tuple<Fields...>(std::move(values)...);
    }
  };
  return std::apply(build, fields);
}

/// The structure of `change` on corresponding leaves, which it is given in order. Ranges other than
/// arrays and maps become vectors.
template <class Change, class X, class... Ys>
[[nodiscard]] auto map_leaves(const char* operation, const Change& change, const X& x,
                              const Ys&... ys) {
  const auto descend = [&](const auto&... children) {
    return map_leaves(operation, change, children...);
  };
  if constexpr (Leaf<X>) {
    return change(x, ys...);
  } else if constexpr (Record<X>) {
    [[maybe_unused]] const auto field = [&]<std::size_t i>() {
      return descend(std::get<i>(fields_of(x)), std::get<i>(fields_of(ys))...);
    };
    return [&]<std::size_t... i>(std::index_sequence<i...>) {
      // Braces fix the order of the calls.
      using Fields = std::tuple<decltype(field.template operator()<i>())...>;
      return record_like(x, Fields{field.template operator()<i>()...});
    }(field_numbers_t<X>());
  } else if constexpr (OrderedMap<X>) {
    using Value = decltype(descend(x.begin()->second, ys.begin()->second...));
    std::map<typename X::key_type, Value, typename X::key_compare> items(x.key_comp());
    auto next = x.begin();
    const auto add = [&](const auto&... children) {
      items.emplace_hint(items.end(), (next++)->first, descend(children...));
    };
    for_each_item(operation, add, x, ys...);
    return items;
  } else {
    std::vector<decltype(descend(*std::begin(x), *std::begin(ys)...))> items;
    const auto add = [&](const auto&... children) { items.push_back(descend(children...)); };
    for_each_item(operation, add, x, ys...);
    return items;
  }
}

template <Leaf X>
[[nodiscard]] Handle leaf_handle(const X& x) {
  if constexpr (TensorLike<X>) {
    return handle_of(x);
  } else {
    return Access::peek(x);
  }
}

/// The tensor that holds `value`, whose element type must be that of `like`.
template <Leaf X>
[[nodiscard]] auto leaf_like([[maybe_unused]] const X& like, Handle value) {
  if constexpr (TensorLike<X>) {
    return wrap<value_t<X>>(std::move(value));
  } else {
    return Access::make<X>(Access::dtype(like), std::move(value));
  }
}

/// The values in structures, in order.
template <class... Xs>
[[nodiscard]] std::vector<Handle> handles_of(const Xs&... xs) {
  std::vector<Handle> values;
  if constexpr (check_structures<Xs...>()) {
    values.reserve(sizeof...(Xs));
    [[maybe_unused]] const auto add = [&](const auto& x) { values.push_back(leaf_handle(x)); };
    (for_each_leaf("", add, xs), ...);
  }
  return values;
}

/// The values in `x`, in the order of those of `like`. Throws `ValueError`, which names the
/// `operation`, if the two differ in a length or a key.
template <class Like, class X>
[[nodiscard]] std::vector<Handle> handles_like(const char* operation, const Like& like,
                                               const X& x) {
  std::vector<Handle> values;
  if constexpr (check_alike<Like, X>()) {
    const auto add = [&](const auto&, const auto& leaf) { values.push_back(leaf_handle(leaf)); };
    for_each_leaf(operation, add, like, x);
  }
  return values;
}

/// The inverse of `handles_of`: a structure of tensors that nests as `like` does, and has its
/// element types. The shapes may differ.
template <class X>
[[nodiscard]] auto rebuild(const X& like, std::vector<Handle> values) {
  auto next = values.begin();
  const auto take = [&](const auto& leaf) { return leaf_like(leaf, std::move(*next++)); };
  return map_leaves("", take, like);
}

/// What `rebuild` gives: `X` with tensors for its expressions, and values for its references.
template <class X>
using rebuilt_t = decltype(rebuild(std::declval<const X&>(), {}));

}  // namespace detail
}  // namespace kiln
