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

/// Round numbers between two bounds.
std::vector<double> ticks(double low, double high) {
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
  const Surface image(
      cairo_image_surface_create_for_data(reinterpret_cast<unsigned char*>(pixels.data()),
                                          CAIRO_FORMAT_RGB24, width, height, 4 * width),
      cairo_surface_destroy);
  // A small matrix is enlarged, and a long one stretched, so that the axes have room.
  const int frame_width = std::max(width, 700);
  const int frame_height = std::max(400, static_cast<int>(1.0 * frame_width * height / width));
  const Figure figure(path, bounds, frame_width, frame_height);
  cairo_save(figure.pen());
  cairo_translate(figure.pen(), Figure::left, Figure::top + frame_height);
  cairo_scale(figure.pen(), 1.0 * frame_width / width, -1.0 * frame_height / height);
  cairo_set_source_surface(figure.pen(), image.get(), 0, 0);
  cairo_pattern_set_filter(cairo_get_source(figure.pen()), CAIRO_FILTER_NEAREST);
  cairo_paint(figure.pen());
  cairo_restore(figure.pen());
  figure.finish(labels);
}

}  // namespace example
