#include "support/random/generator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>

#include "ir/liveness.hpp"
#include "ir/support.hpp"
#include "ir/typing/infer.hpp"
#include "passes/simplify/dead_code.hpp"

namespace kiln::test {
namespace {

using namespace ir;

struct Step {
  std::string_view feature;
  int weight;
  NodeId (*add)(Generator&, NodeId);
};

constexpr std::array all_steps{
#define KILN_STEP(name, weight) \
  Step { #name, weight, steps::name }
    KILN_STEP(map, 30),          KILN_STEP(function, 6),     KILN_STEP(cast, 4),
    KILN_STEP(iota, 2),          KILN_STEP(random, 1),       KILN_STEP(reshape, 5),
    KILN_STEP(broadcast, 4),     KILN_STEP(transpose, 6),    KILN_STEP(slice, 5),
    KILN_STEP(roll, 3),          KILN_STEP(strided, 2),      KILN_STEP(pad, 4),
    KILN_STEP(concatenate, 3),   KILN_STEP(gather, 3),       KILN_STEP(scatter, 3),
    KILN_STEP(update, 3),        KILN_STEP(reduce, 10),      KILN_STEP(normalize, 6),
    KILN_STEP(custom_reduce, 2), KILN_STEP(scan, 4),         KILN_STEP(recurrence, 2),
    KILN_STEP(custom_scan, 2),   KILN_STEP(loop, 2),         KILN_STEP(sort, 2),
    KILN_STEP(matmul, 3),        KILN_STEP(conv, 3),         KILN_STEP(gradient, 7),
    KILN_STEP(overwrite, 5),     KILN_STEP(moving_slice, 3), KILN_STEP(moving_update, 3),
    KILN_STEP(fori_loop, 3),     KILN_STEP(fourier, 3),      KILN_STEP(linalg, 2),
#undef KILN_STEP
};

}  // namespace

Features parse_features(std::string_view list) {
  Features known{"half", "complex", "empty", "large"};
  for (const Step& step : all_steps) known.emplace(step.feature);
  Features chosen = list.empty() || list.starts_with('-') ? known : Features{"map"};
  while (!list.empty()) {
    std::string_view name = list.substr(0, list.find(','));
    list.remove_prefix(std::min(name.size() + 1, list.size()));
    const bool removed = name.starts_with('-');
    name.remove_prefix(removed ? 1 : 0);
    if (!known.contains(name)) {
      detail::fail<ValueError>("no feature {}; there are {}", name, fmt::join(known, ", "));
    }
    if (removed) chosen.erase(std::string(name));
    if (!removed) chosen.emplace(name);
  }
  return chosen;
}

std::int64_t volume(const Shape& shape) {
  std::int64_t product = 1;
  for (const std::int64_t n : shape) product *= std::max<std::int64_t>(n, 1);
  return product;
}

Graph random_graph(std::uint64_t seed, const Features& features, Size size) {
  return Generator(seed, features, size).run();
}

Generator::Generator(std::uint64_t seed, const Features& features, Size size)
    : Dice(Dice(seed).bits()),
      features_(features),
      budget_(pick({60, 600, 600, 5000})),
      size_(size) {
  if (has("large") && percent(8)) budget_ = pick({40000, 40000, 140000});
  budget_ = std::min(budget_, size.elements);
  usual_dtype_ = any_dtype();
  chains_views_ = size.view_chains > 0 && percent(size.view_chains);
  if (chains_views_) budget_ = size.elements;
}

Graph Generator::run() && {
  pool_.push_back(input({usual_dtype_, chains_views_ ? awkward_shape() : any_shape()}));
  const std::int64_t most = budget_ > 5000 ? std::min<std::int64_t>(size_.steps, 6) : size_.steps;
  std::int64_t taken = 0;
  for (std::int64_t left = between(std::min<std::int64_t>(most, 2), most); left > 0; --left)
    taken += step() ? 1 : 0;
  while (taken < size_.least_steps) taken += step() ? 1 : 0;

  std::vector<bool> used(graph_.size());
  for (const Node& node : graph_.nodes) {
    for (const NodeId operand : node.operands) used[operand] = true;
  }
  graph_.outputs = {pool_.back()};
  for (const NodeId id : pool_) {
    if (percent(used[id] || id == pool_.back() ? 8 : 70)) graph_.outputs.push_back(id);
    if (percent(10))
      graph_.labels[id] = pick({"x", "x", "row sum", "7", "\"*/\n\\", "\xce\xb1\xff"});
  }
  if (size_.least_steps > 0 || chains_views_) keep_every_step();
  return detail::passes::remove_dead_code(graph_);
}

void Generator::keep_every_step() {
  for (const NodeId id : std::views::reverse(pool_)) {
    if (!live_nodes(graph_)[id]) graph_.outputs.push_back(id);
  }
}

bool Generator::step() {
  if (chains_views_ && (pool_.size() == 1 || percent(15)))
    return offer(steps::view_chain(*this, pool_.back()));
  std::vector<const Step*> choices;
  for (const Step& step : all_steps) {
    if (has(step.feature)) choices.insert(choices.end(), step.weight, &step);
  }
  const NodeId x = percent(70) ? pool_.back() : pick(pool_);
  const NodeId first_new = graph_.size();
  return !choices.empty() && offer(pick(choices)->add(*this, x)) && pool_.back() >= first_new;
}

bool Generator::offer(NodeId id) {
  const bool usable = volume(shape(id)) <= 4 * budget_ && expected_.of(id).is_mostly_known();
  if (usable) pool_.push_back(id);
  return usable;
}

NodeId Generator::add(const Operation& operation, const std::vector<NodeId>& operands,
                      const std::optional<Type>& type) {
  return graph_.add(operation, infer_type(graph_, operation, operands, type), operands);
}

NodeId Generator::map(ScalarOp op, const std::vector<NodeId>& operands) {
  return add(op::Map{op}, operands);
}

NodeId Generator::constant(DType dtype, std::int64_t value) {
  return cast(add(op::Constant{Literal::integer(real_type(dtype), value)}, {}), dtype);
}

NodeId Generator::cast(NodeId x, DType to) {
  return dtype(x) == to ? x : add(op::Map{ScalarOp::cast}, {x}, Type{to, shape(x)});
}

NodeId Generator::view(const Operation& operation, NodeId x, const Shape& shape) {
  return add(operation, {x}, Type{dtype(x), shape});
}

NodeId Generator::tuple(const Operation& operation, const std::vector<NodeId>& operands) {
  const NodeId id = add(operation, operands);
  for (std::uint32_t i = 1; i < result_count(graph_[id]); ++i) offer(add(op::Result{i}, {id}));
  return add(op::Result{0}, {id});
}

NodeId Generator::input(const Type& type) {
  return add(op::Input{inputs_++, percent(90)}, {}, type);
}

NodeId Generator::single(DType dtype) {
  const auto part = [&] {
    const Literal value = random_literal(*this, real_type(dtype));
    return percent(50) ? add(op::Constant{value}, {}) : add(op::Scalar{scalars_++, value}, {});
  };
  return is_complex(dtype) ? map(ScalarOp::complex, {part(), part()}) : part();
}

template <class Predicate>
std::optional<NodeId> Generator::earlier(Predicate suits) {
  std::vector<NodeId> choices;
  std::ranges::copy_if(pool_, std::back_inserter(choices), suits);
  if (choices.empty() || percent(25)) return {};
  return pick(choices);
}

NodeId Generator::value(const Type& wanted) {
  const auto found = earlier([&](NodeId id) { return type(id).count() == wanted.count(); });
  if (!found) return input(wanted);
  const NodeId x = cast(*found, wanted.dtype);
  if (shape(x) == wanted.shape) return x;
  return has("reshape") ? view(op::Reshape{}, x, wanted.shape) : input(wanted);
}

NodeId Generator::partner(DType dtype, const Shape& whole) {
  if (percent(20)) return single(dtype);
  const auto found =
      earlier([&](NodeId id) { return broadcast_shapes(shape(id), whole) == whole; });
  if (found && percent(70)) return cast(*found, dtype);
  if (percent(50)) return value({dtype, whole});
  Shape part;
  for (std::size_t axis = below(whole.size() + 1); axis < whole.size(); ++axis) {
    part.push_back(percent(35) ? 1 : whole[axis]);
  }
  return value({dtype, part});
}

NodeId Generator::exact_partner(DType dtype, const Shape& whole) {
  const NodeId x = partner(dtype, whole);
  return is_exact(x) ? x : input(type(x));
}

NodeId Generator::with_axis(NodeId x) {
  return shape(x).empty() ? view(op::Broadcast{}, x, {extent(1)}) : x;
}

DType Generator::any_dtype() {
  for (;;) {
    const auto dtype = percent(45) ? pick({DType::f32, DType::f32, DType::f32, DType::i32})
                                   : static_cast<DType>(below(static_cast<int>(DType::c128) + 1));
    if ((has("half") || !is_half(dtype)) && (has("complex") || !is_complex(dtype))) return dtype;
  }
}

std::int64_t Generator::extent(std::int64_t others) {
  if (has("empty") && percent(1)) return 0;
  const std::int64_t room = std::max<std::int64_t>(budget_ / std::max<std::int64_t>(others, 1), 1);
  if (percent(30)) return std::min(between(1, 6), room);
  if (percent(25)) return between(1, room);
  // Vectors, warps, groups and schedule thresholds all change at powers of two.
  const int most = std::bit_width(static_cast<std::uint64_t>(room)) - 1;
  const std::int64_t power = std::int64_t{1} << std::max(between(0, most), between(0, most));
  return std::clamp<std::int64_t>(power + pick({-1, 0, 0, 0, 1, 4, 16}), 1, room);
}

Shape Generator::awkward_shape() {
  const std::int64_t rows = pick({2, 3, 3, 5, 7, 12, 31, 255});
  const std::int64_t factor = pick({1, 1, 2, 6, 35, 100});
  const std::int64_t most = std::max<std::int64_t>(budget_ / rows / factor, 1);
  return {rows, factor * between((most + 1) / 2, most)};
}

Shape Generator::any_shape() {
  Shape shape;
  for (int rank = pick({0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5}); rank > 0; --rank) {
    shape.push_back(extent(volume(shape) * (rank > 1 ? rank * rank : 1)));
    std::swap(shape[shape.size() - 1], shape[below(shape.size())]);
  }
  return shape;
}

}  // namespace kiln::test
