// On a CPU a pass is a loop, and a slot has the real parts apart from the imaginary ones. Short or
// strided signals have a lane each, so the vector code is the scalar algorithm. The lanes of a long
// signal take neighbouring butterflies, whose elements Stockham's order keeps side by side in every
// pass. Only the first has to transpose its results.

#include <algorithm>
#include <bit>

#include "ir/support.hpp"
#include "passes/fourier/kernel/mapping.hpp"

namespace kiln::detail::passes::fourier {
namespace {

class LaneMapping final : public Mapping {
 public:
  LaneMapping(const KernelPlan& plan, Context& context, Value tile)
      : plan_(plan),
        context_(context),
        b_(context.b),
        vector_(context.target.vector_bytes /
                size_of(context.nest.buffers[context.nest.transforms[0].result].dtype)),
        row_{
            .minor = {b_.mul(tile, context.number(plan.rows)), plan.rows, 0, plan.rows > 1 ? 1 : 0},
            .lanes = plan.rows} {
    if (plan.rows == 1 || context.pool.extent(plan.minor) % plan.rows == 0) return;
    // The last tile is shifted back, and leaves the rows that it shares to the one before.
    const Value own = row_.minor.base;
    const Value last = b_.sub(context.end_of(plan.minor), context.number(plan.rows));
    row_.minor = {b_.compute(ScalarOp::min, {own, last}), 1, 0, 1};
    row_.is_own =
        b_.at_most(b_.sub(own, row_.minor.base), b_.lane_ids({context.index_type, plan.rows}));
  }

  void for_butterflies(std::int64_t length, const Pass& pass, bool /*across*/,
                       const Butterflies& body) override {
    const std::int64_t each = length / pass.radix;
    if (!plan_.lanes_across && pass.done == 1) {
      const int lanes = lanes_within(each);
      for_steps(each, lanes, [&](Value j) {
        body({{with_lanes(lanes),
               along(j, lanes),
               {},
               along(scaled(j, pass.radix), lanes, pass.radix)}});
      });
      return;
    }
    // In a slot a vector may overhang a short run, since a later store replaces what it spoils.
    const bool overhangs = pass.slot && pass.done < vector_;
    const int lanes =
        plan_.lanes_across ? 1 : lanes_within(overhangs ? (2 * pass.done) - 1 : pass.done);
    for_steps(each / pass.done, 1, [&](Value block) {
      for_steps(pass.done, lanes, [&](Value k) {
        body({{with_lanes(lanes), along(sum(scaled(block, pass.done), k), lanes), along(k, lanes),
               along(sum(scaled(block, pass.done * pass.radix), k), lanes)}});
      });
    });
  }

  // With a row for each lane, neighbouring elements are written out, to be transposed together.
  void for_elements(std::int64_t length, bool across, const Elements& body) override {
    if (!plan_.lanes_across) {
      const int lanes = lanes_within(length);
      for_steps(length, lanes, [&](Value k) { body(with_lanes(lanes), {along(k, lanes)}); });
      return;
    }
    const int copies = across ? 1 : std::min(plan_.rows, lanes_within(length));
    for_steps(length, copies, [&](Value k) {
      std::vector<Affine> positions(copies, along(k, 1));
      for (int i = 0; i < copies; ++i) positions[i].offset = i;
      body(row_, positions);
    });
  }

  Affine in_slot(const Row& /*row*/, const Affine& element, std::int64_t part) override {
    const std::int64_t offset = (element.offset + (part * plan_.pitch)) * plan_.rows;
    return {scaled(element.base, plan_.rows), 1, offset, plan_.rows > 1 ? 1 : element.stride};
  }

 private:
  [[nodiscard]] int lanes_within(std::int64_t count) const {
    return static_cast<int>(
        std::bit_floor(static_cast<std::uint64_t>(std::min<std::int64_t>(count, vector_))));
  }

  [[nodiscard]] Row with_lanes(int lanes) const {
    Row row = row_;
    row.lanes = std::max(row.lanes, lanes);
    return row;
  }

  static Affine along(Value first, int lanes, std::int64_t stride = 1) {
    return {first, first == no_value ? 0 : 1, 0, lanes > 1 ? stride : 0};
  }

  // In these, no value stands for zero.

  Value scaled(Value value, std::int64_t factor) {
    return value == no_value ? value : b_.mul(value, context_.number(factor));
  }
  Value sum(Value a, Value b) {
    return a == no_value || b == no_value ? std::min(a, b) : b_.add(a, b);
  }

  /// The last step is shifted back to end with the range, and computes some elements again.
  void for_steps(std::int64_t count, int step, const std::function<void(Value)>& body) {
    if (count <= step) {
      body(no_value);
      return;
    }
    b_.for_range(context_.number(0), context_.number(count), context_.number(step), [&](Value i) {
      body(count % step == 0 ? i : b_.compute(ScalarOp::min, {i, context_.number(count - step)}));
    });
  }

  const KernelPlan& plan_;
  Context& context_;
  kernel::Builder& b_;
  int vector_;  ///< the lanes of a register
  Row row_;
};

}  // namespace

std::unique_ptr<Mapping> map_to_lanes(const KernelPlan& plan, Context& context, Value tile) {
  return std::make_unique<LaneMapping>(plan, context, tile);
}

}  // namespace kiln::detail::passes::fourier
