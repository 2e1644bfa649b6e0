#include "passes/lower/context.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <memory>

#include <ranges>
#include "passes/loops/sizes.hpp"

namespace kiln::detail::passes {
namespace {

/// 32 bits if every step of every index fits, with room for a tile that overhangs.
DType index_type_for(const Nest& nest) {
  constexpr std::int64_t limit = (std::int64_t{1} << 31) - (std::int64_t{1} << 27);
  const ir::IndexPool& pool = nest.indices;
  const auto fits = [&](ir::Index index) { return pool.magnitude(index) < limit; };
  bool narrow =
      std::ranges::all_of(nest.stores, fits, &Store::address) &&
      std::ranges::all_of(nest.buffers, [](const Buffer& buffer) { return buffer.count < limit; });
  for (TermId id = 0; id < nest.size(); ++id) {
    const bool is_bound = nest[id].kind == Term::Kind::within;
    narrow = narrow && fits(nest[id].index) && (!is_bound || nest[id].imm < limit);
  }
  for (ir::Var var = 0; var < pool.variable_count(); ++var)
    narrow = narrow && pool.extent(var) < limit;
  return narrow ? DType::i32 : DType::i64;
}

std::size_t spare_parameters(const Nest& nest, const ir::Target& target) {
  const auto available = static_cast<std::size_t>(target.argument_bytes / 8);
  return available - std::min(available, nest.argument_count());
}

}  // namespace

Context::Context(const LoopNest& loops, int group_size, const ir::Target& target)
    : loops(loops),
      nest(*loops.nest),
      pool(nest.indices),
      target(target),
      index_type(index_type_for(nest)),
      b(group_size),
      spare_parameters_(spare_parameters(nest, target)) {}

Value Context::parameter(Use use, ir::Literal value, std::int64_t owner) {
  const auto [known, added] = parameters_.try_emplace({use, value.bits, owner}, no_value);
  if (!added) return known->second;
  if (spare_parameters_ == 0) return known->second = b.constant(value);
  --spare_parameters_;
  launch_.parameters.emplace_back(value);
  return known->second = b.parameter(value.dtype);
}

Value Context::size(std::int64_t value) {
  return is_tiny(value) ? number(value)
                        : parameter(Use::size, ir::Literal::integer(index_type, value));
}

Value Context::end_of(ir::Var axis) {
  const auto limit = nest.limits.find(axis);
  if (limit == nest.limits.end()) return size(pool.extent(axis));
  const Value extent = b.cast(scalar(limit->second.scalar, DType::i64), index_type);
  return b.mul(extent, size(limit->second.factor));
}

bool Context::ends_on_multiple(ir::Var axis, std::int64_t count) const {
  return known_factor(pool.extent(axis)) % count == 0 && !nest.limits.contains(axis);
}

// A 32-bit division is a multiplication by a reciprocal that is rounded up. The reciprocal has 33
// bits, and adding the value back supplies its top one.
Value Context::divide(Value value, std::int64_t divisor, bool is_size) {
  if (is_size && is_tiny(divisor)) return b.quotient(value, divisor);
  if (index_type == DType::i64) {
    const Value by = b.cast(is_size ? size(divisor) : count(divisor), DType::u64);
    return b.cast(b.compute(ScalarOp::div, {b.cast(value, DType::u64), by}), index_type);
  }
  const auto d = static_cast<std::uint64_t>(divisor);
  const auto exponent = static_cast<std::uint64_t>(std::bit_width(d - 1));
  const std::uint64_t multiplier = ((((std::uint64_t{1} << exponent) - d) << 32) / d) + 1;
  const std::int64_t owner = is_size ? divisor : -++counts_;
  const Value x = b.cast(value, DType::u32);
  const Value high =
      b.compute(ScalarOp::mul_hi, {x, parameter(Use::multiplier, {DType::u32, multiplier}, owner)});
  // The mask tells the back end that the shift needs no guard.
  const Value count = b.compute(
      ScalarOp::bit_and, {parameter(Use::exponent, {DType::u32, exponent}, owner), b.like(x, 31)});
  return b.cast(b.compute(ScalarOp::shr, {b.add(high, x), count}), index_type);
}

Value Context::scalar(std::uint32_t index, DType dtype) {
  const auto [known, added] = scalars_.try_emplace(index, no_value);
  if (added) {
    launch_.parameters.emplace_back(ir::ScalarArgument{index});
    known->second = b.parameter(dtype);
  }
  return known->second;
}

bool Context::is_updated(BufferId buffer) const {
  const auto is_read = [&](TermId id) {
    return nest[id].kind == Term::Kind::load && nest[id].buffer == buffer;
  };
  return std::ranges::count(nest.stores, buffer, &Store::buffer) > 0 &&
         std::ranges::any_of(std::views::iota(TermId{0}, nest.size()), is_read);
}

std::uint32_t Context::array(BufferId buffer, bool written) {
  const auto [known, added] = arrays_.try_emplace(buffer, 0);
  if (added) {
    launch_.buffers.push_back(buffer);
    written = written || (loops.kernels.size() == 1 && is_updated(buffer));
    known->second = b.array({.element = nest.buffers[buffer].dtype, .written = written});
  }
  return known->second;
}

void Context::allocate(const Allocate& on_chip) {
  const Buffer& buffer = nest.buffers[on_chip.buffer];
  if (!arrays_.contains(on_chip.buffer))
    arrays_[on_chip.buffer] =
        b.array({on_chip.space, buffer.dtype, buffer.count, true, on_chip.has_margins});
  on_chip_.insert(on_chip.buffer);
  if (on_chip.space == kernel::Space::local) private_.insert(on_chip.buffer);
}

ir::Launch Context::finish(std::string name) {
  launch_.kernel = std::make_shared<kernel::Kernel>(b.finish(std::move(name)));
  return std::move(launch_);
}

}  // namespace kiln::detail::passes
