// A write buffer's array mirrors a stretch of memory that starts on a line, so lines are aligned in
// both. The two lines at its ends are shared with its neighbours, and are stored plainly. A
// line that is streamed must not be touched in any other way, even by a prefetch or under an empty
// mask, or the core waits for it.

#include "passes/lower/write_buffers.hpp"

#include <bit>
#include <deque>

namespace kiln::detail::passes {

Value WriteBuffers::start_along(ir::Var axis, const Site& site) {
  if (const auto window = site.windows.find(axis); window != site.windows.end())
    return window->second.first;
  for (const Point* point = &site.points->front(); point != nullptr; point = point->parent) {
    if (point->coordinate.var == axis) return point->coordinate.tile_start;
  }
  return emitter_.context.number(0);
}

Value WriteBuffers::at_start(ir::Index index, const Site& site) {
  std::deque<Point> corner(1);
  for (ir::VarSet vars = emitter_.context.pool.vars(index); vars != 0; vars &= vars - 1) {
    const auto axis = static_cast<ir::Var>(std::countr_zero(vars));
    corner.push_back({&corner.back(), {axis, {start_along(axis, site), 1}}});
  }
  Indexing& indexing = emitter_.indexing;
  return indexing.widened(indexing.value(indexing.evaluate(index, corner.back())));
}

void WriteBuffers::open(const WriteBuffer& buffer, const Site& site) {
  Context& context = emitter_.context;
  const Store& store = context.nest.stores[buffer.store];
  const int element = size_of(context.nest.buffers[store.buffer].dtype);
  Open& it =
      open_[buffer.store] = {store.buffer, buffer.array, context.target.rates.line_bytes / element,
                             context.target.vector_bytes / element};

  const auto window = site.windows.find(buffer.axis);
  const Value limit =
      window != site.windows.end() ? window->second.limit : context.end_of(buffer.axis);
  const Value steps = b_.compute(
      ScalarOp::min, {context.count(buffer.span), b_.sub(limit, start_along(buffer.axis, site))});
  const Value slope = context.size(*context.pool.slope(store.address, buffer.axis));
  it.first = at_start(store.address, site);
  it.end = b_.add(it.first, emitter_.indexing.widened(b_.mul(steps, slope)));
  const Value before = b_.sub(it.first, b_.like(it.first, 1));
  it.head = b_.compute(ScalarOp::bit_and, {before, b_.like(before, -it.line)});
  it.origin = b_.variable(it.head);
  it.drained = b_.variable(b_.add(it.head, b_.like(before, it.line)));
  for (const Value own : {it.first, it.end}) {
    const Value edge = b_.add(own, emitter_.indexing.widened(context.size(buffer.ahead)));
    b_.if_then(cuts_line(it, edge), [&] { b_.prefetch(context.array(it.output, true), edge, 0); });
  }
}

Value WriteBuffers::cuts_line(const Open& open, Value address) {
  const Value within = b_.compute(ScalarOp::bit_and, {address, b_.like(address, open.line - 1)});
  return b_.less(b_.like(address, 0), within);
}

BufferId WriteBuffers::redirect(std::size_t store, std::vector<Element>& elements) {
  const auto found = open_.find(store);
  if (found == open_.end()) return emitter_.context.nest.stores[store].buffer;
  const Open& it = found->second;
  const Value back = b_.sub(b_.like(it.head, 0), b_.get(it.origin));
  for (Element& element : elements) {
    element.address = emitter_.indexing.sum(element.address,
                                            {b_.cast(back, emitter_.context.index_type), it.line});
  }
  return it.array;
}

kernel::Access WriteBuffers::on_chip(const Open& open) {
  return {.array = emitter_.context.array(open.array, true), .aligned = true};
}

Value WriteBuffers::has_lines(const Open& open, int lines, Value ready) {
  return b_.at_most(b_.add(b_.get(open.drained), b_.like(ready, lines * open.line)), ready);
}

void WriteBuffers::stream(const Open& open, int lines) {
  const kernel::Access past_caches{
      .array = emitter_.context.array(open.output, true), .aligned = true, .streaming = true};
  const Value first = b_.get(open.drained);
  const Value place = b_.sub(first, b_.get(open.origin));
  const int count = lines * open.line;
  for (int offset = 0; offset < count; offset += open.lanes)
    b_.store(past_caches, first, offset, b_.load(on_chip(open), place, offset, open.lanes));
  b_.set(open.drained, b_.add(first, b_.like(first, count)));
}

void WriteBuffers::stream_before(const Open& open, Value ready) {
  b_.loop([&] {
    b_.break_if(b_.negate(has_lines(open, 1, ready)));
    stream(open, 1);
  });
}

void WriteBuffers::drain(const Drain& drain, const Site& site) {
  const Open& it = open_.at(drain.store);
  const Value ready = at_start(drain.ready, site);
  if (drain.lines == 0) return stream_before(it, ready);
  b_.if_then(has_lines(it, drain.lines, ready), [&] { stream(it, drain.lines); });
}

Value WriteBuffers::lanes_before(const Open& open, Value vector, Value address) {
  const Value count =
      b_.compute(ScalarOp::min, {b_.sub(address, vector), b_.like(vector, open.lanes)});
  return b_.less(b_.lane_ids({DType::i32, open.lanes}),
                 b_.cast(b_.compute(ScalarOp::max, {count, b_.like(count, 0)}), DType::i32));
}

// The array's first line is left as it is, since it is stored last.
void WriteBuffers::rewind(const Rewind& rewind, const Site& site) {
  Context& context = emitter_.context;
  const Open& it = open_.at(rewind.store);
  const Value start = at_start(context.nest.stores[rewind.store].address, site);
  const Value length = emitter_.indexing.widened(context.size(rewind.length));
  const Value room = b_.like(start, context.nest.buffers[it.array].count);
  b_.if_then(b_.less(b_.add(b_.get(it.origin), room), b_.add(start, length)), [&] {
    stream_before(it, b_.sub(start, length));
    const Value drained = b_.get(it.drained);
    const Value from = b_.get(it.origin);
    const Value to = b_.sub(drained, b_.like(start, it.line));
    b_.for_range(drained, start, b_.like(start, it.lanes), [&](Value vector) {
      const Value kept =
          b_.load(on_chip(it), b_.sub(vector, from), 0, it.lanes, lanes_before(it, vector, start));
      b_.store(on_chip(it), b_.sub(vector, to), 0, kept);
    });
    b_.set(it.origin, to);
  });
}

void WriteBuffers::store_part_of_line(const Open& open, Value line, Value place) {
  for (int offset = 0; offset < open.line; offset += open.lanes) {
    const Value vector = b_.add(line, b_.like(line, offset));
    const Value is_own = b_.both(b_.negate(lanes_before(open, vector, open.first)),
                                 lanes_before(open, vector, open.end));
    b_.store({emitter_.context.array(open.output, true)}, line, offset,
             b_.load(on_chip(open), place, offset, open.lanes, is_own), is_own);
  }
}

void WriteBuffers::close(const WriteBuffer& buffer) {
  const Open it = open_.extract(buffer.store).mapped();
  stream_before(it, it.end);
  b_.if_then(cuts_line(it, it.first),
             [&] { store_part_of_line(it, it.head, b_.like(it.head, 0)); });
  const Value last = b_.get(it.drained);
  b_.if_then(b_.less(last, it.end),
             [&] { store_part_of_line(it, last, b_.sub(last, b_.get(it.origin))); });
}

}  // namespace kiln::detail::passes
