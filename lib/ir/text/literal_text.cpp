#include "ir/text/literal_text.hpp"

#include <charconv>
#include <cmath>

#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "ir/text/syntax.hpp"

namespace kiln::detail::ir {
namespace {

/// The fields of a float type's bits.
struct Layout {
  explicit Layout(DType dtype)
      : sign(std::uint64_t{1} << ((8 * size_of(dtype)) - 1)),
        exponent(Literal::highest(dtype).bits),
        fraction((sign - 1) & ~exponent),
        quiet((fraction >> 1) + 1) {}

  std::uint64_t sign, exponent, fraction, quiet;
};

constexpr std::string_view payload_prefix = "nan_0x";

/// Reads all of `text`.
template <class T, class... Base>
std::errc read(std::string_view text, T& value, Base... base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return end == text.data() + text.size() ? error : std::errc::invalid_argument;
}

std::errc read_integer(std::string_view digits, bool negative, Literal& out) {
  const bool hex = digits.starts_with("0x");
  std::uint64_t size = 0;
  const std::errc error = read(digits.substr(hex ? 2 : 0), size, hex ? 16 : 10);
  if (error != std::errc{}) return error;
  const Literal limit = negative ? Literal::lowest(out.dtype) : Literal::highest(out.dtype);
  out = Literal::integer(out.dtype, static_cast<std::int64_t>(negative ? 0 - size : size));
  return size <= limit.bits ? error : std::errc::result_out_of_range;
}

template <class T>
std::errc read_decimal(std::string_view digits, Literal& out) {
  T value = 0;
  const std::errc error = read(digits, value);
  out = Literal::floating(out.dtype, value);
  const bool lost = std::isinf(out.as_double()) || (out.bits == 0 && value != 0);
  return lost ? std::errc::result_out_of_range : error;
}

/// Reads a float that has no sign.
std::errc read_float(std::string_view digits, Literal& out) {
  const Layout layout(out.dtype);
  if (digits == "inf" || digits == "nan") {
    out.bits = layout.exponent | (digits == "nan" ? layout.quiet : 0);
    return {};
  }
  if (digits.starts_with(payload_prefix)) {
    std::uint64_t payload = 0;
    const std::errc error = read(digits.substr(payload_prefix.size()), payload, 16);
    out.bits = layout.exponent | payload;
    return payload == 0 || payload > layout.fraction ? std::errc::invalid_argument : error;
  }
  if (digits.empty() || !(text::is_digit(digits[0]) || digits[0] == '.')) {
    return std::errc::invalid_argument;
  }
  return out.dtype == DType::f64 ? read_decimal<double>(digits, out)
                                 : read_decimal<float>(digits, out);
}

std::string float_text(const Literal& literal) {
  const double value = literal.as_double();
  if (std::isnan(value)) {
    const Layout layout(literal.dtype);
    const std::string_view sign = (literal.bits & layout.sign) != 0 ? "-" : "";
    const std::uint64_t payload = literal.bits & layout.fraction;
    if (payload == layout.quiet) return fmt::format("{}nan", sign);
    return fmt::format("{}{}{:x}", sign, payload_prefix, payload);
  }
  if (literal.dtype == DType::f64) return fmt::format("{}", value);
  auto shortest = static_cast<float>(value);
  for (int digits = 5; digits > 0 && is_half(literal.dtype); --digits) {
    float rounded = 0;
    const std::errc error = read(fmt::format("{:.{}g}", value, digits), rounded);
    if (error == std::errc{} && Literal::floating(literal.dtype, rounded) == literal) {
      shortest = rounded;
    }
  }
  return fmt::format("{}", shortest);
}

}  // namespace

std::string to_string(const Literal& literal) {
  if (literal.dtype == DType::boolean) return literal.bits != 0 ? "true" : "false";
  if (is_float(literal.dtype)) return float_text(literal);
  if (is_signed(literal.dtype)) return fmt::format("{}", literal.as_integer());
  return fmt::format("{}", literal.bits);
}

Literal text::parse_literal(std::string_view text, DType dtype) {
  if (is_complex(dtype)) fail<ValueError>("a complex value is `complex` of two real ones");
  if (dtype == DType::boolean) {
    if (text != "true" && text != "false") fail<ValueError>("expected `true` or `false`");
    return Literal::integer(dtype, text == "true" ? 1 : 0);
  }
  const bool negative = text.starts_with('-');
  const std::string_view digits = text.substr(negative || text.starts_with('+') ? 1 : 0);
  Literal value{dtype, 0};
  const std::errc error =
      is_float(dtype) ? read_float(digits, value) : read_integer(digits, negative, value);
  if (error == std::errc::result_out_of_range) {
    fail<ValueError>("this number is out of the range of {}", name_of(dtype));
  }
  if (error != std::errc{}) {
    fail<ValueError>("expected {}", is_float(dtype) ? "a number such as `-1.5e3`" : "an integer");
  }
  if (negative && is_float(dtype)) value.bits |= Layout(dtype).sign;
  return value;
}

}  // namespace kiln::detail::ir
