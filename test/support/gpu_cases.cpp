#include "support/gpu_cases.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "ir/interpret/scalar.hpp"
#include "ir/kernel/builder.hpp"
#include "ir/scalar_ops.hpp"
#include "ir/type.hpp"

namespace kiln::detail::test {
namespace {

using enum DType;
using ir::Literal;
using kernel::Ordering;
using kernel::Space;
using kernel::Value;

constexpr std::array real_types{boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64};
constexpr int group_size = 64;
constexpr int edge_count = 48;

DType unsigned_like(DType dtype) {
  return std::array{u8, u16, u32, u32, u64}.at(size_of(dtype) / 2);
}

class CaseBuilder : public kernel::Builder {
 public:
  explicit CaseBuilder(int threads)
      : Builder(group_size),
        threads(threads),
        id(add(mul(group_id(), number(group_size)), thread_id())) {}

  Value number(std::int64_t value) { return integer(i32, value); }

  std::uint32_t global(const std::vector<Literal>& values, bool written = false) {
    const DType dtype = values.front().dtype;
    std::vector<std::byte>& bytes = case_.arrays.emplace_back(values.size() * size_of(dtype));
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&bytes[i * size_of(dtype)], &values[i].bits, size_of(dtype));
    }
    return array({.element = dtype, .written = written});
  }

  Value given(Literal value) {
    case_.parameters.push_back(value);
    return parameter(value.dtype);
  }

  void result(Value value, const std::string& what, bool exact = true, bool either_zero = false) {
    const DType dtype = type(value).element;
    case_.rows.push_back({what, dtype, exact, either_zero});
    results_.push_back(cast(bitcast(value, unsigned_like(dtype)), u64));
  }

  Case finish(const std::string& name) {
    const std::uint32_t out = global(std::vector(results_.size() * threads, Literal{u64}), true);
    for (std::size_t row = 0; row < results_.size(); ++row) {
      store({out}, id, static_cast<std::int64_t>(row) * threads, results_[row]);
    }
    case_.kernel = Builder::finish(name);
    case_.groups = threads / group_size;
    return case_;
  }

  const int threads;
  const Value id;

 private:
  Case case_;
  std::vector<Value> results_;
};

std::vector<Literal> edges(DType dtype) {
  std::vector<Literal> values{Literal::lowest(dtype), Literal::highest(dtype)};
  if (is_float(dtype)) {
    const bool wide = dtype == f64;
    for (const double size :
         {0.0, 1.0, 0.5, 2.5, 128.0, 0x1p31, 0x1p63, 0.1, 3.0, 1e-5, wide ? 5e-324 : 1e-45,
          wide ? 1.7976931348623157e308 : 0x1.fffffep127}) {
      values.push_back(Literal::floating(dtype, size));
      values.push_back(Literal::floating(dtype, -size));
    }
    // Among them are ties and limits of the 16-bit floats and of the integers.
    for (const double value :
         {std::nan(""), 1.5,           0.75,         10.3,    88.5,      255.9,
          65504.0,      65519.9,       65520.0,      0x1p32,  0x1p64,    0x1.002p0,
          0x1.006p0,    0x1.01p0,      0x1.03p0,     0x1p-25, 0x1.8p-24, 0x1.0002p-25,
          6.1e-5,       0x1.fffffep30, 0x1.000002p0, -32768.7}) {
      values.push_back(Literal::floating(dtype, value));
    }
    return values;
  }
  for (const std::int64_t value : {0, 1, -1, 2, -2, 3, 7, -7, 8, 15, 16, 31, 32, 33, 63, 64, 65}) {
    values.push_back(Literal::integer(dtype, value));
  }
  values.push_back(Literal::integer(dtype, (std::int64_t{1} << 53) + (1 << 29) + 1));
  for (std::uint64_t x = 1; values.size() < edge_count;) {
    x = x * 6364136223846793005U + 1442695040888963407U;
    values.push_back(Literal::integer(dtype, static_cast<std::int64_t>(x) >> (x >> 59)));
  }
  return values;
}

/// Each pair of edge values goes to one thread.
void add_operations(CaseBuilder& b, DType dtype) {
  const std::uint32_t values = b.global(edges(dtype));
  const Value x = b.load({values}, b.remainder(b.id, edge_count));
  const Value y = b.load({values}, b.quotient(b.id, edge_count));
  const Value z = b.load({values}, b.remainder(b.quotient(b.id, 7), edge_count));
  for (const DType to : real_types) {
    const std::string pair = fmt::format("{} to {}", ir::name_of(dtype), ir::name_of(to));
    b.result(b.cast(x, to), "cast " + pair);
    if (size_of(to) == size_of(dtype) && to != boolean)
      b.result(b.bitcast(x, to), "bitcast " + pair);
  }
  for (const ir::ScalarOpInfo& info : ir::scalar_ops().subspan(2)) {
    if (!ir::accepts(info.domain, dtype) || info.op == ScalarOp::complex) continue;
    if (is_half(dtype) && info.op > ScalarOp::add) continue;
    std::vector operands{x, y, z};
    operands.resize(info.arity);
    if (info.op == ScalarOp::select) operands[0] = b.less(x, y);
    if (info.op == ScalarOp::ldexp) operands[1] = b.mul(b.cast(y, i32), b.number(3));
    if (info.op == ScalarOp::copysign) operands[1] = b.select(b.equal(y, y), y, b.like(y, 1));
    b.result(b.compute(info.op, operands), fmt::format("{} {}", info.name, ir::name_of(dtype)),
             ir::is_exactly_rounded(info.op, dtype),
             info.op == ScalarOp::min || info.op == ScalarOp::max || info.op == ScalarOp::tgamma);
  }
  if (dtype == f32 || dtype == f64) b.result(b.add(b.mul(x, z), y), "an uncontracted product");
  for (const Literal value : {edges(dtype)[0], edges(dtype)[1], edges(dtype)[edge_count - 2]}) {
    b.result(b.constant(value), fmt::format("constant {}", ir::name_of(dtype)));
  }
}

std::vector<Literal> ramp(DType dtype, int count) {
  std::vector<Literal> values;
  for (int i = 0; i < count; ++i) {
    values.push_back(Literal::integer(dtype, dtype == boolean ? i % 3 : (i * 37 % 251) - 100));
  }
  return values;
}

/// Reverses the lanes of a vector on its way through a global and a shared array.
void add_vector_round_trip(CaseBuilder& b, std::uint32_t from, std::uint32_t to, DType dtype,
                           int lanes, bool streaming, Value mask) {
  const Value index = b.mul(b.id, b.number(16));
  const Value loaded = b.load({from, 1, true, streaming}, index, lanes % 16, lanes, mask);
  std::vector<Value> reversed;
  for (int lane = lanes - 1; lane >= 0; --lane) reversed.push_back(b.extract(loaded, lane));
  b.store({to, 1, true, streaming}, index, 0, b.pack(reversed), mask);
  const std::string what = fmt::format("{}x{}", ir::name_of(dtype), lanes);
  b.result(b.load({to}, index), "the first lane of " + what);
  b.result(b.load({to}, b.cast(index, i64), lanes - 1), "the last lane of " + what);
  b.result(reversed[lanes / 2], "a loaded lane of " + what);
}

void add_warps_and_waiting(CaseBuilder& b) {
  const Value lane = b.remainder(b.mul(b.id, b.number(5)), 32);
  for (const DType dtype : real_types) {
    const Value value = b.load({b.global(ramp(dtype, b.threads))}, b.id);
    b.result(b.shuffle(value, lane), fmt::format("shuffle {}", ir::name_of(dtype)));
  }
  b.result(b.ballot(b.less(lane, b.number(11))), "ballot");
  b.result(b.match(b.mul(b.id, b.id), 5), "match");

  // Groups take tickets, and each adds one to what the one before it published.
  const std::uint32_t flags = b.global(std::vector(b.threads, Literal{u32}), true);
  const std::uint32_t chain = b.global(std::vector(b.threads, Literal{i64}), true);
  const std::uint32_t tickets = b.global({Literal{i32}}, true);
  const Value excess = b.variable(b.integer(i64, 0));
  b.if_then(b.equal(b.thread_id(), b.number(0)), [&] {
    const Value ticket = b.atomic(ScalarOp::add, tickets, b.number(0), b.number(1));
    b.if_then(b.less(b.number(0), ticket), [&] {
      const kernel::Access acquire{.array = flags, .ordering = Ordering::acquire};
      b.loop([&] { b.break_if(b.cast(b.load(acquire, ticket), boolean)); });
    });
    const Value before = b.load({chain}, ticket);
    b.store({chain}, ticket, 1, b.add(before, b.like(before, 1)));
    b.store({.array = flags, .ordering = Ordering::release}, ticket, 1, b.integer(u32, 1));
    b.set(excess, b.sub(before, b.cast(ticket, i64)));
  });
  b.result(b.get(excess), "a chain of releases");
}

}  // namespace

Case integer_operations() {
  CaseBuilder b(edge_count * edge_count);
  for (const DType dtype : real_types) {
    if (!is_float(dtype)) add_operations(b, dtype);
  }
  return b.finish("integers");
}

Case float_operations(DType dtype) {
  CaseBuilder b(edge_count * edge_count);
  add_operations(b, dtype);
  if (dtype == f32) {
    add_operations(b, f16);
    add_operations(b, bf16);
  }
  return b.finish("exp");  // a name that both languages have taken
}

Case accesses() {
  CaseBuilder b(2 * group_size);
  const Value mask = b.cast(b.remainder(b.id, 3), boolean);
  for (const DType dtype : real_types) {
    const std::string name(ir::name_of(dtype));
    const std::uint32_t from = b.global(ramp(dtype, 16 * b.threads));
    const std::uint32_t to = b.global(ramp(dtype, 16 * b.threads), true);
    for (int lanes = 1; lanes * size_of(dtype) <= 16; lanes *= 2) {
      add_vector_round_trip(b, from, to, dtype, lanes, lanes % 4 == 1 || lanes == 4, mask);
    }
    add_vector_round_trip(b, from, to, dtype, 16 / size_of(dtype), false, kernel::no_value);
    b.prefetch(from, b.id, 1 << 30);
    b.result(b.load({from}, b.number(-(1 << 30)), 0, 1, b.less(b.id, b.number(0))),
             "masked " + name);
    const Value own = b.mul(b.id, b.number(16));
    const Value value =
        b.given(dtype == boolean ? Literal{dtype, 1} : edges(dtype)[edge_count - 1]);
    b.store({.array = to, .ordering = Ordering::relaxed}, own, 0, value);
    b.result(b.load({.array = to, .ordering = Ordering::relaxed}, own), "parameter " + name);
  }
  return b.finish("accesses");
}

Case atomics() {
  CaseBuilder b(2 * group_size);
  const Value first = b.equal(b.thread_id(), b.number(0));
  const Value mask = b.cast(b.remainder(b.id, 5), boolean);
  std::vector<std::function<void()>> updates;
  std::vector<std::function<void()>> reads;
  for (const DType dtype : {i32, i64, u32, u64, f32, f64}) {
    const Value value = b.load({b.global(ramp(dtype, b.threads))}, b.id);
    const std::array arrays{b.global(ramp(dtype, 3 * b.threads), true),
                            b.array({Space::shared, dtype, 3 * b.threads, true})};
    for (const std::uint32_t array : arrays) {
      int column = 0;
      for (const ScalarOp op : {ScalarOp::add, ScalarOp::min, ScalarOp::max}) {
        const std::string what = fmt::format("atomic {} {}", ir::info(op).name, ir::name_of(dtype));
        const Value cell = b.add(b.mul(b.group_id(), b.number(3)), b.number(column++));
        b.store({array}, cell, 0, b.like(value, 7), first);
        b.result(b.atomic(op, array, cell, value, first), "the old value of " + what);
        updates.emplace_back([=, &b] { b.atomic(op, array, cell, value, mask); });
        reads.emplace_back([=, &b] { b.result(b.load({array}, cell), what); });
      }
    }
  }
  for (const auto& phase : {updates, reads}) {
    b.barrier();
    for (const auto& step : phase) step();
  }
  return b.finish("atomics");
}

Case control_flow(const ir::Target& target) {
  CaseBuilder b(8 * group_size);
  const Value n = b.variable(b.add(b.id, b.number(1)));
  const Value steps = b.variable(b.number(0));
  b.loop([&] {
    b.break_if(b.equal(b.get(n), b.number(1)));
    b.if_then(
        b.cast(b.remainder(b.get(n), 2), boolean),
        [&] { b.set(n, b.add(b.mul(b.get(n), b.number(3)), b.number(1))); },
        [&] { b.set(n, b.quotient(b.get(n), 2)); });
    b.set(steps, b.add(b.get(steps), b.number(1)));
  });
  b.result(b.get(steps), "Collatz steps");

  const std::uint32_t local = b.array({Space::local, i64, 8, true});
  b.for_range(b.integer(i64, -8), b.integer(i64, 0), b.integer(i64, 1),
              [&](Value i) { b.store({local}, i, 8, b.mul(i, b.cast(b.id, i64))); });
  b.result(b.load({local}, b.remainder(b.id, 8)), "a local array");

  const std::uint32_t shared = b.array({Space::shared, f32, 4 * group_size, true});
  const Value sum = b.variable(b.cast(b.id, f32));
  b.for_range(b.number(1), b.given(Literal{i32, 9}), b.number(3), [&](Value i) {
    const Value own = b.get(sum);
    const Value other = b.remainder(b.add(b.thread_id(), i), group_size);
    b.store({shared, 1, true}, b.mul(b.thread_id(), b.number(4)), 0,
            b.pack({own, b.add(own, own), own, own}));
    b.barrier();
    b.set(sum, b.add(own, b.load({shared}, b.mul(other, b.number(4)), 1)));
    b.barrier();
  });
  b.result(b.get(sum), "barriers in a loop");
  if (target.warp_size > 1) add_warps_and_waiting(b);
  return b.finish("control");
}

}  // namespace kiln::detail::test
