#include "fuzz/views/view_chains.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <optional>

#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "passes/nest/view_index.hpp"
#include "support/random/dice.hpp"

namespace kiln::test {
namespace {

using namespace detail::ir;
using detail::fail;
using detail::passes::Position;
using Wide = __int128_t;
using Integers = std::vector<std::int64_t>;

constexpr std::int64_t max_extent = std::int64_t{1} << 40;
constexpr std::int64_t max_count = std::int64_t{1} << 58;
constexpr std::size_t most_axes = 5;
constexpr int most_views = 30;

/// Node 0 is the tensor in memory, and each other node is a view of the one before it.
class ChainMaker : Dice {
 public:
  explicit ChainMaker(Dice dice) : Dice(dice) {}

  Graph make() {
    Shape shape;
    for (std::int64_t rank = between(1, 3); rank > 0; --rank) shape.push_back(extent_beside(shape));
    graph_.nodes.reserve(most_views + 1);
    graph_.add(op::Input{}, {detail::DType::i8, shape});
    for (std::int64_t left = between(1, most_views); left > 0; --left) add_view();
    graph_.outputs = {graph_.size() - 1};
    return std::move(graph_);
  }

 private:
  [[nodiscard]] const Shape& last() const { return graph_.nodes.back().type.shape; }
  void add(Operation operation, const Shape& shape) {
    graph_.add(std::move(operation), {detail::DType::i8, shape}, {graph_.size() - 1});
  }

  /// From 1 to `most`, with each order of magnitude as likely as any other.
  std::int64_t up_to(std::int64_t most) {
    const auto bits = std::bit_width(static_cast<std::uint64_t>(most));
    return between(1, std::max<std::int64_t>(most >> below(bits), 1));
  }
  std::int64_t extent_beside(const Shape& others) {
    const std::int64_t room = std::min(max_extent, max_count / element_count(others));
    const std::int64_t factor = std::min<std::int64_t>(room, pick({1, 1, 2, 6, 64, 1000, 5040}));
    return factor * up_to(std::min(room / factor, max_extent >> shrink_));
  }

  void add_view() {
    const std::int64_t kind = below(20);
    // A reshape after a transpose is what makes an index grow.
    if (kind < 6 || (graph_.nodes.back().is<op::Transpose>() && kind < 16)) return reshape();
    if (kind < 12) return transpose();
    if (kind < 15) return slice();
    if (kind < 16)
      return add(op::Roll{below(last().size()), static_cast<std::int64_t>(bits())}, last());
    if (kind < 17) return broadcast();
    if (kind < 18) return strided();
    pad();
  }

  void reshape() {
    std::int64_t left = element_count(last());
    Shape shape;
    for (std::int64_t rank = between(1, 3); rank > 1; --rank) {
      const std::int64_t hint = percent(60) ? pick(last()) : pick({2, 3, 12, 64, 5040, 1 << 20});
      shape.push_back(std::gcd(hint, left % hint));
      left /= shape.back();
    }
    shape.push_back(left);
    if (percent(30)) std::swap(shape[0], shape[-1]);
    add(op::Reshape{}, shape);
  }

  void transpose() {
    op::Transpose transpose{Integers(last().size())};
    Integers& order = transpose.permutation;
    std::iota(order.rbegin(), order.rend(), 0);
    if (percent(30)) std::swap(order[0], order[below(order.size())]);
    Shape shape;
    for (const std::int64_t axis : order) shape.push_back(last()[axis]);
    add(std::move(transpose), shape);
  }

  void slice() {
    Shape shape = last();
    op::Slice slice{Integers(shape.size()), Integers(shape.size(), 1)};
    const std::int64_t axis = below(shape.size());
    const std::int64_t n = shape[axis];
    const std::int64_t step = percent(80) ? pick({1, 1, 1, 2, 3}) : up_to(n);
    const std::int64_t most = ((n - 1) / step) + 1;
    shape[axis] = percent(50) ? most : most - up_to(most) + 1;
    const std::int64_t reach = (shape[axis] - 1) * step;
    const bool backwards = percent(30);
    slice.starts[axis] = below(n - reach) + (backwards ? reach : 0);
    slice.steps[axis] = backwards ? -step : step;
    add(std::move(slice), shape);
  }

  void broadcast() {
    Shape shape;
    if (last().size() < most_axes) shape.push_back(1);
    for (const std::int64_t n : last()) shape.push_back(n);
    const std::int64_t axis = std::ranges::find(shape, 1) - shape.begin();
    if (axis < std::ssize(shape)) shape[axis] = extent_beside(shape);
    add(op::Broadcast{}, shape);
  }

  void strided() {
    op::Strided strided;
    Shape shape;
    std::int64_t room = element_count(last()) - 1;
    for (std::int64_t rank = between(1, 3); rank > 0; --rank) {
      const std::int64_t n = std::min(extent_beside(shape), room + 1);
      const std::int64_t stride = n > 1 ? up_to(room / (n - 1)) : 0;
      const bool backwards = percent(25);
      shape.push_back(n);
      strided.strides.push_back(backwards ? -stride : stride);
      strided.offset += backwards ? stride * (n - 1) : 0;
      room -= stride * (n - 1);
    }
    strided.offset += between(0, room);
    add(std::move(strided), shape);
  }

  void pad() {
    Shape shape = last();
    op::Pad pad{Integers(shape.size()), static_cast<op::PadMode>(percent(30) ? 0 : between(1, 4))};
    const std::int64_t axis = below(shape.size());
    const std::int64_t room = (max_count / (element_count(shape) / shape[axis])) - shape[axis];
    const std::int64_t most = std::min(room / 2, percent(50) ? 3 : max_extent >> shrink_) + 1;
    pad.before[axis] = up_to(most) - 1;
    shape[axis] += pad.before[axis] + up_to(most) - 1;
    add(std::move(pad), shape);
  }

  int shrink_ = pick({0, 0, 0, 20, 30, 37});  ///< small extents meet other rewrites than large ones
  Graph graph_;
};

/// An element of a tensor.
using Point = std::array<Wide, most_axes>;

Wide wide_mod(Wide a, Wide b) {
  const Wide rest = a % b;
  return rest < 0 ? rest + b : rest;
}

Point at_address(Wide address, const Shape& shape) {
  Point point{};
  for (std::size_t axis = shape.size(); axis-- > 1; address /= shape[axis])
    point[axis] = address % shape[axis];
  point[0] = address;
  return point;
}

Wide address_of(const Point& point, const Shape& shape) {
  Wide address = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    address = (address * shape[axis]) + point[axis];
  return address;
}

Wide padded(Wide i, Wide n, op::PadMode mode) {
  if (mode == op::PadMode::constant) return i;
  if (mode == op::PadMode::edge || n == 1) return std::clamp<Wide>(i, 0, n - 1);
  if (mode == op::PadMode::wrap) return wide_mod(i, n);
  const bool repeats_edge = mode == op::PadMode::symmetric;
  i = wide_mod(i, repeats_edge ? 2 * n : (2 * n) - 2);
  return i < n ? i : (2 * n) - (repeats_edge ? 1 : 2) - i;
}

/// The element of its operand that a view shows at `at`, by the definitions in ir/operation.hpp.
Point source_of(const Node& view, const Shape& operand, const Point& at) {
  const Shape& shape = view.type.shape;
  if (view.is<op::Reshape>()) return at_address(address_of(at, shape), operand);
  if (const auto* strided = view.as<op::Strided>()) {
    Wide address = strided->offset;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      address += at[axis] * strided->strides[axis];
    return at_address(address, operand);
  }
  Point result{};
  for (std::size_t axis = 0; axis < operand.size(); ++axis) {
    const Wide i = at[axis + shape.size() - operand.size()];
    if (const auto* transpose = view.as<op::Transpose>()) {
      result[transpose->permutation[axis]] = i;
    } else if (const auto* slice = view.as<op::Slice>()) {
      result[axis] = slice->starts[axis] + (slice->steps[axis] * i);
    } else if (const auto* roll = view.as<op::Roll>()) {
      result[axis] = std::cmp_equal(roll->axis, axis) ? wide_mod(i - roll->shift, shape[axis]) : i;
    } else if (const auto* pad = view.as<op::Pad>()) {
      result[axis] = padded(i - pad->before[axis], operand[axis], pad->mode);
    } else {
      result[axis] = operand[axis] == 1 ? 0 : i;
    }
  }
  return result;
}

/// One iteration of a loop nest, followed down the chain.
struct Sample {
  std::array<Wide, most_axes + 1> variables{};
  Point at{};
  bool masked = false;  ///< it has fallen on the fill of a pad
  std::vector<std::optional<Wide>> atoms;
};

/// The part of a chain that one kernel would read through.
class Reader {
 public:
  Reader(const Shape& shape, Dice& dice, ChainCounts& counts) : shape_(shape), counts_(counts) {
    for (const std::int64_t n : shape) at_.push_back(pool_.variable(pool_.add_variable(n)));
    for (Sample& sample : samples_) {
      const bool at_corner = &sample == samples_.data();
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        sample.variables[axis] = sample.at[axis] =
            at_corner ? dice.below(2) * (shape[axis] - 1) : dice.below(shape[axis]);
      }
      sample.variables[shape.size()] = address_of(sample.at, shape);
    }
  }

  /// Says whether the view can be read without being stored.
  bool pass_through(const Node& view, const Shape& operand) {
    std::optional<Position> inner = detail::passes::view_position(pool_, view, operand, at_);
    if (!inner) return false;
    at_ = std::move(*inner);
    const auto* pad = view.as<op::Pad>();
    for (Sample& sample : samples_) {
      if (sample.masked) continue;
      sample.at = source_of(view, operand, sample.at);
      if (pad == nullptr || pad->mode != op::PadMode::constant) continue;
      for (std::size_t axis = 0; axis < operand.size(); ++axis)
        expect(at_[axis], sample, sample.at[axis]);
      for (std::size_t axis = 0; axis < operand.size(); ++axis)
        sample.masked |= sample.at[axis] < 0 || sample.at[axis] >= operand[axis];
    }
    return true;
  }

  /// Checks the address in a stored tensor. If `joined`, the variables first become digits of one,
  /// as a schedule makes them.
  void load(const Shape& shape, bool joined) {
    Index address = pool_.flatten(at_, shape);
    if (joined) {
      const Position digits =
          pool_.unflatten(pool_.variable(pool_.add_variable(element_count(shape_))), shape_);
      std::map<AtomId, Index> done;
      address = pool_.substitute(address, [&](const Atom& atom) { return digits[atom.id]; }, done);
    }
    for (Sample& sample : samples_) expect(address, sample, address_of(sample.at, shape));
  }

 private:
  /// A masked sample has no right value, but a kernel computes its index all the same.
  void expect(Index index, Sample& sample, Wide expected) {
    const Wide found = value(index, sample);
    if (sample.masked) return;
    ++counts_.comparisons;
    if (found != expected) fail("an index is {}, not {}", found, expected);
  }

  Wide value(Index index, Sample& sample) {
    Wide above = std::max<Wide>(pool_.sum(index).constant, 0);
    Wide below = std::min<Wide>(pool_.sum(index).constant, 0);
    for (const auto& [id, coefficient] : pool_.sum(index).terms) {
      const Wide term = coefficient * value(id, sample);
      (term < 0 ? below : above) += term;
      if (pool_.atom(id).magnitude > pool_.magnitude(index)) fail("an atom is wider than its sum");
    }
    if (std::max(above, -below) > pool_.magnitude(index))
      fail("a partial sum is beyond the magnitude {}", pool_.magnitude(index));
    return inside(pool_.range(index), above + below);
  }

  Wide value(AtomId id, Sample& sample) {
    if (id >= sample.atoms.size()) sample.atoms.resize(id + 1);
    if (const std::optional<Wide> known = sample.atoms[id]) return *known;
    const Atom& atom = pool_.atom(id);
    if (atom.kind == Atom::Kind::variable) return sample.variables[atom.id];
    if (std::max(pool_.magnitude(atom.a), pool_.magnitude(atom.b)) > atom.magnitude)
      fail("an operand is wider than its atom");
    Wide result = value(atom.a, sample);
    if (atom.kind == Atom::Kind::max) {
      result = std::max(result, value(atom.b, sample));
    } else {
      const Wide rest = wide_mod(result, atom.divisor);
      result = atom.kind == Atom::Kind::mod ? rest : (result - rest) / atom.divisor;
    }
    sample.atoms[id] = result;
    return inside(atom.range, result);
  }

  static Wide inside(Range range, Wide value) {
    if (value < range.low || value > range.high)
      fail("{} is outside its range, {} to {}", value, range.low, range.high);
    return value;
  }

  Shape shape_;
  ChainCounts& counts_;
  IndexPool pool_;
  Position at_;
  std::array<Sample, 3> samples_;
};

void follow(const Graph& chain, Dice dice, ChainCounts& counts) {
  std::optional<Reader> reader(std::in_place, chain.nodes.back().type.shape, dice, counts);
  for (NodeId id = chain.size() - 1; id > 0; --id, ++counts.views) {
    const Shape& operand = chain[id - 1].type.shape;
    if (reader->pass_through(chain[id], operand)) continue;
    ++counts.cuts;
    reader->load(chain[id].type.shape, dice.percent(25));
    reader.emplace(chain[id].type.shape, dice, counts);
    if (!reader->pass_through(chain[id], operand)) fail("view {} cannot even be stored", id);
  }
  reader->load(chain[0].type.shape, dice.percent(25));
}

}  // namespace

std::string fault_in_view_chain(std::uint64_t seed, ChainCounts& counts) {
  Dice dice(seed);
  const Graph chain = ChainMaker(Dice(dice.bits())).make();
  try {
    follow(chain, Dice(dice.bits()), counts);
  } catch (const Error& error) {
    return fmt::format("{}\n{}", error.what(), print(chain));
  }
  return {};
}

}  // namespace kiln::test
