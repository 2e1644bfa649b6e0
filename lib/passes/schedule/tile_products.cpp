// Schedules in which a group computes a product as a whole (`TileProduct`). On a GPU its threads
// copy blocks of the factors to shared memory, and each multiplies a small tile or each warp has
// its matrix unit do so. In a chain, a group has all the columns of its rows, so the table under
// them is computed once. On a CPU only chains are written this way.

#include <algorithm>
#include <array>

#include "ir/support.hpp"
#include "passes/nest/terms.hpp"
#include "passes/schedule/cpu_limits.hpp"
#include "passes/schedule/generators.hpp"

namespace kiln::detail::passes {
namespace {

constexpr std::int64_t least_rows = 16, least_depth = 16;
/// A thread has no registers for a second level of totals, which a longer sum needs against
/// rounding.
constexpr std::int64_t longest_sum = 1 << 14;

struct Blocking {
  int rows, columns;  ///< of a group's tile
  int depth, slots;   ///< of the blocks that it has on chip
  int across, down;   ///< its threads, or its warps on matrix units
};

class TileGenerator {
 public:
  TileGenerator(Proposals& proposals, const SchedulingContext& at, ProductForm form)
      : proposals_(proposals),
        at_(at),
        nest_(*at.profile.nest),
        form_(std::move(form)),
        bytes_(size_of(nest_[form_.sums[0].term].dtype)) {}

  /// The lanes are rows. So a softmax needs no exchanges, and the other factors no packing.
  void for_core() {
    Tiler tiler(at_, "chain");
    tiler.tile(at_.minor, {unrolled(width() > 1 ? at_.target.vector_registers / 4 : 1)});
    tiler.tile(at_.major, {lanes(at_.target.vector_bytes / bytes_), unrolled(3)});
    tiler.handle_tail(at_.minor, Tail::mask);
    tiler.handle_tail(at_.major, Tail::shift);
    tiler.distribute({{at_.major}, {at_.batch}});
    tiler.apply(transform::Tensorize{form_, at_.major.var, at_.minor.var, 64});
    proposals_.add(tiler.finish());
  }

  void for_chain() {
    const auto columns = static_cast<int>(round_up(width(), form_.unit_type ? 16 : 32));
    const int most_rows = columns > 128 || bytes_ > 4 ? 64 : 128;
    // Matrix units wait for their copies unless two blocks are on chip. FMA units are slower, and
    // gain more from the room for a second group.
    int found = 0;
    for (const auto [rows, depth, slots] : std::array<std::array<int, 3>, 7>{{{128, 64, 2},
                                                                              {64, 64, 2},
                                                                              {64, 64, 1},
                                                                              {64, 32, 2},
                                                                              {64, 32, 1},
                                                                              {32, 32, 1},
                                                                              {32, 16, 1}}}) {
      if (rows > most_rows || found == 3) continue;
      const Blocking shape = form_.unit_type
                                 ? Blocking{rows, columns, depth, slots, 1, std::min(rows / 16, 4)}
                             : rows == 128 ? Blocking{rows, columns, depth, 1, 8, 16}
                                           : Blocking{rows, columns, depth, slots, 16, 8};
      found += propose(shape) ? 1 : 0;
    }
  }

  void for_product() {
    const int sums = static_cast<int>(form_.sums.size()) * bytes_ / 4;
    if (form_.unit_type) {
      const int depth = 128 / size_of(*form_.unit_type);
      if (sums <= 2) propose({128, 128 / sums, depth, 3, 2, 2});
      if (sums <= 4) propose({64, 64, depth, 3, 2, 2});
      return;
    }
    const int slots = at_.target.matrix_units ? 3 : 2;
    if (sums <= 2) propose({64, 128 / sums, 64 / bytes_, slots, 16, 8});
    if (sums <= 4) propose({64, 64, 64 / bytes_, slots, 8, 16});
  }

 private:
  [[nodiscard]] std::int64_t width() const { return at_.extent(at_.minor); }

  /// A warp has four threads along eight columns and eight down sixteen rows, as `Opcode::mma` has.
  [[nodiscard]] std::pair<Cuts, Cuts> cuts_for_matrix_units(const Blocking& shape) const {
    const int across = shape.across, down = shape.down;
    const Cuts rows{threads(8, 1), unrolled(shape.rows / 8 / down), threads(down, 3)};
    if (form_.sums[0].right == no_term) return {{threads(4, 0)}, rows};
    return {{lanes(2), threads(4, 0), unrolled(shape.columns / 8 / across), threads(across, 2)},
            rows};
  }

  /// A thread's neighbours along an axis are one read of a panel, if they are neighbours there.
  [[nodiscard]] Cuts cuts_for_threads(int extent, int count, TermId factor, ir::Var axis) const {
    const int each = extent / count;
    const bool is_across = factor != no_term && !lies_along(nest_, factor, form_.axis, axis);
    const int strip = is_across ? std::gcd(each, 16 / bytes_) : 1;
    return {lanes(strip), threads(count), unrolled(each / strip)};
  }

  [[nodiscard]] std::pair<Cuts, Cuts> cuts_for_threads(const Blocking& shape) const {
    const auto [term, left, right] = form_.sums[0];
    const int across = shape.across, down = shape.down;
    return {right != no_term ? cuts_for_threads(shape.columns, across, right, at_.minor.var)
                             : Cuts{threads(across)},
            cuts_for_threads(shape.rows, down, form_.is_chain ? no_term : left, at_.major.var)};
  }

  /// Under a causal mask the last rows take longest, so they start first. Those of a few matrices
  /// start together; with more, the groups that run at once would share none of their factors.
  void distribute(Tiler& tiler) const {
    const int rows = static_cast<int>(tiler.tile_of(at_.major));
    if (!form_.is_chain || at_.extent(at_.major) <= rows)
      return tiler.distribute({{at_.minor}, {at_.major}, {at_.batch}});
    if (2 * at_.extent(at_.batch) <= at_.target.processors) {
      tiler.distribute({{at_.minor}, {at_.batch}, {at_.major}});
    } else {
      tiler.distribute({{at_.minor}, {at_.major}, {at_.batch}});
    }
    if (is_softmax(nest_[form_.sums[0].term])) tiler.apply(transform::Reverse{{at_.major, rows}});
  }

  /// Says whether it fits the target.
  bool propose(const Blocking& shape) {
    const auto [minor, major] =
        form_.unit_type ? cuts_for_matrix_units(shape) : cuts_for_threads(shape);
    Tiler tiler(at_, form_.is_chain ? "chain" : "blocked");
    tiler.tile(at_.minor, minor);
    tiler.tile(at_.major, major);
    for (const Axis axis : {at_.minor, at_.major}) tiler.handle_tail(axis, Tail::mask);
    distribute(tiler);
    tiler.apply(
        transform::Tensorize{form_, at_.major.var, at_.minor.var, shape.depth, shape.slots});

    // Without shuffles, the threads of a row compare their maxima through shared memory too.
    std::int64_t bytes =
        form_.is_chain && at_.target.warp_size == 1
            ? std::int64_t{2} * shape.rows * count_of(minor, LoopKind::thread) * bytes_
            : 0;
    for_each<Allocate>(tiler.loops().kernels[0], [&](const Allocate& it) {
      bytes += tiler.loops().nest->buffers[it.buffer].bytes();
    });
    if (bytes > at_.target.tile_bytes || tiler.group_size() > at_.target.max_group_size)
      return false;
    proposals_.add(tiler.finish());
    return true;
  }

  Proposals& proposals_;
  const SchedulingContext& at_;
  const Nest& nest_;
  ProductForm form_;
  int bytes_;  ///< of a sum
};

bool fits_tiles(const Nest& nest, const ProductForm& form) {
  const std::int64_t columns = nest.points(form.right_rows);
  const auto is_short = [&](const ProductForm::Sum& sum) {
    return nest[sum.term].imm <= widest_chain;
  };
  const bool has_columns =
      form.is_chain ? columns <= widest_chain
                    : columns >= least_rows && nest.indices.extent(form.axis) <= longest_sum;
  return has_columns && nest.points(form.left_rows) >= least_rows &&
         nest.indices.extent(form.axis) >= least_depth && std::ranges::all_of(form.inner, is_short);
}

}  // namespace

void propose_tile_products(Proposals& proposals) {
  const Profile& profile = proposals.profile();
  const ir::Target& target = proposals.target();
  const Nest& nest = proposals.nest();
  if (profile.reductions != 1 || profile.scans > 0 || profile.has_loop ||
      profile.rows < least_rows ||
      std::ranges::any_of(nest.stores, [](const Store& it) { return it.axis != no_var; })) {
    return;
  }
  std::optional<ProductForm> form = product_form(nest, target.matrix_units);
  if (form && nest.points(form->left_rows) < least_rows) propose_thin_chains(proposals, *form);
  if (!form || (!form->is_chain && !target.is_gpu()) || !fits_tiles(nest, *form)) return;
  // The last row is the one along which results are neighbours.
  const bool mirrors = !form->is_chain && (form->left_rows & ir::bit(nest.rows.back())) != 0;
  if (mirrors) form = form->mirrored();

  RowGroups groups;
  for (const ir::Var row : nest.rows) {
    const auto is_in = [&](ir::VarSet rows) { return (rows & ir::bit(row)) != 0; };
    groups[is_in(form->right_rows) ? 2 : is_in(form->left_rows) ? 1 : 0].push_back(row);
  }
  const SchedulingContext& at = proposals.fused(groups);
  form = product_form(*at.profile.nest, target.matrix_units);
  if (at.groups != groups || !form) return;
  TileGenerator generator(proposals, at, mirrors ? form->mirrored() : *form);
  if (!target.is_gpu()) return generator.for_core();
  form->is_chain ? generator.for_chain() : generator.for_product();
}

}  // namespace kiln::detail::passes
