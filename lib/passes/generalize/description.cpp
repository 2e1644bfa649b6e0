#include "passes/generalize/description.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include "ir/support.hpp"

namespace kiln::detail::passes {
namespace {

namespace op = ir::op;

bool is_empty(const ir::Type& type) {
  return std::find(type.shape.begin(), type.shape.end(), 0) != type.shape.end();
}

void add_starts(std::span<const std::int64_t> starts, Description& to) {
  for (const std::int64_t start : starts) to.numbers.push_back(~start);
}

void add_extents(const ir::Type& type, Description& to) {
  for (const std::int64_t extent : type.shape) to.numbers.push_back(extent);
}

void add_box(const Box& box, std::size_t axes, Description& to) {
  to.structure.push_back(box.dropped | (std::uint64_t{box.inserted} << 32));
  add_starts(std::span(box.starts).first(axes), to);
}

template <class Window>
void add_window(const Window& window, Description& to) {
  to.structure.insert(to.structure.end(), window.steps.begin(), window.steps.end());
  add_starts(window.starts, to);
}

}  // namespace

const op::Window* checked_window_of(const ir::Operation& operation) {
  const auto* slice = std::get_if<op::DynamicSlice>(&operation);
  const auto* update = std::get_if<op::DynamicUpdate>(&operation);
  const op::Window* window = slice != nullptr    ? &slice->window
                             : update != nullptr ? &update->window
                                                 : nullptr;
  const bool is_dense =
      window != nullptr && std::ranges::count(window->steps, 1) == std::ssize(window->steps);
  return is_dense && window->checked ? window : nullptr;
}

std::int64_t start_of(const op::Roll& roll, const Shape& shape) {
  return floor_mod(-(roll.shift % shape[roll.axis]), shape[roll.axis]);
}

bool has_starts(const ir::Operation& operation) {
  return std::visit(
      []<class Op>(const Op& it) {
        return std::is_same_v<Op, op::Roll> || requires { it.box; } || requires { it.starts; } ||
               requires { it.window; } || requires { it.before; };
      },
      operation);
}

[[gnu::flatten]] std::uint64_t Description::add_other(const ir::Operation& operation,
                                                      const ir::Type& type) {
  const std::size_t rank = type.shape.size();
  std::uint64_t head = 0;
  const auto begin = [&](Form form, std::uint64_t detail) { head = head_of(form, type, detail); };
  if (is_empty(type)) {
    begin(Form::empty, 1);
    ir::encode(operation, structure);
    ir::encode(type, structure);
    return head;
  }
  if (const auto* assign = std::get_if<op::Assign>(&operation)) {
    begin(Form::assign, rank);
    add_box(assign->box, rank, *this);
    return head;
  }
  if (const auto* subscript = std::get_if<op::Subscript>(&operation)) {
    const Box& box = subscript->box;
    begin(Form::subscript, rank);
    add_box(box, rank + std::popcount(box.dropped) - std::popcount(box.inserted), *this);
  } else if (const auto* slice = std::get_if<op::Slice>(&operation)) {
    begin(Form::slice, rank);
    add_window(*slice, *this);
  } else if (const auto* update = std::get_if<op::Update>(&operation)) {
    begin(Form::update, rank);
    add_window(*update, *this);
  } else if (const op::Window* window = checked_window_of(operation)) {
    begin(Form::window, rank | (std::holds_alternative<op::DynamicUpdate>(operation) ? 0x80 : 0));
    std::uint64_t moving = 0;
    for (const std::int64_t axis : window->moving) moving |= std::uint64_t{1} << axis;
    structure.push_back(moving);
    add_starts(window->starts, *this);
  } else if (const auto* pad = std::get_if<op::Pad>(&operation);
             pad != nullptr && pad->mode == op::PadMode::constant) {
    begin(Form::pad, rank);
    add_starts(pad->before, *this);
  } else if (const auto* roll = std::get_if<op::Roll>(&operation)) {
    begin(Form::roll, rank);
    structure.push_back(roll->axis);
    numbers.push_back(~start_of(*roll, type.shape));
  } else {
    begin(Form::other, rank);
    ir::encode(operation, structure);
  }
  add_extents(type, *this);
  return head;
}

[[gnu::flatten]] std::uint64_t Description::add_input_tail(const ir::Type& type) {
  if (is_empty(type)) {
    ir::encode(type, structure);
    return head_of(Form::empty, type, 0);
  }
  add_extents(type, *this);
  return word_of_input(type);
}

}  // namespace kiln::detail::passes
