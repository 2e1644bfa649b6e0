// Schedules for element-wise work on a CPU: a few vectors at a time along the axis that is
// contiguous, and squares that are transposed in registers where operands disagree on that.

#include "passes/loops/sizes.hpp"
#include "passes/schedule/cpu_limits.hpp"
#include "passes/schedule/generators.hpp"
#include "passes/schedule/unaligned_stores.hpp"

namespace kiln::detail::passes {
namespace {

using namespace cpu;

/// Rows that are expensive make groups of their own, however few they are.
constexpr double group_operations = 1 << 22;
/// This many operations take about as long as more copies of their body do to compile.
constexpr double long_work = 1 << 29;

void prefetch_operands(Tiler& tiler, const SchedulingContext& at) {
  if (at.target.simd && at.profile.read_bytes >= static_cast<double>(at.target.cache_bytes))
    tiler.apply(transform::PrefetchLeads{.least_bytes = at.target.cache_bytes / 4});
}

Schedule flat(const SchedulingContext& at) {
  const Profile& profile = at.profile;
  const std::int64_t width = at.extent(at.minor);
  // A tile that meets an edge takes the slow path, so short rows have small tiles. Bytes have no
  // gather, which makes their slow path expensive to run and to compile.
  const bool edges = profile.bends_along(at.minor.var);
  int vector = lanes_for(profile, at.target);
  if (edges && vector > at.target.vector_bytes / 4)
    vector = std::max(16, power_of_two_for(width / 128, vector));
  const bool near_edges = (edges || profile.is_stencil) && width < 256 * std::max(16, vector);
  const int most = profile.has_loop || near_edges ? 1 : 4;

  int vectors = vectors_for(width, vector, profile.row_size, most);
  // A core cannot look far enough ahead to overlap the steps of a long body with the next vector's.
  if (profile.operations >= long_work && width >= 64 * vector)
    vectors = std::max(vectors, copies_within(nest_budget / 2, profile.row_size, most));

  // Masks that are constants cost nothing.
  const bool is_one_tile =
      is_tiny(width) && at.target.simd && !edges &&
      ceil_div(width, vector) <= copies_within(body_budget, profile.row_size, 4);
  if (is_one_tile) vectors = static_cast<int>(ceil_div(width, vector));

  Tiler tiler = start(at, "flat");
  tiler.tile(at.minor, {lanes(power_of_two_for(width, vector)), unrolled(vectors)});
  // Such a body hides the cost of masks, and a second copy would double the time to compile.
  const bool masks_all =
      profile.row_size > nest_budget / 4 && profile.strided_bytes(at.minor.var) > 0;
  if (masks_all) tiler.handle_tail(at.minor, Tail::mask);
  const double row_operations = 1 + (profile.operations / static_cast<double>(profile.rows));
  distribute_rows(tiler, at,
                  std::min(profile.has_loop ? group_elements / 16 : group_elements,
                           static_cast<std::int64_t>(group_operations / row_operations)));
  prefetch_operands(tiler, at);
  if (!masks_all && has_long_unaligned_rows(tiler, at))
    tiler.apply(transform::AlignStores{{at.minor, tiler.tile_of(at.minor)}});
  return with_write_buffers(tiler, at.target);
}

/// A few rows at a time, which compute once what is broadcast over them.
Schedule with_shared_columns(const SchedulingContext& at) {
  const int rows = copies_within(nest_budget, at.profile.row_size, 4);
  const std::int64_t width = at.extent(at.minor);
  Tiler tiler = start(at, "flat");
  tiler.tile(at.minor, {lanes(lanes_for(at.profile, at.target))});
  tiler.tile(at.major, {unrolled(rows)});
  tiler.distribute({{at.minor, std::min(width, group_elements / rows)},
                    {at.major, ceil_div(group_elements, width)},
                    {at.batch}});
  return tiler.finish();
}

/// A lane takes a whole row of a few components, which are transposed in registers.
Schedule by_components(const SchedulingContext& at) {
  Tiler tiler = start(at, "components");
  tiler.tile(at.minor, {unrolled(static_cast<int>(at.extent(at.minor)))});
  tiler.tile(at.major, {lanes(lanes_for(at.profile, at.target))});
  distribute_rows(tiler, at, group_elements);
  prefetch_operands(tiler, at);
  return with_write_buffers(tiler, at.target);
}

/// A square that is transposed in registers, or a few of them side by side.
Tiler squares(const SchedulingContext& at, int side_by_side) {
  const int size = at.profile.row_size;
  const int vector = lanes_for(at.profile, at.target);
  const std::int64_t height = at.extent(at.major);
  const int rows = height <= vector || (is_tiny(height) && height * size <= nest_budget)
                       ? static_cast<int>(height)
                       : copies_within(nest_budget, size, vector);
  Tiler tiler = start(at, "tiled");
  tiler.tile(at.minor,
             {lanes(vector), unrolled(copies_within(nest_budget, rows * size, side_by_side))});
  tiler.tile(at.major, {unrolled(rows)});
  // Masks would turn a transpose into gathers.
  tiler.handle_tail(at.minor, Tail::shift);
  tiler.handle_tail(at.major, Tail::shift);
  return tiler;
}

/// A group's results and the next group's operands fit well inside the second cache.
Schedule transposed_on_chip(Tiler tiler, const SchedulingContext& at) {
  constexpr std::int64_t group_bytes = 32 << 10, usual_rows = 64;
  const std::int64_t height = at.extent(at.major);
  // The first of each column of groups has nothing fetched for it, so a few are better as one.
  const std::int64_t groups = height > 3 * usual_rows ? ceil_div(height, usual_rows) : 1;
  const std::int64_t rows = round_up(ceil_div(height, groups), 16);
  const std::int64_t columns =
      group_bytes / at.profile.widest_value / power_of_two_for(rows, usual_rows);
  // The array takes its stores in any order, so the loops follow the operand that is transposed.
  tiler.apply(transform::Reorder{{{at.minor, tiler.tile_of(at.minor)}}});
  tiler.distribute({{at.major, rows}, {at.minor, columns}, {at.batch}});
  tiler.apply(transform::StageStore{at.major.var, at.minor.var, lanes_for(at.profile, at.target),
                                    at.target.rates.line_bytes});
  return tiler.finish();
}

/// Rows of a square that may meet a wrap or an edge are gathered. Narrow elements are so a lane at
/// a time, and thousands of those take many seconds to compile.
bool gathers_narrow_rows(const SchedulingContext& at) {
  const ir::IndexPool& pool = at.profile.nest->indices;
  const auto bends = [&](ir::AtomId id) {
    const ir::Atom& atom = pool.atom(id);
    return atom.kind > ir::Atom::Kind::data && (atom.vars & ir::bit(at.major.var)) != 0;
  };
  return at.target.simd && std::ranges::any_of(at.profile.accesses, [&](const auto& access) {
           return access.element_bytes < 4 && at.profile.stride(access, at.minor.var) > 1 &&
                  std::ranges::any_of(pool.atoms_in(access.index), bends);
         });
}

Schedule transposed(const SchedulingContext& at) {
  // A core follows this many rows of the result by itself.
  constexpr std::int64_t few_rows = 48;
  const int vector = lanes_for(at.profile, at.target);
  const std::int64_t width = at.extent(at.minor);
  // Operands that lie along the result would have as many rows again in the cache, and gain
  // nothing. Only such an operand could be overwritten, which `StageStore` does not allow.
  const bool all_cross = at.profile.contiguous_bytes(at.minor.var) < 1.5 * at.profile.written_bytes;
  if (Tiler tiler = squares(at, 1);
      all_cross && at.extent(at.major) > few_rows && width >= 256 && may_align_stores(tiler, at)) {
    return transposed_on_chip(std::move(tiler), at);
  }
  // Each row of a tile writes a whole cache line.
  const int line = at.target.rates.line_bytes / at.target.vector_bytes;
  Tiler tiler = squares(at, width >= std::int64_t{4} * vector ? line : 1);
  tiler.distribute({{at.minor, tiler.tile_of(at.minor) * 16},
                    {at.major, tiler.tile_of(at.major) * std::max(16, 256 / vector)},
                    {at.batch}});
  if (tiler.tile_of(at.major) == at.extent(at.major)) prefetch_operands(tiler, at);
  return tiler.finish();
}

}  // namespace

void propose_cpu_maps(Proposals& proposals) {
  const int vector = lanes_for(proposals.profile(), proposals.target());
  const SchedulingContext* crossed = proposals.fused_for_transpose();
  if (crossed != nullptr && crossed->extent(crossed->minor) >= vector &&
      !proposals.profile().has_loop && !gathers_narrow_rows(*crossed)) {
    proposals.add(transposed(*crossed));
  }
  const SchedulingContext& plain = proposals.fused(vector);
  proposals.add(flat(plain));
  if (plain.profile.repeats_work(plain.major.var, plain.minor.var) && !plain.profile.has_loop)
    proposals.add(with_shared_columns(plain));
  if (proposals.axes().size() > 1 && proposals.target().simd && !plain.profile.has_loop) {
    const SchedulingContext& rows = proposals.fused(2);
    const std::int64_t count = rows.extent(rows.minor);
    if (count < vector && count * rows.profile.row_size <= nest_budget / 4 &&
        rows.extent(rows.major) >= vector)
      proposals.add(by_components(rows));
  }
}

}  // namespace kiln::detail::passes
