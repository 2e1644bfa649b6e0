#include "api/subscripts.hpp"

#include <algorithm>

#include "api/arithmetic.hpp"
#include "api/masked_reduce.hpp"

namespace kiln::detail::ops {
namespace {

using Kind = Subscript::Kind;

constexpr const char* reading = "index";
constexpr const char* writing = "indexed assignment";

bool is_mask(const Handle& tensor) { return tensor && dtype(tensor) == DType::boolean; }

std::size_t axes_taken(const Subscript& subscript) {
  if (subscript.kind == Kind::newaxis || subscript.kind == Kind::ellipsis) return 0;
  return is_mask(subscript.tensor) ? rank(subscript.tensor) : 1;
}

Shape part_of(const Shape& extents, std::size_t first, std::size_t size) {
  return std::span(extents.begin() + first, size);
}

}  // namespace

Subscripts::Subscripts(const Shape& source, std::span<const Subscript> subscripts)
    : source_(source) {
  std::size_t taken = 0;
  std::size_t ellipses = 0;
  for (const Subscript& subscript : subscripts) {
    taken += axes_taken(subscript);
    if (subscript.kind == Kind::ellipsis) ++ellipses;
  }
  if (taken > source.size()) {
    fail<IndexError>("index: subscripts for {} axes are too many for the shape {}", taken,
                     to_string(source));
  }
  if (ellipses > 1)
    fail<IndexError>("index: there are {} ellipses, and one at most is allowed", ellipses);

  items_.reserve(subscripts.size() + source.size());
  std::size_t axis = 0;
  for (const Subscript& subscript : subscripts) add(subscript, axis, source.size() - taken);
  while (axis < source.size()) add_slice({}, axis);
  check_shape(reading, result_shape());
  if (tensors_ > 0) turn_single_indices_into_starts();
}

// By NumPy's rules they give the shape that integers do, and a window is cheaper than a gather.
void Subscripts::turn_single_indices_into_starts() {
  const auto needs_gather = [](const Item& item) {
    return item.tensor && (is_mask(item.tensor) || rank(item.tensor) > 0);
  };
  if (std::ranges::any_of(items_, needs_gather) || ir::element_count(source_) == 0) return;
  for (Item& item : items_) {
    if (!item.tensor) continue;
    item.kind = Kind::integer;
    item.start = std::move(item.tensor);
  }
  tensors_ = 0;
}

void Subscripts::add_slice_at(const Subscript& subscript, std::size_t& axis) {
  const std::int64_t extent = source_[axis];
  const std::int64_t size = subscript.slice.stop.value;
  if (size < 0) fail<ValueError>("slice_at: the size {} is negative", size);
  if (size > extent) {
    fail<IndexError>("slice_at: {} elements do not fit axis {} of the shape {}", size, axis,
                     to_string(source_));
  }
  Item item{Kind::slice, axis++, 1, {.count = size}, {}, subscript.tensor};
  if (item.start) {
    require_whole("slice_at", item.start);
    if (rank(item.start) > 0) {
      fail<ShapeError>("slice_at: the start is one integer, not the shape {}",
                       to_string(shape(item.start)));
    }
  } else {
    const std::int64_t given = subscript.slice.start.value;
    const std::int64_t first = given < 0 ? given + extent : given;
    if (first >= 0 && first <= extent - size) {
      item.range.start = first;
    } else {
      item.start = scalar(given, DType::i64);  // for the read to report
    }
  }
  items_.push_back(std::move(item));
}

void Subscripts::add_slice(const Slice& slice, std::size_t& axis) {
  items_.push_back({Kind::slice, axis, 1, range_of(slice, source_[axis])});
  ++axis;
}

void Subscripts::add(const Subscript& subscript, std::size_t& axis, std::size_t left_over) {
  if (subscript.kind == Kind::slice) return add_slice(subscript.slice, axis);
  if (subscript.kind == Kind::slice_at) return add_slice_at(subscript, axis);
  Item item{subscript.kind, axis, axes_taken(subscript), {.count = 1}, subscript.tensor};
  if (item.kind == Kind::integer) {
    const std::int64_t index = subscript.slice.start.value;
    if (index < -source_[axis] || index >= source_[axis]) {
      fail<IndexError>("index: {} is out of range for axis {} of the shape {}", index, axis,
                       to_string(source_));
    }
    item.range.start = index < 0 ? index + source_[axis] : index;
  }
  if (item.tensor) {
    require_whole(reading, item.tensor);
    ++tensors_;
  }
  if (is_mask(item.tensor)) {
    if (shape(item.tensor) != part_of(source_, axis, item.axes)) {
      fail<ShapeError>("index: a mask of shape {} does not match the shape {} from axis {} on",
                       to_string(shape(item.tensor)), to_string(source_), axis);
    }
    ++masks_;
  }
  axis += item.axes;
  items_.push_back(std::move(item));
  if (subscript.kind == Kind::ellipsis) {
    for (std::size_t i = 0; i < left_over; ++i) add_slice({}, axis);
  }
}

// NumPy's rule: index tensors and integers that stand side by side leave their axes there, and
// ones that anything separates put them first.
std::size_t Subscripts::index_place() const {
  const auto indexes = [](const Item& item) { return item.tensor || item.kind == Kind::integer; };
  const auto first = std::find_if(items_.begin(), items_.end(), indexes);
  const auto end = std::find_if_not(first, items_.end(), indexes);
  if (std::any_of(end, items_.end(), indexes)) return 0;
  return static_cast<std::size_t>(std::count_if(
      items_.begin(), first, [](const Item& item) { return item.kind != Kind::ellipsis; }));
}

Shape Subscripts::index_shape() const {
  Shape extents;
  for (const Item& item : items_) {
    if (!item.tensor) continue;
    // Until it is counted, a mask is one axis that broadcasts to anything.
    extents = common_shape(reading, extents, is_mask(item.tensor) ? Shape{1} : shape(item.tensor));
  }
  return extents;
}

Shape Subscripts::result_shape() const {
  const auto is_plain = [](const Item& item) {
    return item.kind == Kind::slice || item.kind == Kind::newaxis;
  };
  const Shape indexed = tensors_ == 0 ? Shape() : index_shape();
  check_rank(reading,
             indexed.size() + static_cast<std::size_t>(std::ranges::count_if(items_, is_plain)));
  Shape extents;
  for (const Item& item : items_) {
    if (is_plain(item)) extents.push_back(item.range.count);
  }
  return tensors_ == 0 ? extents : spliced(extents, index_place(), 0, indexed);
}

void Subscripts::count_masks() {
  for (Item& item : items_) {
    if (!is_mask(item.tensor)) continue;
    item.tensor = flatnonzero(item.tensor);
    --masks_;
  }
}

Shape Subscripts::merged_shape() const {
  Shape extents;
  for (const Item& item : items_) {
    if (item.axes > 0 || item.tensor) {
      extents.push_back(ir::element_count(part_of(source_, item.axis, item.axes)));
    }
  }
  return extents;
}

Positions Subscripts::positions(const Handle& x) const {
  Positions found{result_shape()};
  check_shape(reading, found.shape);
  const std::size_t place = index_place();
  const std::size_t index_rank = index_shape().size();
  const std::size_t plain_rank = found.shape.size() - index_rank;
  std::size_t plain = 0;  // the slices and new axes so far
  for (const Item& item : items_) {
    if (item.kind == Kind::slice || item.kind == Kind::newaxis) ++plain;
    if (item.tensor) {
      found.coordinates.push_back(with_trailing_ones(item.tensor, plain_rank - place));
    } else if (item.axes > 0) {
      Handle positions = iota_beside(x, source_[item.axis]);
      positions = item.start ? record(op::DynamicSlice{{{0}, {1}, {0}}},
                                      {dtype(positions), {item.range.count}}, positions, item.start)
                             : sliced(std::move(positions), 0, item.range);
      const std::size_t after = plain_rank - plain + (plain <= place ? index_rank : 0);
      found.coordinates.push_back(item.kind == Kind::slice ? with_trailing_ones(positions, after)
                                                           : reshaped(positions, {}));
    }
  }
  return found;
}

Subscripts::Part Subscripts::part() const {
  Part found;
  for (const Item& item : items_) {
    if (item.kind == Kind::newaxis) found.view.push_back(1);
    for (std::size_t axis = item.axis; axis < item.axis + item.axes; ++axis) {
      const StridedRange range = item.tensor ? StridedRange{.count = source_[axis]} : item.range;
      found.window.starts.push_back(range.start);
      found.window.steps.push_back(range.step);
      found.extents.push_back(range.count);
      if (item.kind != Kind::integer) found.view.push_back(range.count);
    }
    if (!item.start) continue;
    found.window.moving.push_back(static_cast<std::int64_t>(item.axis));
    found.starts.push_back(item.start);
  }
  return found;
}

Handle Subscripts::read_unmasked(Handle x) const {
  auto [window, operands, extents, view] = part();
  const ir::Type type{dtype(x), extents};
  if (!operands.empty()) {
    operands.insert(operands.begin(), std::move(x));
    x = runtime::record(op::DynamicSlice{std::move(window)}, type, operands);
  } else if (extents != source_ || std::ranges::count(window.steps, 1) < std::ssize(extents)) {
    x = record(op::Slice{std::move(window.starts), std::move(window.steps)}, type, std::move(x));
  }
  return reshaped(std::move(x), view);
}

Handle Subscripts::write_part(Handle x, const Handle& values) const {
  auto [window, operands, extents, view] = part();
  if (ir::element_count(extents) == 0) return x;
  Handle whole;
  {
    const DeviceScope scope(device_of(x));  // where a broadcast scalar is to live
    whole = reshaped(expanded(writing, values, view), extents);
  }
  if (extents.empty()) return whole;
  const ir::Type type = runtime::type_of(x);
  operands.insert(operands.begin(), {std::move(x), std::move(whole)});
  if (!window.moving.empty())
    return runtime::record(op::DynamicUpdate{std::move(window)}, type, operands);
  return runtime::record(op::Update{std::move(window.starts), std::move(window.steps)}, type,
                         operands);
}

Handle Subscripts::read(Handle x) {
  if (tensors_ == 0) return read_unmasked(std::move(x));
  count_masks();
  return gather(reshaped(x, merged_shape()), positions(x));
}

Handle Subscripts::write(Handle x, Term values) {
  const DType type = dtype(x);
  if (tensors_ == 0) {
    return write_part(std::move(x), assignable(writing, std::move(values), type, result_shape()));
  }
  if (can_blend(values.value ? rank(values.value) : 0)) {
    return blend(std::move(x), assignable(writing, std::move(values), type, after_mask()));
  }
  const bool unique = tensors_ == 1 && masks_ == 1;
  count_masks();
  Positions places = positions(x);
  Handle given = assignable(writing, std::move(values), type, places.shape);
  x = reshaped(std::move(x), merged_shape());
  return reshaped(scatter(std::move(x), std::move(places), std::move(given), {.unique = unique}),
                  source_);
}

Shape Subscripts::after_mask() const {
  Shape extents;
  for (const Item& item : items_) {
    if (item.tensor) extents = {};
    if (item.kind == Kind::slice || item.kind == Kind::newaxis) extents.push_back(item.range.count);
  }
  return extents;
}

bool Subscripts::can_blend(std::size_t values_rank) const {
  return tensors_ == 1 && masks_ == 1 && values_rank <= after_mask().size();
}

Handle Subscripts::mask_of_all_axes() const {
  return items_.size() == 1 && masks_ == 1 && !source_.empty() ? mask() : Handle();
}

bool Subscripts::has_mask_of(const Subscripts& other) const {
  return can_blend(0) && other.can_blend(0) && mask().get() == other.mask().get() &&
         index_place() == other.index_place() && after_mask() == other.after_mask() &&
         result_shape() == other.result_shape();
}

const Handle& Subscripts::mask() const {
  return std::ranges::find_if(items_, [](const Item& item) { return bool{item.tensor}; })->tensor;
}

Handle Subscripts::aligned_mask() const { return with_trailing_ones(mask(), after_mask().size()); }

Handle Subscripts::reduce_masked(const Handle& x, std::string_view name, const AxesOrAll& axes,
                                 bool keepdims, std::int64_t ddof) const {
  if (tensors_ != 1 || masks_ != 1) return {};
  Shape kept = result_shape();
  const std::size_t place = index_place();
  const Handle mask = aligned_mask();
  const std::size_t mask_rank = rank(mask) - after_mask().size();
  const std::size_t first_of_mask = kept.size() - 1 - after_mask().size();

  // The axes of the selection, as those of the source under the mask. A mistake in them is left
  // for the plain reduction to report.
  std::vector<std::int64_t> unmasked;
  std::vector<bool> is_reduced(kept.size());
  for (std::size_t i = 0; i < (axes.is_all() ? kept.size() : axes.size()); ++i) {
    const auto axis =
        static_cast<std::size_t>(axes.is_all() ? static_cast<std::int64_t>(i)
                                               : axes[i] + (axes[i] < 0 ? std::ssize(kept) : 0));
    if (axis >= kept.size() || is_reduced[axis]) return {};
    is_reduced[axis] = true;
    kept[axis] = 1;
    const std::size_t plain = axis < place ? axis : axis - 1;
    if (axis != place)
      unmasked.push_back(
          static_cast<std::int64_t>(plain < first_of_mask ? plain : plain + mask_rank));
  }
  if (!is_reduced[place] || mask_rank == 0) return {};
  for (std::size_t i = 0; i < mask_rank; ++i)
    unmasked.push_back(static_cast<std::int64_t>(first_of_mask + i));
  Handle reduced = reduce_where(name, read_unmasked(x), mask, Axes(unmasked), ddof);
  return reduced && keepdims ? reshaped(std::move(reduced), kept) : reduced;
}

Handle Subscripts::blend(Handle x, const Handle& values) const {
  const Handle old = read_unmasked(x);
  if (!broadcasts_to(shape(values), shape(old))) {
    fail<ShapeError>("{}: values of shape {} do not broadcast to {}", writing,
                     to_string(shape(values)), to_string(shape(old)));
  }
  Handle chosen = select(aligned_mask(), values, old);
  return old.get() == x.get() ? chosen : write_part(std::move(x), chosen);
}

}  // namespace kiln::detail::ops
