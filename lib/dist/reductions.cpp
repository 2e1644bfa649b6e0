#include <array>
#include <complex>
#include <map>

#include "dist/call.hpp"
#include "kiln/operators.hpp"
#include "kiln/reduce.hpp"
#include "runtime/support/floating_point.hpp"

namespace kiln::detail::collective {
namespace {

using dist::Op;

std::string call_text(const char* collective, Op op) {
  constexpr std::array names{"sum", "prod", "min", "max", "mean"};
  return fmt::format("{}({})", collective, names.at(static_cast<std::size_t>(op)));
}

void check_type(const std::string& text, Op op, DType dtype) {
  const bool orders = op == Op::min || op == Op::max;
  if ((orders && is_complex(dtype)) || (op == Op::mean && !is_float(real_type(dtype)))) {
    fail<ValueError>("{} is not defined for elements of {}", text, type_name(dtype));
  }
}

/// Combines the rows of `x` into one, of the same element type.
Handle combine_rows(const Handle& x, Op op) {
  constexpr std::array reductions{ops::sum, ops::prod, ops::min, ops::max, ops::mean};
  Handle combined = reductions.at(static_cast<std::size_t>(op))(x, 0, {});
  return ops::convert("all_reduce", Term(std::move(combined)), element_type(x));
}

std::vector<Part> even_parts(std::int64_t rows, int size) {
  std::vector<Part> parts(size);
  for (int rank = 0; rank < size; ++rank) parts[rank] = even_part(rows, rank, size);
  return parts;
}

/// Takes `x` to have this shape, sends each rank its part of the rows, and combines what comes.
/// Kiln's own kernels do that, so every element type and operation means what it does elsewhere.
Handle scatter_and_combine(Call& call, const Handle& x, const Shape& shape, Op op) {
  const std::vector<Part> parts = even_parts(shape[0], call.size());
  const std::int64_t row = row_bytes(shape, element_type(x));
  const std::int64_t rows = parts[call.rank()].count;
  const Unwritten all = call.incoming({call.size(), rows * row / size_of(element_type(x))});
  const std::byte* mine = call.outgoing(x);
  std::vector<Send> sends;
  std::vector<Receive> receives;
  for (int peer = 0; peer < call.size(); ++peer) {
    sends.push_back({peer, mine + (parts[peer].first * row), parts[peer].count * row});
    receives.push_back({peer, all.data + (peer * rows * row), rows * row});
  }
  call.transport().exchange(sends, receives);
  return ops::reshape(combine_rows(all.value, op), with_rows(shape, rows));
}

bool is_linear(Op op) { return op == Op::sum || op == Op::mean; }

template <class T>
Handle divided(const Handle& x, int divisor) {
  return handle_of(wrap<T>(x) / divisor);
}

/// The sum or mean by MPI's or NCCL's own algorithms, which suit the network.
Handle sum_in_transport(Call& call, const Handle& x, Op op) {
  const DType dtype = element_type(x);
  const Unwritten sum = call.incoming(shape_of(x));
  const std::byte* mine = call.outgoing(x);
  const runtime::DefaultFloats floats;  // MPI adds on this thread
  call.transport().sum(mine, sum.data, size_of(x) * (is_complex(dtype) ? 2 : 1), real_type(dtype));
  Handle total = call.delivered(sum.value);
  if (op == Op::sum) return total;
  if (dtype == DType::f32) return divided<float>(total, call.size());
  if (dtype == DType::f64) return divided<double>(total, call.size());
  if (dtype == DType::c64) return divided<std::complex<float>>(total, call.size());
  return divided<std::complex<double>>(total, call.size());
}

Handle reduce_everywhere(Call& call, const Handle& x, Op op) {
  if (is_linear(op) && size_of(element_type(x)) >= 4) return sum_in_transport(call, x, op);
  const Handle part = scatter_and_combine(call, x, size_of(x), op);
  const Handle whole = gather_parts(call, part, even_parts(size_of(x), call.size()));
  return ops::reshape(call.delivered(whole), shape_of(x));
}

/// Throws on every rank unless their lists have the same types in the same order.
void agree_on_list(const Communicator& ranks, const std::vector<Handle>& xs, Op op) {
  const std::string text = call_text("all_reduce", op);
  std::string types;
  for (const Handle& x : xs) types.append(type_name(element_type(x))) += to_string(shape_of(x));
  Intent mine(fmt::format("{} of {} tensors", text, xs.size()));
  mine.digest = std::hash<std::string>{}(types);
  const auto is_same = [&](const Intent& other) { return other.digest == mine.digest; };
  if (std::ranges::all_of(agree(ranks, mine), is_same)) return;
  for (std::size_t i = 0; i < xs.size(); ++i) {
    agree(ranks, Intent(fmt::format("{}, tensor {}", text, i), xs[i]));
  }
}

/// Reduces tensors of one element type as a single one.
void reduce_packed(const GroupRef& group, const std::vector<Handle*>& xs, Op op) {
  std::vector<Handle> flat(xs.size());
  std::ranges::transform(xs, flat.begin(), [](const Handle* x) { return ops::flatten(*x); });
  const Handle packed = all_reduce(group, ops::concatenate(std::move(flat), 0), op);
  Part next;
  for (Handle* x : xs) {
    next = {end_of(next), size_of(*x)};
    *x = to_device(ops::reshape(take_rows(packed, next), shape_of(*x)), device_of(*x));
  }
}

Handle all_reduce_as(const std::string& text, const GroupRef& group, const Handle& x, Op op) {
  Call call(*group, text, x);
  check_type(text, op, element_type(x));
  if (call.alone()) return x;
  if (is_differentiated(x) && !is_linear(op)) {
    // The gradient depends on every rank's value.
    const Handle all = all_gather(group, ops::reshape(x, {1, size_of(x)}));
    return ops::reshape(combine_rows(all, op), shape_of(x));
  }
  return with_transpose(x, reduce_everywhere(call, x, op), [group, op](const Handle& gradient) {
    return all_reduce_gradient(group, gradient, op);
  });
}

}  // namespace

Handle all_reduce(const GroupRef& group, const Handle& x, Op op) {
  return all_reduce_as(call_text("all_reduce", op), group, x, op);
}

Handle all_reduce_gradient(const GroupRef& group, const Handle& gradient, Op op) {
  return all_reduce_as(call_text("all_reduce", op) + " in a backward pass", group, gradient, op);
}

std::vector<Handle> all_reduce(const GroupRef& group, std::vector<Handle> xs, Op op) {
  agree_on_list(group->ranks, xs, op);
  std::map<DType, std::vector<Handle*>> by_type;
  for (Handle& x : xs) by_type[element_type(x)].push_back(&x);
  for (const auto& [dtype, tensors] : by_type) {
    check_type(call_text("all_reduce", op), op, dtype);
    if (!is_alone(*group, *tensors.front())) reduce_packed(group, tensors, op);
  }
  return xs;
}

Handle reduce_scatter(const GroupRef& group, const Handle& x, Op op) {
  const std::string text = call_text("reduce_scatter", op);
  Call call(*group, text, x);
  row_count(text, x);
  check_type(text, op, element_type(x));
  if (call.alone()) return x;
  if (is_differentiated(x)) return shard(group, all_reduce(group, x, op));
  return call.delivered(scatter_and_combine(call, x, shape_of(x), op));
}

}  // namespace kiln::detail::collective
