#include "passes/lower/tile.hpp"

#include <numeric>

#include "ir/support.hpp"

namespace kiln::detail::passes {

Tile Tile::in(const Block& block, ir::Var axis, const ir::Target& target) {
  const For* loop = first_loop_of(block, axis);
  while (loop != nullptr && !loop->is_lockstep()) loop = first_loop_of(loop->body, axis);
  return loop != nullptr ? from(*loop, target) : Tile();
}

Tile Tile::from(const For& loop, const ir::Target& target) {
  Tile tile = loop.step > 1 ? from(*loop.body.front().as<For>(), target) : Tile{.body = &loop.body};
  const bool is_strip = loop.kind == LoopKind::lane && !target.simd;
  tile.is_vector |= is_strip;
  tile.levels.push_back(
      {is_strip ? LoopKind::unrolled : loop.kind, static_cast<int>(loop.count), loop.dimension});
  return tile;
}

int Tile::count(LoopKind kind) const {
  int total = 1;
  for (const Level& level : levels) total *= level.kind == kind ? level.count : 1;
  return total;
}

int Tile::strip() const {
  return !levels.empty() && levels.front().kind == LoopKind::unrolled ? levels.front().count : 1;
}

Peers Tile::peers(const ThreadGroup& group) const {
  Peers all;
  for (const Level& level : levels) {
    if (level.kind != LoopKind::thread) continue;
    const Peers some = group.along(level.dimension);
    if (all.count == 1) all.stride = some.stride;
    if (some.stride != all.stride * all.count) fail("the threads of a tile are not neighbours");
    all.count *= some.count;
  }
  return all;
}

Tile Tile::rolled(bool keeps_strip) const {
  Tile tile{.is_vector = keeps_strip && is_vector, .body = body};
  for (const Level& level : levels) {
    if (level.kind != LoopKind::unrolled || (keeps_strip && &level == &levels.front()))
      tile.levels.push_back(level);
  }
  return tile;
}

std::vector<Coordinate> Tile::coordinates(Emitter& emitter, ir::Var axis, Value origin) const {
  Context& context = emitter.context;
  kernel::Builder& b = context.b;
  Affine start{.stride = lanes() > 1 ? 1 : 0};
  if (threads() > 1 || !b.is_constant(origin, 0)) start = {origin, size(), 0, start.stride};

  std::vector<std::int64_t> offsets{0};
  Value own = context.number(0);
  std::int64_t step = 1;
  for (const Level& level : levels) {
    if (level.kind == LoopKind::thread) {
      const Value rank = emitter.group.rank(emitter.group.along(level.dimension));
      own = b.add(own, b.mul(b.cast(rank, context.index_type), context.number(step)));
      start.multiple = std::gcd(start.multiple, step);
    } else if (level.kind == LoopKind::unrolled) {
      const std::size_t inner = offsets.size();
      for (std::size_t i = inner; i < inner * level.count; ++i)
        offsets.push_back(offsets[i - inner] + step);
    }
    step *= level.count;
  }
  if (threads() > 1) start.base = b.add(origin, own);

  std::vector<Coordinate> result;
  for (const std::int64_t offset : offsets) {
    start.offset = offset;
    result.push_back({.var = axis, .at = start, .lanes = lanes(), .tile_start = origin});
  }
  return result;
}

}  // namespace kiln::detail::passes
