#include "passes/cost/tile_product.hpp"

#include <cmath>

#include "ir/support.hpp"
#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {
namespace {

using Kind = Term::Kind;

/// The second cache serves a line in the time of this many from the first.
constexpr double lines_for_a_far_line = 5;
constexpr double line_bytes = 128;

/// The instructions' worth of time that one multiplication takes, with its share of the reads.
double cost_of_a_multiplication(const ProductForm& form, DType sums, double tile) {
  if (form.unit_type) return (is_half(*form.unit_type) ? 0.08 : 0.2) * (1 + (8 / std::sqrt(tile)));
  return (sums == DType::f64 ? 2 : 1) * (1.1 + (2 / std::sqrt(tile)));
}

class ProductCounter {
 public:
  ProductCounter(const TileProduct& product, const Nest& nest, const LoopStack& loops,
                 const ir::Target& target, Work& work)
      : product_(product),
        form_(product.form),
        nest_(nest),
        target_(target),
        work_(work),
        rows_(span_of(loops, product.major)),
        columns_(span_of(loops, product.minor)),
        blocks_(std::ceil(extent(form_.axis) / product.depth)),
        lanes_(loops.simd_loop() != nullptr ? static_cast<double>(loops.simd_loop()->count) : 1),
        workers_(work.threads * lanes_) {}

  void count() {
    for (const ProductForm::Sum& sum : form_.inner)
      multiply(sum, product_.depth, extent(nest_[sum.term].var));
    for (const ProductForm::Sum& sum : form_.sums) {
      if (sum.right != no_term) multiply(sum, columns_, product_.depth);
      if (is_softmax(nest_[sum.term])) evaluate(form_.unit_type ? 5 : 16, rows_ * product_.depth);
    }
    std::vector<TermId> roots;
    for (const ProductForm::Sum& sum : form_.sums) roots.push_back(sum.term);
    for (const TermId id : terms_under(nest_, roots)) count_term(id);
    if (!target_.is_gpu()) return;
    const ir::Rates& rates = target_.rates;
    work_.stalls_ns +=
        rates.load_ns +
        (blocks_ * (rates.barrier_ns + (rates.load_ns / std::pow(product_.slots, 2))));
  }

 private:
  static double span_of(const LoopStack& loops, ir::Var axis) {
    double span = 1;
    for (const LoopStack::Level& level : loops.levels())
      span *= level.loop->axis == axis && level.loop->kind != LoopKind::grid ? level.trips : 1;
    return span;
  }

  [[nodiscard]] double extent(ir::Var axis) const {
    return static_cast<double>(nest_.indices.extent(axis));
  }

  /// Work on so many elements of every block.
  void evaluate(double cost, double elements) {
    work_.instructions += cost * blocks_ * elements / workers_;
    work_.code += cost * std::min(elements / workers_, target_.is_gpu() ? 64.0 : 12.0);
  }

  void multiply(const ProductForm::Sum& sum, double columns, double depth) {
    const Term& term = nest_[sum.term];
    const double tile = rows_ * columns / workers_;
    const double each = cost_of_a_multiplication(form_, term.dtype, tile);
    work_.instructions += each * blocks_ * depth * tile;
    work_.code +=
        target_.is_gpu() ? each * tile * std::min(depth, form_.unit_type ? depth : 8) : 24;
    work_.registers += 1.25 * tile * size_of(term.dtype) / 4;
    work_.operations += static_cast<double>(nest_.points(nest_.vars(sum.term) | ir::bit(term.var)));
  }

  void count_term(TermId id) {
    const Term& term = nest_[id];
    const ir::VarSet vars = nest_.vars(id);
    const auto has = [&](ir::Var axis) { return (vars & ir::bit(axis)) != 0; };
    // What the blocks do not change is computed once for them all.
    double elements = has(form_.axis) ? product_.depth : 1 / blocks_;
    elements *= (has(product_.major) ? rows_ : 1) * (has(product_.minor) ? columns_ : 1);
    elements *= static_cast<double>(nest_.points(vars & ~nest_.row_vars() & ~ir::bit(form_.axis)));
    if (term.kind == Kind::load) {
      const double bytes = elements * size_of(term.dtype);
      double& moved = work_.traffic[{term.buffer, 0}];
      moved = std::max(moved, bytes_touched(nest_, term.buffer, term.index));
      if (!target_.is_gpu())
        return evaluate(is_gather(nest_, id) || has(product_.major) ? 4 : 0, elements);
      work_.lines +=
          blocks_ * bytes / line_bytes * lines_for_a_far_line * threads_in_step / workers_;
      const auto divisions = static_cast<double>(nest_.indices.operation_count({&term.index, 1}));
      evaluate(1 + (4 * divisions), divisions > 0 ? elements : bytes / 8);
    } else if (term.kind != Kind::reduce &&
               (term.kind != Kind::compute || term.op != ScalarOp::cast)) {
      // A core computes on one element of a right factor at a time.
      evaluate(cost_of(term), elements * (has(product_.major) ? 1 : lanes_));
      work_.operations += cost_of(term) * static_cast<double>(nest_.points(vars));
    }
  }

  const TileProduct& product_;
  const ProductForm& form_;
  const Nest& nest_;
  const ir::Target& target_;
  Work& work_;
  double rows_, columns_, blocks_;
  double lanes_, workers_;  ///< of a vector; and those of all a group's threads
};

}  // namespace

void count_work(const TileProduct& product, const Nest& nest, const LoopStack& loops,
                const ir::Target& target, Work& work) {
  ProductCounter(product, nest, loops, target, work).count();
}

}  // namespace kiln::detail::passes
