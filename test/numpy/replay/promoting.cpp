#include "pairs.hpp"

namespace replay {
namespace {

Value astype(const Step& s) {
  return with_type<any>(s.value(0).type, [&]<class T>() {
    const kl::Tensor<T>& x = s.value(0).as<T>();
    return with_type<any>(s.type(1), [&]<class U>() { return result(kl::astype<U>(x)); });
  });
}

Value matmul(const Step& s) {
  return with_type<numbers>(s.value(0).type, [&]<class T>() {
    const kl::Tensor<T>& x = s.value(0).as<T>();
    return with_type<numbers>(s.value(1).type, [&]<class U>() {
      return result(kl::matmul(x, std::as_const(s.value(1).as<U>())));
    });
  });
}

}  // namespace

std::vector<Row> promoting_rows() {
  return {
      PAIR_ROW(add, any, every_pair, a + b),
      PAIR_ROW(less, ordered, every_pair, a < b),
      {"astype", astype},
      {"matmul", matmul},
  };
}

}  // namespace replay
