// What follows from the table of operations.

#include "ir/operation.hpp"

#include <gtest/gtest.h>

#include "ir/graph.hpp"
#include "ir/operation_table.hpp"

namespace kiln::detail::ir {
namespace {

template <class T>
void change(T& value) {
  if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
    value = static_cast<T>(value == T{});
  } else if constexpr (std::is_integral_v<T>) {
    ++value;
  } else if constexpr (std::is_same_v<T, Literal>) {
    ++value.bits;
  } else if constexpr (std::is_same_v<T, Subgraph>) {
    change(value.graph);
  } else if constexpr (std::is_same_v<T, Box>) {
    change(value.starts.back());
  } else if constexpr (requires { value.size(); }) {
    value.resize(value.size() + 1);
  } else {
    value = std::make_shared<typename T::element_type>();
  }
}

TEST(Operations, DifferInEveryFieldButThoseBoundAtRunTime) {
  int fields = 0;
  table::for_each_operation([&]<class Op>(const Op& plain) {
    EXPECT_TRUE(same_operation(plain, plain));
    Op changed = plain;
    table::for_each_field(changed, [&]<class F, class T>(const F& field, T& member) {
      const T before = member;
      change(member);
      const bool is_bound_at_run_time = (std::is_same_v<Op, op::Scalar> && field.name == "value") ||
                                        F::style == table::Style::hidden;
      EXPECT_EQ(same_operation(plain, changed), is_bound_at_run_time)
          << name_of(plain) << ' ' << field.name;
      member = before;
      ++fields;
    });
  });
  EXPECT_GT(fields, 60);
}

TEST(Operations, AreComparedByWhatTheyPointTo) {
  const auto call = [](std::int64_t offset) {
    ProductCall product{op::Matmul{}};
    product.operands[1].offset = offset;
    return op::LibraryCall{.product = std::make_shared<ProductCall>(product)};
  };
  EXPECT_TRUE(same_operation(call(4), call(4)));
  EXPECT_FALSE(same_operation(call(4), call(8)));
}

TEST(Operations, HaveRowsThatListEveryField) {
  static_assert(table::has_only<op::Roll>(std::make_index_sequence<2>{}));
  static_assert(!table::has_only<op::Roll>(std::make_index_sequence<1>{}));
  static_assert(!table::has_only<op::Conv>(std::make_index_sequence<7>{}));
  static_assert(!table::has_only<op::Loop>(std::make_index_sequence<2>{}));
  EXPECT_EQ(name_of(op::Conv{op::ConvKind::backward_data}), "conv.backward_data");
  EXPECT_EQ(name_of(op::Scan{Combiner::argmax}), "invalid");
}

}  // namespace
}  // namespace kiln::detail::ir
