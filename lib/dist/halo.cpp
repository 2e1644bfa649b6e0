#include <array>

#include "dist/call.hpp"

namespace kiln::detail::collective {
namespace {

Handle pad_rows(const Handle& x, std::int64_t before, std::int64_t after, const PadOptions& ends) {
  PadWidths widths(before, after);
  widths.pairs.resize(shape_of(x).size(), {0, 0});
  return ops::pad(x, widths, ends);
}

/// Which rows of the whole a rank needs. Those outside it stand for its periodic images.
struct Halo {
  std::int64_t width, total;
  Pad mode;

  [[nodiscard]] std::array<Part, 2> sides(Part own) const {
    // A reflection skips the end row, so a rank that has no row must look one further.
    const std::int64_t reach = width + (mode == Pad::reflect && own.count == 0 ? 1 : 0);
    const Part there = mode == Pad::wrap ? Part{-total, 3 * total} : Part{0, total};
    return {overlap({own.first - reach, reach}, there), overlap({end_of(own), reach}, there)};
  }

  /// Calls `use(rows of the owner, offset in the side)` for what `owner` holds of a side.
  template <class Use>
  void for_each_piece(Part side, Part owner, Use use) const {
    for (const std::int64_t first : {owner.first - total, owner.first, owner.first + total}) {
      const Part piece = overlap(side, {first, owner.count});
      if (piece.count > 0) use(Part{piece.first - first, piece.count}, piece.first - side.first);
    }
  }
};

/// `x` between its two sides. A side may come from several ranks, if their parts are thin.
Handle exchange_sides(Call& call, const Handle& x, const Halo& halo) {
  const Part own = call.parts()[call.rank()];
  const std::int64_t row = row_bytes(shape_of(x), element_type(x));
  std::vector<Send> sends;
  std::vector<Receive> receives;
  std::vector<Handle> received;
  for (const int side : {0, 1}) {
    const Part wanted = halo.sides(own)[side];
    const Unwritten buffer = call.incoming(with_rows(shape_of(x), wanted.count));
    received.push_back(buffer.value);
    for (int peer = 0; peer < call.size(); ++peer) {
      const Part theirs = call.parts()[peer];
      halo.for_each_piece(wanted, theirs, [&](Part rows, std::int64_t offset) {
        receives.push_back({peer, buffer.data + (offset * row), rows.count * row});
      });
      halo.for_each_piece(halo.sides(theirs)[side], own, [&](Part rows, std::int64_t /*offset*/) {
        sends.push_back({peer, call.outgoing(x, rows), rows.count * row});
      });
    }
  }
  call.transport().exchange(sends, receives);
  return ops::concatenate({call.delivered(received[0]), x, call.delivered(received[1])}, 0);
}

}  // namespace

Handle with_halo(const GroupRef& group, const Handle& x, std::int64_t width,
                 const dist::HaloOptions& options) {
  constexpr std::array modes{"constant", "edge", "reflect", "symmetric", "periodic"};
  const PadOptions ends{options.periodic ? Pad::wrap : options.mode, options.value};
  const char* mode = modes.at(static_cast<std::size_t>(ends.mode));
  Call call(*group, fmt::format("with_halo(width {}, {})", width, mode), x, {.rows = Rows::uneven});
  row_count("with_halo", x);
  if (width < 0) fail<ValueError>("with_halo: the width {} is negative", width);
  // A value that does not fit must throw on every rank, not only at the two ends.
  std::ignore = ops::convert("with_halo", Term(ends.value), element_type(x));
  if (call.alone() || width == 0) return pad_rows(x, width, width, ends);

  const Part own = call.parts()[call.rank()];
  const Halo halo{width, end_of(call.parts().back()), ends.mode};
  if (width > halo.total || is_differentiated(x)) {
    const Handle whole = pad_rows(all_gather(group, x), width, width, ends);
    return take_rows(whole, {own.first, own.count + (2 * width)});
  }

  const auto [before, after] = halo.sides(own);
  const Handle joined = exchange_sides(call, x, halo);
  const std::int64_t lack_before = std::max<std::int64_t>(width - before.count, 0);
  const std::int64_t lack_after = std::max<std::int64_t>(width - after.count, 0);
  return take_rows(pad_rows(joined, lack_before, lack_after, ends),
                   {before.count + lack_before - width, own.count + (2 * width)});
}

}  // namespace kiln::detail::collective
