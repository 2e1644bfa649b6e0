#include <cstring>
#include <ostream>
#include <string>
#include <vector>

#include "api/format.hpp"
#include "api/views.hpp"
#include "kiln/join.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/support/floating_point.hpp"

namespace kiln::detail {
namespace {

// NumPy's defaults.
constexpr std::int64_t elided_above = 1000;
constexpr std::int64_t edge_items = 3;
constexpr std::size_t line_width = 75;

/// Up to this size, reading the whole tensor costs less than compiling a kernel for its edges.
constexpr std::int64_t max_read_bytes = std::int64_t{64} << 20;

/// The elements that are printed, and how they are nested.
class Layout {
 public:
  explicit Layout(const Shape& shape)
      : shape_(shape), elides_(ir::element_count(shape) > elided_above) {}

  [[nodiscard]] bool has_gap(std::size_t axis) const {
    return elides_ && shape_[axis] > 2 * edge_items;
  }

  /// Their row-major positions in a tensor of the shape `held`, which may have lost the gaps.
  [[nodiscard]] std::vector<std::int64_t> positions(const Shape& held) const {
    std::vector<std::int64_t> found{0};
    for (std::size_t axis = 0; axis < held.size(); ++axis) {
      std::vector<std::int64_t> inner;
      for (const std::int64_t outer : found) {
        for (std::int64_t i = 0; i < shown(axis); ++i) {
          const std::int64_t skipped = i < edge_items ? 0 : held[axis] - shown(axis);
          inner.push_back((outer * held[axis]) + i + skipped);
        }
      }
      found = std::move(inner);
    }
    return found;
  }

  /// Brackets the words, from the last axis outwards.
  [[nodiscard]] std::string nest(std::vector<std::string> parts) const {
    for (std::size_t axis = shape_.size(); axis-- > 0;) {
      std::vector<std::string> groups;
      for (auto next = parts.begin(); next != parts.end(); next += shown(axis)) {
        std::vector<std::string> items(next, next + shown(axis));
        if (has_gap(axis)) items.insert(items.begin() + edge_items, "...");
        groups.push_back("[" + (axis + 1 == shape_.size() ? row(items) : block(items, axis)) + "]");
      }
      parts = std::move(groups);
    }
    return parts[0];
  }

 private:
  [[nodiscard]] std::int64_t shown(std::size_t axis) const {
    return has_gap(axis) ? 2 * edge_items : shape_[axis];
  }

  [[nodiscard]] std::string row(const std::vector<std::string>& words) const {
    const std::size_t depth = shape_.size();  // the brackets on either side
    std::string text = words[0];
    std::size_t column = depth + text.size();
    for (const std::string& word : std::span(words).subspan(1)) {
      if (column + 1 + word.size() + depth > line_width) {
        text.resize(text.find_last_not_of(' ') + 1);
        text += "\n" + std::string(depth - 1, ' ');
        column = depth - 1;
      }
      text += " " + word;
      column += 1 + word.size();
    }
    return text;
  }

  [[nodiscard]] std::string block(const std::vector<std::string>& items, std::size_t axis) const {
    const std::string gap =
        std::string(shape_.size() - 1 - axis, '\n') + std::string(axis + 1, ' ');
    std::string text = items[0];
    for (const std::string& item : std::span(items).subspan(1)) text += gap + item;
    return text;
  }

  Shape shape_;
  bool elides_;
};

Handle without_gaps(Handle x, const Layout& layout) {
  for (std::size_t axis = 0; axis < ops::rank(x); ++axis) {
    if (!layout.has_gap(axis)) continue;
    const auto edge = [&](std::int64_t start) {
      return ops::sliced(x, axis, {start, 1, edge_items});
    };
    x = ops::concatenate({edge(0), edge(ops::shape(x)[axis] - edge_items)},
                         static_cast<std::int64_t>(axis));
  }
  return x;
}

template <class T>
Number load_as(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

Number load(DType type, const std::byte* bytes) {
#define KILN_LOAD(T) \
  if (type == dtype_of<T>) return load_as<T>(bytes);
  KILN_ELEMENT_TYPES(KILN_LOAD)
#undef KILN_LOAD
  fail("no element type has the number {}", static_cast<int>(type));
}

}  // namespace

std::ostream& print(std::ostream& out, const Handle& value) {
  ops::require_whole("<<", value);
  const runtime::DefaultFloats floats;
  const Layout layout(ops::shape(value));
  const bool is_large = runtime::type_of(value).bytes() > max_read_bytes;
  const Handle held = is_large ? without_gaps(value, layout) : value;
  const ir::Type& type = runtime::type_of(held);
  std::vector<std::byte> bytes(static_cast<std::size_t>(type.bytes()));
  runtime::read(held, bytes.data());
  if (bytes.empty()) return out << "[]";

  std::vector<Number> numbers;
  for (const std::int64_t position : layout.positions(type.shape)) {
    numbers.push_back(load(type.dtype, bytes.data() + (position * size_of(type.dtype))));
  }
  return out << (type.shape.empty() ? format_alone(numbers[0])
                                    : layout.nest(format_together(numbers)));
}

}  // namespace kiln::detail
