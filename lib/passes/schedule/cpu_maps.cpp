// Schedules for element-wise work on a CPU: a few vectors at a time along the axis that is
// contiguous, and squares that are transposed in registers where operands disagree on that.

#include "passes/schedule/cpu_limits.hpp"
#include "passes/schedule/generators.hpp"

namespace kiln::detail::passes {
namespace {

using namespace cpu;

/// Rows that are expensive make groups of their own, however few they are.
constexpr double group_operations = 1 << 22;
/// This many operations take about as long as more copies of their body do to compile.
constexpr double long_work = 1 << 29;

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

  Tiler tiler = start(at, "flat");
  tiler.tile(at.minor, {lanes(power_of_two_for(width, vector)), unrolled(vectors)});
  // Such a body hides the cost of masks, and a second copy would double the time to compile.
  if (profile.row_size > nest_budget / 4 && profile.strided_bytes(at.minor.var) > 0)
    tiler.handle_tail(at.minor, Tail::mask);
  const double row_operations = 1 + (profile.operations / static_cast<double>(profile.rows));
  distribute_rows(tiler, at,
                  std::min(profile.has_loop ? group_elements / 16 : group_elements,
                           static_cast<std::int64_t>(group_operations / row_operations)));
  return tiler.finish();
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

Schedule transposed(const SchedulingContext& at) {
  const int size = at.profile.row_size;
  const int vector = lanes_for(at.profile, at.target);
  const std::int64_t height = at.extent(at.major);
  const int rows =
      height <= vector ? static_cast<int>(height) : copies_within(nest_budget, size, vector);
  // Each row of a tile writes a whole cache line.
  const int line = at.target.rates.line_bytes / at.target.vector_bytes;
  const int vectors = at.extent(at.minor) >= std::int64_t{4} * vector
                          ? copies_within(nest_budget, rows * size, line)
                          : 1;

  Tiler tiler = start(at, "tiled");
  tiler.tile(at.minor, {lanes(vector), unrolled(vectors)});
  tiler.tile(at.major, {unrolled(rows)});
  // Masks would turn a transpose into gathers.
  tiler.handle_tail(at.minor, Tail::shift);
  tiler.handle_tail(at.major, Tail::shift);
  tiler.distribute({{at.minor, tiler.tile_of(at.minor) * 16},
                    {at.major, std::int64_t{rows} * std::max(16, 256 / vector)},
                    {at.batch}});
  return tiler.finish();
}

}  // namespace

void propose_cpu_maps(Proposals& proposals) {
  const int vector = lanes_for(proposals.profile(), proposals.target());
  const SchedulingContext* crossed = proposals.fused_for_transpose();
  if (crossed != nullptr && crossed->extent(crossed->minor) >= vector &&
      !proposals.profile().has_loop) {
    proposals.add(transposed(*crossed));
  }
  const SchedulingContext& plain = proposals.fused(vector);
  proposals.add(flat(plain));
  if (plain.profile.repeats_work(plain.major.var, plain.minor.var) && !plain.profile.has_loop)
    proposals.add(with_shared_columns(plain));
}

}  // namespace kiln::detail::passes
