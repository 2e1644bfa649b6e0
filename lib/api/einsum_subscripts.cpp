#include "api/einsum_subscripts.hpp"

#include <algorithm>
#include <optional>
#include <string>

#include "ir/support.hpp"

namespace kiln::detail::ops {
namespace {

/// By label. An implicit output has its letters in this order.
constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
static_assert(letters.size() == letter_labels);

/// The subscripts of one tensor, as they are written.
struct Word {
  Labels named;
  std::optional<std::size_t> ellipsis;  ///< the letters before it

  /// The labels, where the ellipsis stands for `count` axes. Those line up at the right.
  [[nodiscard]] Labels expanded(std::size_t count) const {
    Labels labels = named;
    for (std::size_t i = 0; i < count; ++i) {
      labels.insert(labels.begin() + static_cast<std::ptrdiff_t>(ellipsis.value_or(0)),
                    letter_labels + i);
    }
    return labels;
  }
};

class Parser {
 public:
  Parser(std::string_view subscripts, std::span<const Shape> shapes)
      : subscripts_(subscripts), shapes_(shapes) {}

  Einsum parse() {
    std::string text(subscripts_);
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    std::string_view inputs = std::string_view(text).substr(0, arrow);
    if (const auto words = std::ranges::count(inputs, ',') + 1; words != std::ssize(shapes_)) {
      refuse<ValueError>(
          fmt::format("it names {} operands, and is given {}", words, shapes_.size()));
    }
    for (const Shape& shape : shapes_) {
      const std::string_view written = inputs.substr(0, inputs.find(','));
      add_input(written, shape);
      inputs.remove_prefix(std::min(written.size() + 1, inputs.size()));
    }
    set_output(arrow == std::string::npos ? implicit_output() : read(text.substr(arrow + 2)));
    return std::move(result_);
  }

 private:
  template <class E>
  [[noreturn]] void refuse(std::string_view reason) const {
    fail<E>("einsum(\"{}\"): {}", subscripts_, reason);
  }

  static std::string name_of(std::size_t label) {
    return label < letter_labels ? fmt::format("'{}'", letters[label]) : "an axis of '...'";
  }

  [[nodiscard]] Word read(std::string_view text) const {
    Word word;
    while (!text.empty()) {
      if (text.starts_with("...") && !word.ellipsis) {
        word.ellipsis = word.named.size();
        text.remove_prefix(3);
        continue;
      }
      const std::size_t label = letters.find(text.front());
      if (label == std::string_view::npos) {
        refuse<ValueError>(fmt::format("expected letters and at most one '...' at \"{}\"", text));
      }
      word.named.push_back(label);
      text.remove_prefix(1);
    }
    return word;
  }

  void add_input(std::string_view written, const Shape& shape) {
    const Word word = read(written);
    if (word.ellipsis ? word.named.size() > shape.size() : word.named.size() != shape.size()) {
      refuse<ShapeError>(
          fmt::format("\"{}\" does not fit the shape {}", written, to_string(shape)));
    }
    const std::size_t unnamed = shape.size() - word.named.size();
    broadcast_axes_ = std::max(broadcast_axes_, unnamed);
    const Labels& labels = result_.inputs.emplace_back(word.expanded(unnamed));
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      std::int64_t& extent = result_.extents[labels[axis]];
      // Only different operands broadcast against each other.
      const std::int64_t own = shape[std::ranges::find(labels, labels[axis]) - labels.begin()];
      if (own != shape[axis] || (extent != own && extent != 1 && own != 1)) {
        refuse<ShapeError>(fmt::format("{} has the extent {}, and also {} in the shape {}",
                                       name_of(labels[axis]), own != shape[axis] ? own : extent,
                                       shape[axis], to_string(shape)));
      }
      if (own != 1) extent = own;
      ++uses_[labels[axis]];
    }
  }

  [[nodiscard]] Word implicit_output() const {
    Word word{.ellipsis = 0};
    for (std::size_t label = 0; label < letter_labels; ++label) {
      if (uses_[label] == 1) word.named.push_back(label);
    }
    return word;
  }

  void set_output(const Word& word) {
    if (broadcast_axes_ > 0 && !word.ellipsis) refuse<ValueError>("the output lacks '...'");
    for (const std::size_t label : word.named) {
      if (uses_[label] == 0) refuse<ValueError>(fmt::format("no operand has {}", name_of(label)));
      if (std::ranges::count(word.named, label) > 1) {
        refuse<ValueError>(fmt::format("the output has {} twice", name_of(label)));
      }
    }
    result_.output = word.expanded(broadcast_axes_);
  }

  std::string_view subscripts_;
  std::span<const Shape> shapes_;
  Einsum result_{.extents = std::vector<std::int64_t>(max_labels, 1)};
  std::array<int, max_labels> uses_{};
  std::size_t broadcast_axes_ = 0;
};

}  // namespace

Einsum parse_einsum(std::string_view subscripts, std::span<const Shape> shapes) {
  return Parser(subscripts, shapes).parse();
}

}  // namespace kiln::detail::ops
