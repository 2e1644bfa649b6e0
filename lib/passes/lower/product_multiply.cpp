// The product of two blocks in shared memory: by each thread for its own tile, with FMA, or by each
// warp's matrix unit. The schedule has given threads the rows and columns that `Opcode::mma` does.

#include <array>
#include <numeric>

#include "ir/kernel/opcodes.hpp"
#include "passes/lower/functions.hpp"
#include "passes/lower/product_panels.hpp"

namespace kiln::detail::passes {
namespace {

using Panel = TileProduct::Panel;

/// Steps of a sum that a thread takes at a time, and that it unrolls.
constexpr int steps_together = 4, steps_unrolled = 8;

/// The place in a panel of so many elements across, and so many steps along.
Value place_in(const ProductSite& site, const Operand& operand, Value across, Value along) {
  kernel::Builder& b = site.b;
  const Panel& panel = *operand.panel;
  if (!panel.is_along_sum) std::swap(across, along);
  return b.add(position_in(site, panel, across, along),
               b.mul(operand.slot, site.context.number(panel.size())));
}

std::int64_t offset_in(const Panel& panel, std::int64_t across, std::int64_t along) {
  return panel.is_along_sum ? (across * panel.pitch) + along : (along * panel.pitch) + across;
}

/// A few steps of each of the thread's copies, step by step.
Values read_steps(const ProductSite& site, const Operand& operand, Value first, int offset) {
  const Panel& panel = *operand.panel;
  const Affine& own = operand.own[0].at;
  const Value base = place_in(site, operand, own.base, first);
  const std::int64_t multiple = panel.is_along_sum ? steps_together : std::gcd(own.multiple, 8);
  std::vector<Element> elements;
  for (int step = offset; step < offset + steps_together; ++step) {
    for (const Coordinate& it : operand.own)
      elements.push_back({{base, multiple, offset_in(panel, it.at.offset, step)}});
  }
  site.emitter.memory.load(panel.buffer, elements, 1, true);
  Values values;
  for (const Element& element : elements) values.push_back(element.value);
  return values;
}

Values multiply_in_threads(const ProductSite& site, const Operand& left, const Operand& right,
                           Values sums) {
  kernel::Builder& b = site.b;
  const std::size_t rows = left.own.size();
  const std::size_t columns = right.own.size();
  const int unrolled = std::min(left.panel->depth, steps_unrolled);
  const Values variables = make_variables(b, std::move(sums), 1);
  const auto number = [&](int value) { return site.context.number(value); };
  b.for_range(number(0), number(left.panel->depth), number(unrolled), [&](Value first) {
    Values now = get_all(b, variables);
    for (int offset = 0; offset < unrolled; offset += steps_together) {
      const Values a = read_steps(site, left, first, offset);
      const Values c = read_steps(site, right, first, offset);
      for (std::size_t i = 0; i < steps_together * now.size(); ++i) {
        const std::size_t step = i / now.size();
        const std::size_t at = i % now.size();
        now[at] = b.compute(ScalarOp::fma, {a[(step * rows) + (at / columns)],
                                            c[(step * columns) + (at % columns)], now[at]});
      }
    }
    set_all(b, variables, now);
  });
  return get_all(b, variables);
}

/// The four fragments of 16 rows or columns, for one step of a matrix unit.
using Fragments = std::array<Value, 4>;

class MatrixUnit {
 public:
  explicit MatrixUnit(const ProductSite& site)
      : site_(site),
        b_(site.b),
        type_(site.product.form.unit_type.value()),
        half_step_(16 / size_of(type_)),
        lane_(b_.remainder(b_.cast(b_.thread_id(), site.context.index_type), 32)) {}

  /// A left factor's fragments go down its rows first, and a right one's along the sum.
  [[nodiscard]] Fragments read(const Operand& operand, bool is_left, int tile, int step) const {
    const Panel& panel = *operand.panel;
    const std::uint32_t array = site_.context.array(panel.buffer, true);
    const Value in_warp = is_left ? b_.quotient(lane_, 4) : times(b_.remainder(lane_, 4), 2);
    const Value start = b_.sub(operand.own[0].at.base, in_warp);
    std::int64_t offset =
        offset_in(panel, 16 * std::int64_t{tile}, 2 * std::int64_t{step} * half_step_);
    Fragments words;
    if (!panel.is_along_sum && !is_half(type_)) {  // only 16-bit matrices can be transposed
      const Value own =
          place_in(site_, operand, b_.add(start, b_.quotient(lane_, 4)), b_.remainder(lane_, 4));
      for (int i = 0; i < 4; ++i) {
        const auto [down, along] = is_left ? std::pair(i % 2, i / 2) : std::pair(i / 2, i % 2);
        const std::int64_t more =
            offset_in(panel, 8 * std::int64_t{down}, std::int64_t{along} * half_step_);
        words[i] = b_.bitcast(b_.load({array}, own, offset + more), DType::u32);
      }
      return words;
    }
    const Value low = b_.remainder(b_.quotient(lane_, 8), 2);
    const Value high = b_.quotient(lane_, 16);
    Value across = b_.add(start, times(is_left ? low : high, 8));
    Value along = times(is_left ? high : low, half_step_);
    Value& line = panel.is_along_sum ? across : along;
    line = b_.add(line, b_.remainder(lane_, 8));
    if (panel.is_swizzled) {
      Value& place = panel.is_along_sum ? along : across;
      place = b_.add(place, site_.context.number(offset % 64));
      offset -= offset % 64;
    }
    const Value all = b_.load_matrices(array, place_in(site_, operand, across, along), offset,
                                       !panel.is_along_sum);
    for (int i = 0; i < 4; ++i) words[i] = b_.extract(all, i);
    return words;
  }

  /// The sums of one product lie just as the left factor of the next must.
  [[nodiscard]] Fragments narrow(const Values& table, int tile, int step) const {
    const std::size_t columns = table.size() / site_.rows.size();
    Fragments words;
    for (std::size_t i = 0; i < 4; ++i) {
      const std::size_t at =
          (((std::size_t{2} * tile) + (i % 2)) * columns) + (std::size_t{4} * step) + (i / 2 * 2);
      words[i] = b_.narrow_pair(type_, table[at], table[at + 1]);
    }
    return words;
  }

  [[nodiscard]] Values multiply(const std::function<Fragments(int tile, int step)>& left,
                                const Operand& right, Values sums) const {
    const std::size_t columns = right.own.size();
    for (int step = 0; step < right.panel->depth / (2 * half_step_); ++step) {
      Values lefts;
      for (std::size_t row = 0; row < site_.rows.size(); row += 2) {
        const Fragments words = left(static_cast<int>(row / 2), step);
        lefts.push_back(b_.pack({words.begin(), words.end()}));
      }
      Fragments rights{};
      for (std::size_t column = 0; column < columns; column += 2) {
        if (column % 4 == 0) rights = read(right, false, static_cast<int>(column / 4), step);
        const Value pair = b_.pack({rights[column % 4], rights[(column % 4) + 1]});
        for (std::size_t tile = 0; tile < lefts.size(); ++tile) {
          Value* upper = &sums[(2 * tile * columns) + column];
          Value* lower = upper + columns;
          const Value four =
              b_.mma(type_, lefts[tile], pair, b_.pack({upper[0], upper[1], lower[0], lower[1]}));
          for (int i = 0; i < 4; ++i) (i < 2 ? upper : lower)[i % 2] = b_.extract(four, i);
        }
      }
    }
    return sums;
  }

 private:
  [[nodiscard]] Value times(Value value, int factor) const {
    return b_.mul(value, site_.context.number(factor));
  }

  const ProductSite& site_;
  kernel::Builder& b_;
  DType type_;
  int half_step_;  ///< the elements in a row of a fragment
  Value lane_;
};

}  // namespace

Values multiply(const ProductSite& site, const Operand& left, const Operand& right, Values sums) {
  if (!site.product.form.unit_type) return multiply_in_threads(site, left, right, std::move(sums));
  const MatrixUnit unit(site);
  const auto fragments = [&](int tile, int step) { return unit.read(left, true, tile, step); };
  return unit.multiply(fragments, right, std::move(sums));
}

Values multiply(const ProductSite& site, const Values& table, const Operand& right, Values sums) {
  const MatrixUnit unit(site);
  const auto fragments = [&](int tile, int step) { return unit.narrow(table, tile, step); };
  return unit.multiply(fragments, right, std::move(sums));
}

}  // namespace kiln::detail::passes
