// `x(...)`, read and assigned to. Each list of kinds of subscripts is a template's instance, so
// only `int32_t` and `float` tensors take three subscripts, and the others two.

#include <stdexcept>

#include "pairs.hpp"

namespace replay {
namespace {

template <class T>
using Selection = decltype(std::declval<kl::Tensor<T>&>()());

template <class T>
constexpr std::size_t most_subscripts =
    std::is_same_v<T, std::int32_t> || std::is_same_v<T, float> ? 3 : 2;

/// `x(chosen..., the arguments from number i on)`. Assigning to what it returns writes to `x`.
template <class T, class... Chosen>
Selection<T> select(kl::Tensor<T>& x, const Step& s, std::size_t i, const Chosen&... chosen) {
  if (i == s.size()) return x(chosen...);
  if constexpr (sizeof...(Chosen) < most_subscripts<T>) {
    const std::string& word = s.word(i);
    if (word == "...") return select(x, s, i + 1, chosen..., kl::ellipsis);
    if (word == "newaxis") return select(x, s, i + 1, chosen..., kl::newaxis);
    if (word.find(':') != std::string::npos) return select(x, s, i + 1, chosen..., s.slice(i));
    if (!s.is_tensor(i)) return select(x, s, i + 1, chosen..., s.integer(i));
    if (s.value(i).type == Type::boolean) return select(x, s, i + 1, chosen..., s.mask(i));
    return select(x, s, i + 1, chosen..., s.indices(i));
  } else {
    throw std::invalid_argument("there are too many subscripts for the type");
  }
}

/// `subscript X SUBSCRIPTS...`
Value subscript(const Step& s) {
  return with_type<any>(s.value(0).type,
                        [&]<class T>() { return result(select(s.value(0).as<T>(), s, 1)); });
}

/// `assign X Y SUBSCRIPTS...`
Value assign(const Step& s) {
  return with_type<any>(s.value(0).type, [&]<class T>() {
    kl::Tensor<T>& x = s.value(0).as<T>();
    constexpr Kinds kinds = kind_of<T> == complexes ? any : ordered;
    return with_operand<kinds, Mixing::every_pair, T>(s, 1, [&](const auto& y) {
      select(x, s, 2) = y;
      return result(x);
    });
  });
}

/// A compound assignment to `x(...)`, or with no subscripts to `x` itself, from a tensor of its
/// type.
#define COMPOUND_ROW(name, kinds, symbol)                        \
  Row {                                                          \
    #name, [](const Step& s) {                                   \
      return with_type<kinds>(s.value(0).type, [&]<class T>() {  \
        kl::Tensor<T>& x = s.value(0).as<T>();                   \
        if (s.size() == 2) return result(x symbol s.like(x, 1)); \
        select(x, s, 2) symbol s.like(x, 1);                     \
        return result(x);                                        \
      });                                                        \
    }                                                            \
  }

}  // namespace

std::vector<Row> subscript_rows() {
  return {
      {"subscript", subscript},
      {"assign", assign},
      COMPOUND_ROW(add_to, any, +=),
      COMPOUND_ROW(subtract_from, reals, -=),
      COMPOUND_ROW(multiply_by, reals, *=),
      COMPOUND_ROW(xor_with, bits, ^=),
  };
}

}  // namespace replay
