#include "support/picture.hpp"

#include <cairo-svg.h>
#include <cairo.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <memory>
#include <numbers>
#include <sstream>
#include <stdexcept>
#include <vector>

namespace example {
namespace {

using Surface = std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)>;
using Context = std::unique_ptr<cairo_t, decltype(&cairo_destroy)>;

Surface surface_on(std::vector<std::uint32_t>& pixels, int width) {
  return {cairo_image_surface_create_for_data(reinterpret_cast<unsigned char*>(pixels.data()),
                                              CAIRO_FORMAT_RGB24, width,
                                              static_cast<int>(pixels.size() / width), 4 * width),
          cairo_surface_destroy};
}

/// Round numbers between two bounds.
std::vector<double> ticks(double one, double other) {
  const auto [low, high] = std::minmax(one, other);
  const double rough = (high - low) / 8, decade = std::pow(10, std::floor(std::log10(rough)));
  const double step = decade * (rough > 5 * decade ? 10 : rough > 2 * decade ? 5 : 2);
  std::vector<double> values;
  // Adding zero turns -0 into 0.
  for (double k = std::ceil(low / step); k * step <= high && values.size() < 10; ++k) {
    values.push_back(k * step + 0.0);
  }
  return values;
}

std::string to_text(double number) {
  std::ostringstream text;
  text << std::setprecision(8) << number;
  return text.str();
}

/// A white page with a frame for the data.
class Figure {
 public:
  static constexpr int left = 90, top = 50, right = 30, bottom = 60;

  Figure(const std::string& path, const Bounds& bounds, int width, int height)
      : path_(path),
        bounds_(bounds),
        width_(width),
        height_(height),
        surface_(open(left + width + right, top + height + bottom), cairo_surface_destroy),
        context_(cairo_create(surface_.get()), cairo_destroy) {
    cairo_set_source_rgb(pen(), 1, 1, 1);
    cairo_paint(pen());
  }

  [[nodiscard]] cairo_t* pen() const { return context_.get(); }
  [[nodiscard]] double page_x(double x) const {
    return left + width_ * (x - bounds_.left) / (bounds_.right - bounds_.left);
  }
  [[nodiscard]] double page_y(double y) const {
    return top + height_ * (bounds_.top - y) / (bounds_.top - bounds_.bottom);
  }

  /// Stretches rows of pixels across the frame, between two values of y.
  void paint(std::vector<std::uint32_t>& pixels, int columns, double first, double last) const {
    const Surface image = surface_on(pixels, columns);
    cairo_save(pen());
    cairo_translate(pen(), left, page_y(first));
    cairo_scale(pen(), width_ / columns,
                (page_y(last) - page_y(first)) / cairo_image_surface_get_height(image.get()));
    cairo_set_source_surface(pen(), image.get(), 0, 0);
    cairo_pattern_set_filter(cairo_get_source(pen()), CAIRO_FILTER_NEAREST);
    cairo_paint(pen());
    cairo_restore(pen());
  }

  /// Draws the axes over the data, and writes the file.
  void finish(const Labels& labels) const {
    cairo_set_source_rgb(pen(), 0.1, 0.1, 0.1);
    cairo_set_line_width(pen(), 1);
    draw_axes();
    write(labels.x, left + width_ / 2, top + height_ + 48, 0.5, 15);
    write(labels.title, left + width_ / 2, top - 18, 0.5, 18);
    cairo_rotate(pen(), -std::numbers::pi / 2);
    write(labels.y, -(top + height_ / 2), 22, 0.5, 15);

    check(cairo_status(pen()));
    if (!is_svg()) check(cairo_surface_write_to_png(surface_.get(), path_.c_str()));
    cairo_surface_finish(surface_.get());
    check(cairo_surface_status(surface_.get()));
    std::cout << "Wrote " << path_ << '\n';
  }

 private:
  [[nodiscard]] bool is_svg() const { return path_.ends_with(".svg"); }
  [[nodiscard]] cairo_surface_t* open(int width, int height) const {
    return is_svg() ? cairo_svg_surface_create(path_.c_str(), width, height)
                    : cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height);
  }
  void check(cairo_status_t status) const {
    if (status == CAIRO_STATUS_SUCCESS) return;
    throw std::runtime_error("cannot write " + path_ + ": " + cairo_status_to_string(status));
  }

  /// `anchor` is the part of the text that lies to the left of x.
  void write(const std::string& text, double x, double y, double anchor, double size) const {
    cairo_set_font_size(pen(), size);
    cairo_text_extents_t extents{};
    cairo_text_extents(pen(), text.c_str(), &extents);
    cairo_move_to(pen(), x - anchor * extents.x_advance, y);
    cairo_show_text(pen(), text.c_str());
  }

  void draw_axes() const {
    cairo_rectangle(pen(), left - 0.5, top - 0.5, width_ + 1, height_ + 1);
    for (const double x : ticks(bounds_.left, bounds_.right)) {
      write(to_text(x), page_x(x), top + height_ + 22, 0.5, 13);
      cairo_move_to(pen(), page_x(x), top + height_);
      cairo_rel_line_to(pen(), 0, 6);
    }
    for (const double y : ticks(bounds_.bottom, bounds_.top)) {
      write(to_text(y), left - 10, page_y(y) + 5, 1, 13);
      cairo_move_to(pen(), left, page_y(y));
      cairo_rel_line_to(pen(), -6, 0);
    }
    cairo_stroke(pen());
  }

  std::string path_;
  Bounds bounds_;
  double width_, height_;
  Surface surface_;
  Context context_;
};

/// The least and greatest value, moved apart if they are equal.
std::array<double, 2> range_of(std::span<const double> values) {
  if (values.empty()) throw std::invalid_argument("there is nothing to draw");
  const auto [low, high] = std::ranges::minmax(values);
  return low < high ? std::array{low, high} : std::array{low - 1, high + 1};
}

/// From black through purple and orange to pale yellow, as `level` goes from 0 to 1.
std::uint32_t colour(double level) {
  static constexpr std::array<std::array<double, 3>, 5> stops{
      {{0, 0, 8}, {85, 20, 115}, {190, 55, 90}, {250, 145, 30}, {252, 250, 180}}};
  const double position = level > 0 ? std::min(level, 1.0) * 4 : 0;
  const int below = std::min(static_cast<int>(position), 3);
  std::uint32_t pixel = 0;
  for (int channel = 0; channel < 3; ++channel) {
    const double value =
        std::lerp(stops[below][channel], stops[below + 1][channel], position - below);
    pixel = (pixel << 8) | static_cast<std::uint32_t>(value);
  }
  return pixel;
}

}  // namespace

void save_curve(const std::string& path, std::span<const double> x, std::span<const double> y,
                const Labels& labels) {
  const auto [left, right] = range_of(x);
  const auto [low, high] = range_of(y);
  const double margin = (high - low) / 25;
  const Figure figure(path, {left, right, low - margin, high + margin}, 800, 450);
  cairo_set_source_rgb(figure.pen(), 0.16, 0.47, 0.71);
  for (std::size_t i = 0; i < std::min(x.size(), y.size()); ++i) {
    cairo_line_to(figure.pen(), figure.page_x(x[i]), figure.page_y(y[i]));
  }
  cairo_stroke(figure.pen());
  figure.finish(labels);
}

void save_image(const std::string& path, std::span<const double> values, std::int64_t columns,
                const Bounds& bounds, const Labels& labels) {
  const auto [low, high] = range_of(values);
  std::vector<std::uint32_t> pixels;
  pixels.reserve(values.size());
  for (const double value : values) pixels.push_back(colour((value - low) / (high - low)));

  const auto width = static_cast<int>(columns), height = static_cast<int>(values.size() / columns);
  // A small matrix is enlarged, and a long one stretched, so that the axes have room.
  const int frame_width = std::max(width, 700);
  const int frame_height = std::max(250, static_cast<int>(1.0 * frame_width * height / width));
  const Figure figure(path, bounds, frame_width, frame_height);
  figure.paint(pixels, width, bounds.bottom, bounds.top);
  figure.finish(labels);
}

Photograph load_photograph(const std::string& path) {
  const Surface file(cairo_image_surface_create_from_png(path.c_str()), cairo_surface_destroy);
  if (const cairo_status_t status = cairo_surface_status(file.get())) {
    throw std::runtime_error("cannot read " + path + " as PNG: " + cairo_status_to_string(status));
  }
  const int width = cairo_image_surface_get_width(file.get());
  const int height = cairo_image_surface_get_height(file.get());

  // Painting it gives one format, whatever the file's.
  std::vector<std::uint32_t> pixels(std::size_t{1} * width * height, 0xffffff);
  const Surface page = surface_on(pixels, width);
  const Context pen(cairo_create(page.get()), cairo_destroy);
  cairo_set_source_surface(pen.get(), file.get(), 0, 0);
  cairo_paint(pen.get());
  cairo_surface_flush(page.get());

  Photograph photograph{height, width, {}};
  for (const std::uint32_t pixel : pixels) {
    const auto channel = [&](int shift) {
      return static_cast<float>((pixel >> shift) & 255) / 255;
    };
    photograph.brightness.push_back(0.299F * channel(16) + 0.587F * channel(8) +
                                    0.114F * channel(0));
  }
  return photograph;
}

void save_marked(const std::string& path, const Photograph& photograph,
                 std::span<const std::int64_t> marks, const Labels& labels) {
  std::vector<std::uint32_t> pixels;
  pixels.reserve(photograph.brightness.size());
  for (const float level : photograph.brightness)
    pixels.push_back(std::lround(255 * level) * 0x10101);

  const auto width = static_cast<int>(photograph.width),
             height = static_cast<int>(photograph.height);
  const Figure figure(path, {0, 1.0 * width, 1.0 * height, 0}, width, height);
  figure.paint(pixels, width, 0, height);
  cairo_set_source_rgb(figure.pen(), 1, 0.45, 0);
  for (std::size_t i = 0; i + 1 < marks.size(); i += 2) {
    cairo_arc(figure.pen(), figure.page_x(double(marks[i + 1]) + 0.5),
              figure.page_y(double(marks[i]) + 0.5), 4, 0, 2 * std::numbers::pi);
    cairo_stroke(figure.pen());
  }
  figure.finish(labels);
}

}  // namespace example
