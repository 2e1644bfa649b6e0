#include "api/format.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "api/scalars.hpp"

namespace kiln::detail {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t max_fraction_digits = 8;

/// The decimal with the fewest digits that rounds to `value` in its own type.
double shortest(double value, DType type) {
  if (type == DType::f64 || !std::isfinite(value)) return value;
  for (int digits = 0;; ++digits) {
    const std::string text = fmt::format("{:.{}e}", value, digits);
    double candidate = 0;
    std::from_chars(text.data(), text.data() + text.size(), candidate);
    if (ops::literal(candidate, type).as_double() == value) return candidate;
  }
}

std::string shortest_text(double value, DType type, bool scientific) {
  std::array<char, 400> buffer{};  // holds any double without an exponent
  const auto notation = scientific ? std::chars_format::scientific : std::chars_format::fixed;
  char* const first = buffer.data();
  return {first, std::to_chars(first, first + buffer.size(), shortest(value, type), notation).ptr};
}

std::string non_finite_text(double value, bool plus) {
  return std::string(value < 0 ? "-" : (plus ? "+" : "")) + (std::isnan(value) ? "nan" : "inf");
}

/// A finite number as `whole.fraction`, and perhaps an exponent with its sign.
struct Decimal {
  explicit Decimal(std::string text) {
    if (const std::size_t e = text.find('e'); e != std::string::npos) {
      exponent = text.substr(e + 1);
      text.resize(e);
    }
    const std::size_t point = std::min(text.find('.'), text.size());
    whole = text.substr(0, point);
    fraction = text.substr(std::min(point + 1, text.size()));
  }

  std::string whole, fraction, exponent;
};

Decimal with_digits(double value, std::size_t digits, bool scientific) {
  return Decimal(scientific ? fmt::format("{:.{}e}", value, digits)
                            : fmt::format("{:.{}f}", value, digits));
}

/// The shortest digits, rounded if they are too many. A whole number keeps all its own.
Decimal brief(double value, DType type, bool scientific) {
  if (!scientific && value == std::trunc(value)) return with_digits(value, 0, scientific);
  Decimal decimal(shortest_text(value, type, scientific));
  if (decimal.fraction.size() <= max_fraction_digits) return decimal;
  decimal = with_digits(value, max_fraction_digits, scientific);
  decimal.fraction.resize(decimal.fraction.find_last_not_of('0') + 1);
  return decimal;
}

bool needs_exponents(const std::vector<double>& values, DType type) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    greatest = std::max(greatest, std::abs(value));
  }
  const auto in_type = [&](double value) { return ops::literal(value, type).as_double(); };
  return greatest >= 1e8 || least < in_type(1e-4) || in_type(greatest / least) > 1000;
}

Words right_aligned(Words words, std::size_t width = 0) {
  for (const std::string& word : words) width = std::max(width, word.size());
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
  return words;
}

Words format_floats(const std::vector<double>& values, DType type, bool plus) {
  const bool scientific = needs_exponents(values, type);
  std::size_t fraction = 0;
  std::size_t exponent = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    const Decimal decimal = brief(value, type, scientific);
    fraction = std::max(fraction, decimal.fraction.size());
    exponent = std::max(exponent, decimal.exponent.size());
  }
  Words words;
  for (const double value : values) {
    if (!std::isfinite(value)) {
      words.push_back(non_finite_text(value, plus));
      continue;
    }
    Decimal decimal = scientific ? with_digits(value, fraction, true) : brief(value, type, false);
    std::string word = fmt::format("{}{}.{:<{}}", plus && !std::signbit(value) ? "+" : "",
                                   decimal.whole, decimal.fraction, fraction);
    if (scientific)
      word += "e" + decimal.exponent.insert(1, exponent - decimal.exponent.size(), '0');
    words.push_back(std::move(word));
  }
  return right_aligned(std::move(words));
}

std::string float_alone(double value, DType type, bool plus) {
  if (!std::isfinite(value)) return non_finite_text(value, plus);
  const bool scientific = value != 0 && (std::abs(value) < 1e-4 || std::abs(value) >= 1e16);
  return (plus && !std::signbit(value) ? "+" : "") + shortest_text(value, type, scientific);
}

}  // namespace

std::string format_alone(const Number& number) {
  if (number.dtype == DType::boolean) return number.integer != 0 ? "True" : "False";
  if (number.is_integral()) return ops::to_text(number);
  const DType type = real_type(number.dtype);
  const std::string real = float_alone(number.real, type, false);
  if (!is_complex(number.dtype))
    return real.find_first_of(".en") == std::string::npos ? real + ".0" : real;
  if (real == "0") return float_alone(number.imag, type, false) + "j";
  return fmt::format("({}{}j)", real, float_alone(number.imag, type, true));
}

Words format_together(std::span<const Number> numbers) {
  const DType type = numbers.front().dtype;
  Words words;
  if (numbers.front().is_integral()) {
    for (const Number& number : numbers) words.push_back(format_alone(number));
    return right_aligned(std::move(words), type == DType::boolean ? std::size("False") - 1 : 0);
  }
  const auto format_part = [&](double Number::* part, bool plus) {
    std::vector<double> values;
    for (const Number& number : numbers) values.push_back(number.*part);
    return format_floats(values, real_type(type), plus);
  };
  words = format_part(&Number::real, false);
  if (is_complex(type)) {
    Words imaginary = format_part(&Number::imag, true);
    for (std::size_t i = 0; i < words.size(); ++i) {
      words[i] += imaginary[i].insert(imaginary[i].find_last_not_of(' ') + 1, "j");
    }
  }
  return words;
}

}  // namespace kiln::detail
