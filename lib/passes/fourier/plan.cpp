// Chooses the radices of each transform, the tile of rows, and the slot of each intermediate
// signal. A GPU's threads hold all of a pass in registers, so it can go back to the slot that it
// came from. A CPU's passes are loops, and alternate between two.

#include "passes/fourier/plan.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <set>

#include "ir/support.hpp"
#include "kiln/detail/promotion.hpp"
#include "passes/fourier/butterfly.hpp"
#include "passes/nest/terms.hpp"

namespace kiln::detail::passes::fourier {
namespace {

constexpr int largest_composite = 16;
constexpr int most_threads = 512;
/// What a GPU's thread can keep in registers, and a group on chip with room for some others.
constexpr std::int64_t bytes_for_a_thread = 256, roomy_bytes = 72 << 10;
/// Fewer elements make too small a group for a GPU.
constexpr std::int64_t least_group_elements = 2048;

int power_of_two_within(std::int64_t n) {
  return static_cast<int>(
      std::bit_floor(static_cast<std::uint64_t>(std::clamp<std::int64_t>(n, 1, 1 << 30))));
}

int lanes_of(const ir::Target& target, DType complex) {
  return target.simd ? 2 * target.vector_bytes / size_of(complex) : 1;
}

int thread_limit(const ir::Target& target) { return std::min(most_threads, target.max_group_size); }

/// With margins for a result that wraps, and for vectors that overhang.
std::int64_t pitch_for(std::int64_t length, int rows, const ir::Target& target) {
  if (!target.is_gpu()) return (ceil_div(length, std::int64_t{16}) + 1) * 16;
  // Threads that take neighbouring rows then meet different banks.
  const std::int64_t padded = length + (length / bank_period) + 1;
  return padded +
         floor_mod((bank_period / std::min<std::int64_t>(rows, bank_period)) - padded, bank_period);
}

bool fits(std::int64_t length, int rows, int slots, DType complex, const ir::Target& target) {
  const std::int64_t row_bytes = pitch_for(length, rows, target) * size_of(complex);
  return row_bytes * rows * slots <= target.tile_bytes &&
         (!target.is_gpu() ||
          length * rows * size_of(complex) <= thread_limit(target) * bytes_for_a_thread);
}

/// The cheapest radices, by dynamic programming over the divisors of the length. `lanes` of a
/// vector lie along the signal.
class RadixSearch {
 public:
  RadixSearch(std::int64_t length, int lanes, bool is_gpu)
      : length_(length), lanes_(lanes), is_gpu_(is_gpu) {}

  const std::vector<Pass>& from(std::int64_t done) {
    if (const auto known = best_.find(done); known != best_.end()) return known->second;
    std::vector<Pass> best;
    for (int radix = largest_prime; radix > 1; --radix) {
      const bool is_prime = radix % 2 != 0 && radix % 3 != 0;
      if (length_ / done % radix != 0 || (radix > largest_composite && !is_prime)) continue;
      std::vector<Pass> passes = from(done * radix);
      passes.insert(passes.begin(), {.radix = radix, .done = done, .cost = cost_of(radix, done)});
      if (best.empty() || total(passes) < total(best) - 1e-6) best = std::move(passes);
    }
    return best_[done] = std::move(best);
  }

 private:
  static double total(const std::vector<Pass>& passes) {
    double sum = 0;
    for (const Pass& pass : passes) sum += pass.cost;
    return sum;
  }

  [[nodiscard]] double cost_of(int radix, std::int64_t done) const {
    double cost = butterfly_cost(radix) + (is_gpu_ ? 12 : 6);
    if (done > 1) cost += 6.0 * (radix - 1) / radix;
    // The first pass transposes its results, which is quickest for a power of two.
    if (done == 1 && lanes_ > 1)
      cost += 2.0 * (std::has_single_bit(static_cast<unsigned>(radix)) ? 2 : radix);
    const std::int64_t run = done == 1 ? length_ / radix : done;
    return cost * static_cast<double>(ceil_div(run, std::int64_t{lanes_}) * lanes_) /
           static_cast<double>(run);
  }

  std::int64_t length_;
  int lanes_;
  bool is_gpu_;
  std::map<std::int64_t, std::vector<Pass>> best_;
};

class Planner {
 public:
  Planner(const Nest& nest, const ir::Target& target)
      : nest_(nest),
        pool_(nest.indices),
        target_(target),
        complex_(complex_type(nest.buffers[nest.transforms[0].result].dtype)),
        lanes_(lanes_of(target, complex_)) {}

  std::optional<KernelPlan> plan() && {
    for (const RowTransform& transform : nest_.transforms) {
      longest_ = std::max(longest_, pool_.extent(transform.axis));
      stages_.push_back(terms_under(nest_, {transform.real, transform.imag}));
    }
    std::vector<TermId> stored;
    for (const Store& store : nest_.stores)
      std::ranges::copy(nest_.inputs(store), std::back_inserter(stored));
    stages_.push_back(terms_under(nest_, std::move(stored)));

    choose_orientation();
    for (std::size_t i = 0; i < nest_.transforms.size(); ++i) add_transform(i);
    assign_slots();
    return choose_tile() ? std::optional(std::move(plan_)) : std::nullopt;
  }

 private:
  [[nodiscard]] std::int64_t stride_of(ir::Index address, ir::Var var) const {
    return var == no_var ? 0 : std::abs(pool_.slope(address, var).value_or(INT32_MAX));
  }
  [[nodiscard]] bool runs_across(ir::Index address, ir::Var axis) const {
    const std::int64_t across = stride_of(address, plan_.minor);
    return across != 0 && across < stride_of(address, axis);
  }
  [[nodiscard]] std::int64_t minor_extent() const {
    return plan_.minor == no_var ? 1 : pool_.extent(plan_.minor);
  }

  /// The loads of a transform's result by one stage.
  [[nodiscard]] std::vector<TermId> reads_of(std::size_t transform, std::size_t stage) const {
    std::vector<TermId> loads = stages_[stage];
    std::erase_if(loads, [&](TermId id) {
      return nest_[id].kind != Term::Kind::load ||
             nest_[id].buffer != nest_.transforms[transform].result;
    });
    return loads;
  }

  void choose_orientation() {
    for (const ir::Var var : nest_.rows) {
      if (plan_.minor == no_var || pool_.extent(var) >= std::min<std::int64_t>(4, minor_extent()))
        plan_.minor = var;
    }
    const Store& largest = *std::ranges::max_element(
        nest_.stores, {}, [&](const Store& store) { return nest_.buffers[store.buffer].bytes(); });
    plan_.stores_across = runs_across(largest.address, largest.axis);
    const bool is_short = longest_ <= std::int64_t{8} * lanes_;
    plan_.lanes_across =
        !target_.is_gpu() && (lanes_ == 1 || (is_short && minor_extent() >= longest_ / 8) ||
                              (plan_.stores_across && minor_extent() >= lanes_ / 2));
  }

  void add_transform(std::size_t i) {
    const ir::Var axis = nest_.transforms[i].axis;
    const std::int64_t length = pool_.extent(axis);
    const bool is_along = !target_.is_gpu() && !plan_.lanes_across;
    TransformPlan& own = plan_.transforms.emplace_back(
        TransformPlan{RadixSearch(length, is_along ? lanes_ : 1, target_.is_gpu()).from(1)});
    if (own.passes.empty()) fail("no radices make the length {}", length);

    std::int64_t largest = 0;
    bool reads_along = false;
    for (const TermId id : stages_[i]) {
      const Term& term = nest_[id];
      if (term.kind != Term::Kind::load) continue;
      const Buffer& buffer = nest_.buffers[term.buffer];
      if (buffer.role != Buffer::Role::input || buffer.count <= largest) continue;
      largest = buffer.count;
      own.reads_across = runs_across(term.index, axis);
      reads_along = !own.reads_across && stride_of(term.index, plan_.minor) != 0;
    }
    // A butterfly's elements are far apart, so lanes with a row each would have to gather them.
    if (plan_.lanes_across && lanes_ > 1 && reads_along && own.passes.size() > 1)
      own.passes.insert(own.passes.begin(), {.cost = 12});
    for (std::size_t stage = i + 1; stage < stages_.size(); ++stage) {
      for (const TermId id : reads_of(i, stage))
        own.wraps |= pool_.range(nest_[id].index).high >= length;
    }
  }

  /// Whether each output needs only the result of the last pass that is at its own position.
  [[nodiscard]] bool can_store_directly() const {
    const std::size_t last = nest_.transforms.size() - 1;
    const ir::Var axis = nest_.stores[0].axis;
    const auto is_in_place = [&](TermId id) {
      const ir::Sum& sum = pool_.sum(nest_[id].index);
      return sum.constant == 0 && sum.terms.size() == 1 && sum.terms[0].second == 1 &&
             pool_.atom(sum.terms[0].first).kind == ir::Atom::Kind::variable;
    };
    const bool transposes = plan_.lanes_across && lanes_ > 1 && !plan_.stores_across &&
                            plan_.transforms[last].passes.size() > 1;
    return !transposes && pool_.extent(axis) == pool_.extent(nest_.transforms[last].axis) &&
           std::ranges::count(nest_.stores, axis, &Store::axis) == std::ssize(nest_.stores) &&
           std::ranges::all_of(reads_of(last, last + 1), is_in_place);
  }

  /// The slots of the results that no stage after this one reads.
  [[nodiscard]] std::set<int> released_by(std::size_t stage) const {
    std::set<int> slots;
    for (std::size_t i = 0; i < stage; ++i) {
      std::size_t last = stages_.size() - 1;
      while (last > i && reads_of(i, last).empty()) --last;
      if (last == stage) slots.insert(plan_.transforms[i].passes.back().slot.value_or(0));
    }
    return slots;
  }

  void assign_slots() {
    std::set<int> taken;
    const Pass* const direct =
        can_store_directly() ? &plan_.transforms.back().passes.back() : nullptr;
    for (std::size_t i = 0; i < plan_.transforms.size(); ++i) {
      std::set<int> sources = released_by(i);
      for (Pass& pass : plan_.transforms[i].passes) {
        if (&pass == direct) return;
        int slot = 0;
        while (taken.contains(slot) && !(target_.is_gpu() && sources.contains(slot))) ++slot;
        pass.slot = slot;
        pass.overwrites = slot < plan_.slots;
        for (const int source : sources) taken.erase(source);
        taken.insert(slot);
        sources = {slot};
        plan_.slots = std::max(plan_.slots, slot + 1);
      }
    }
  }

  [[nodiscard]] int rows_for_gpu() const {
    const bool is_across =
        plan_.stores_across || std::ranges::any_of(plan_.transforms, &TransformPlan::reads_across);
    const int least = is_across ? target_.rates.line_bytes / size_of(complex_) : 1;
    int rows =
        std::max(power_of_two_within(least_group_elements / longest_), is_across ? 4 * least : 1);
    const auto is_crowded = [&] {
      return rows * longest_ * plan_.slots * size_of(complex_) > roomy_bytes ||
             (nest_.row_count() < std::int64_t{2} * rows * target_.processors &&
              rows * longest_ > 512);
    };
    while (rows > least && is_crowded()) rows /= 2;
    return std::min(rows, power_of_two_within((2 * minor_extent()) - 1));
  }

  bool choose_tile() {
    int& rows = plan_.rows;
    if (target_.is_gpu()) rows = rows_for_gpu();
    if (plan_.lanes_across) rows = std::min(lanes_, power_of_two_within(minor_extent()));
    while (rows > 0 && !fits(longest_, rows, plan_.slots, complex_, target_)) rows /= 2;
    if (rows == 0) return false;
    plan_.pitch = pitch_for(longest_, rows, target_);
    plan_.bytes = plan_.pitch * rows * plan_.slots * size_of(complex_);
    plan_.groups =
        nest_.row_count() / minor_extent() * ceil_div(minor_extent(), std::int64_t{rows});
    if (!target_.is_gpu()) return true;

    int radix = 1;
    for (const TransformPlan& transform : plan_.transforms) {
      for (const Pass& pass : transform.passes) radix = std::max(radix, pass.radix);
    }
    const std::int64_t warps = ceil_div(rows * longest_, std::int64_t{32} * radix);
    plan_.threads = static_cast<int>(std::min<std::int64_t>(32 * warps, thread_limit(target_)));
    return true;
  }

  const Nest& nest_;
  const ir::IndexPool& pool_;
  const ir::Target& target_;
  DType complex_;
  int lanes_;
  std::int64_t longest_ = 1;
  std::vector<std::vector<TermId>> stages_;  ///< the terms of each operand, and then of the stores
  KernelPlan plan_;
};

}  // namespace

std::int64_t longest_on_chip(const ir::Target& target, DType complex, std::int64_t stride) {
  // Strided signals are taken so many at a time that whole lines of memory are used.
  const int rows =
      std::min(power_of_two_within(stride), target.rates.line_bytes / size_of(complex));
  std::int64_t length = 32;
  while (fits(length + 32, rows, target.is_gpu() ? 1 : 2, complex, target)) length += 32;
  return length;
}

std::optional<KernelPlan> plan_kernel(const Nest& nest, const ir::Target& target) {
  return Planner(nest, target).plan();
}

}  // namespace kiln::detail::passes::fourier
