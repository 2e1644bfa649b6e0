#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Pictures with labelled axes. A path that ends in .svg gives SVG, and any other PNG.

namespace example {

struct Labels {
  std::string title, x, y;
};

/// The coordinates of a picture's edges.
struct Bounds {
  double left = 0, right = 1, bottom = 0, top = 1;
};

/// Draws y against x.
void save_curve(const std::string& path, std::span<const double> x, std::span<const double> y,
                const Labels& labels);

/// Draws a row-major matrix with its first row at the bottom, from dark (least) to bright.
void save_image(const std::string& path, std::span<const double> values, std::int64_t columns,
                const Bounds& bounds, const Labels& labels);

struct Photograph {
  std::int64_t height = 0, width = 0;
  std::vector<float> brightness;  ///< from 0 to 1, with the top row first
};

/// Reads a PNG file. What is transparent is white.
Photograph load_photograph(const std::string& path);

/// Draws a photograph with rings on it. `marks` has the row and then the column of each.
void save_marked(const std::string& path, const Photograph& photograph,
                 std::span<const std::int64_t> marks, const Labels& labels);

}  // namespace example
