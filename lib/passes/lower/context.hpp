#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "ir/kernel/builder.hpp"
#include "ir/kernel/program.hpp"
#include "ir/target.hpp"
#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

using kernel::no_value;
using kernel::Value;

/// One kernel as it is being written, with its arguments. The plan knows every size exactly; this
/// is where sizes become parameters, so that the kernel serves others like them.
class Context {
 public:
  Context(const LoopNest& loops, int group_size, const ir::Target& target);

  /// Integers of the index type: a constant; an extent or stride, which is a constant only if it is
  /// tiny; and a start or shift, and a count that a schedule chose, which never are.
  Value number(std::int64_t value) { return b.integer(index_type, value); }
  Value size(std::int64_t value);
  Value shift(std::int64_t value) {
    return parameter(Use::shift, ir::Literal::integer(index_type, value));
  }
  Value count(std::int64_t value) {
    return parameter(Use::count, ir::Literal::integer(index_type, value), ++counts_);
  }
  /// value / divisor, for a value that is not negative. The divisor is a size, or else a count.
  Value divide(Value value, std::int64_t divisor, bool is_size = true);
  /// Where an axis ends: at its extent, or at its limit if it has one.
  Value end_of(ir::Var axis);
  /// Whether the kernel may know that to be a multiple of `count`.
  [[nodiscard]] bool ends_on_multiple(ir::Var axis, std::int64_t count) const;
  /// min(first + length, limit), without overflow.
  Value end_of(Value first, Value length, Value limit) {
    return b.add(first, b.compute(ScalarOp::min, {length, b.sub(limit, first)}));
  }

  Value scalar(std::uint32_t index, DType dtype);
  void define(std::uint32_t scalar, Value value) { scalars_[scalar] = value; }
  /// Whether the nest both loads from a buffer and stores to it.
  [[nodiscard]] bool is_updated(BufferId buffer) const;
  /// The kernel's array for a buffer of the nest.
  std::uint32_t array(BufferId buffer, bool written);
  /// Makes that array one on chip.
  void allocate(const Allocate& on_chip);
  [[nodiscard]] bool is_private(BufferId buffer) const { return private_.contains(buffer); }
  [[nodiscard]] bool is_on_chip(BufferId buffer) const { return on_chip_.contains(buffer); }

  /// The kernel with its arguments; its `buffers` are those of the nest.
  ir::Launch finish(std::string name);

  const LoopNest& loops;
  const Nest& nest;
  const ir::IndexPool& pool;
  const ir::Target& target;
  DType index_type;
  kernel::Builder b;

 private:
  /// Numbers of different uses are not merged, or a chance equality would make a new kernel.
  enum class Use : std::uint8_t { size, shift, count, multiplier, exponent };

  Value parameter(Use use, ir::Literal value, std::int64_t owner = 0);

  ir::Launch launch_;
  std::size_t spare_parameters_;
  std::int64_t counts_ = 0;
  std::map<std::tuple<Use, std::uint64_t, std::int64_t>, Value> parameters_;
  std::map<std::uint32_t, Value> scalars_;
  std::map<BufferId, std::uint32_t> arrays_;
  std::set<BufferId> private_, on_chip_;
};

}  // namespace kiln::detail::passes
