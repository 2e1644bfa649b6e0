// Neighbouring threads copy neighbouring strips of 16 bytes. A factor that is a plain aligned load
// goes straight to shared memory where the target can do that. Any other is computed on the way.

#include "passes/lower/product_panels.hpp"

#include <algorithm>
#include <numeric>

#include "ir/support.hpp"

namespace kiln::detail::passes {

Value position_in(const ProductSite& site, const TileProduct::Panel& panel, Value line,
                  Value place) {
  kernel::Builder& b = site.b;
  if (panel.is_swizzled)
    place =
        b.compute(ScalarOp::bit_xor, {place, b.mul(b.remainder(line, 8), site.context.number(8))});
  return b.add(b.mul(line, site.context.number(panel.pitch)), place);
}

PanelCopy::PanelCopy(const ProductSite& site, TermId factor, Value first, Value slot,
                     Value is_wanted)
    : site_(site),
      factor_(factor),
      panel_(site.product.panels.at(factor)),
      first_(first),
      slot_(slot),
      is_wanted_(is_wanted),
      strip_(16 / size_of(site.nest[factor].dtype)) {
  kernel::Builder& b = site.b;
  const int threads = site.emitter.group.size();
  const int across = std::gcd(panel_.line_length() / strip_, threads);
  lines_at_once_ = threads / across;
  std::vector<int> lines;
  std::vector<int> places;
  for (int line = 0; line < panel_.lines(); line += lines_at_once_) lines.push_back(line);
  for (int place = 0; place < panel_.line_length(); ++place) {
    if (place / strip_ % across == 0) places.push_back(place);
  }
  const Value thread = b.cast(b.thread_id(), site.context.index_type);
  const Value place = b.mul(b.remainder(thread, across), site.context.number(strip_));
  lines_ = side_of(panel_.is_along_sum ? panel_.across : panel_.along, b.quotient(thread, across),
                   lines, 1);
  places_ = side_of(panel_.is_along_sum ? panel_.along : panel_.across, place, places, strip_);
  const Value slot_start = b.mul(slot_, site.context.number(panel_.size()));
  for (const Affine& line : lines_.in_panel) {
    const Value own = b.add(line.base, site.context.number(line.offset % 8));
    line_starts_.push_back(b.add(position_in(site, panel_, own, place), slot_start));
  }

  patch_ = std::make_unique<Patch>(site, lines_.in_nest, places_.in_nest);
  if (copy_asynchronously()) {
    patch_.reset();
  } else {
    patch_->start_loads(factor);
  }
}

PanelCopy::Side PanelCopy::side_of(ir::Var axis, Value own, const std::vector<int>& offsets,
                                   int strip) {
  Context& context = site_.context;
  kernel::Builder& b = site_.b;
  const TileProduct& product = site_.product;
  const bool is_walked = axis == product.form.axis;
  const Value origin = is_walked               ? first_
                       : axis == product.major ? site_.rows[0].tile_start
                       : axis == product.minor ? site_.columns[0].tile_start
                                               : context.number(0);
  const bool has_whole_strips = context.ends_on_multiple(axis, strip);
  const bool may_overhang =
      !is_walked || !site_.has_whole_blocks() || panel_.lines() % lines_at_once_ != 0;
  Side side;
  for (const int offset : offsets) {
    side.in_panel.push_back({own, strip, offset});
    Coordinate it{axis, {b.add(origin, own), strip, offset}};
    const Value position = site_.emitter.indexing.value(
        {it.at.base, 0, has_whole_strips ? offset - (offset % strip) : offset});
    it.valid = b.both(is_walked ? is_wanted_ : no_value,
                      may_overhang ? b.less(position, context.end_of(axis)) : no_value);
    side.in_nest.push_back(it);
  }
  return side;
}

Affine PanelCopy::address_of(std::size_t point) const {
  const std::size_t width = places_.in_panel.size();
  return {line_starts_[point / width], strip_,
          (lines_.in_panel[point / width].offset / 8 * 8 * panel_.pitch) +
              places_.in_panel[point % width].offset};
}

void PanelCopy::for_each_line(const std::function<void(std::size_t, std::size_t)>& function) {
  const std::size_t width = places_.in_panel.size();
  for (std::size_t i = 0; i < lines_.in_panel.size(); ++i) {
    const Affine& line = lines_.in_panel[i];
    const Value exists =
        line.offset + lines_at_once_ > panel_.lines()
            ? site_.b.less(site_.emitter.indexing.value(line), site_.context.number(panel_.lines()))
            : no_value;
    site_.b.if_then(exists, [&] { function(i * width, (i + 1) * width); });
  }
}

bool PanelCopy::copy_asynchronously() {
  const Nest& nest = site_.nest;
  const Term& load = nest[factor_];
  if (!site_.context.target.matrix_units || load.kind != Term::Kind::load ||
      !nest.inputs(factor_).empty() || !nest.buffers[load.buffer].aligned ||
      site_.context.is_updated(load.buffer)) {
    return false;
  }
  kernel::Builder& b = site_.b;
  std::vector<Element> sources;
  for (Point& point : patch_->points()) {
    Element it{site_.emitter.indexing.address(load.buffer, load.index, point),
               point.valid(b, every_var)};
    it.address.offset += load.imm;
    sources.push_back(it);
  }
  for (std::size_t first = 0; first < sources.size(); first += strip_) {
    if (!are_one_vector(std::span(sources).subspan(first, strip_))) return false;
  }
  Indexing& indexing = site_.emitter.indexing;
  for_each_line([&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; i += strip_) {
      b.copy_async(site_.context.array(panel_.buffer, true), indexing.value(address_of(i)),
                   site_.context.array(load.buffer, false), indexing.value(sources[i].address),
                   sources[i].mask);
    }
  });
  return true;
}

void PanelCopy::finish() {
  if (!patch_) return;
  kernel::Builder& b = site_.b;
  const Term& term = site_.nest[factor_];
  const Values values = patch_->compute(factor_);
  const Value zero = b.constant({term.dtype, 0});
  // What lies past the end of the sum must add nothing, and a masked load gives 0 already.
  const bool is_zero_there =
      term.kind == Term::Kind::load && (site_.nest.vars(factor_) & ir::bit(panel_.along)) != 0;
  for_each_line([&](std::size_t begin, std::size_t end) {
    std::vector<Element> elements;
    for (std::size_t i = begin; i < end; ++i) {
      const Value counts =
          is_zero_there ? no_value : patch_->points()[i].valid(b, ir::bit(panel_.along));
      elements.push_back({address_of(i), no_value, b.select(counts, values[i], zero)});
    }
    site_.emitter.memory.store(panel_.buffer, elements, 1);
  });
  patch_.reset();
}

}  // namespace kiln::detail::passes
