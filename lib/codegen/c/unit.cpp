#include "codegen/c/unit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "codegen/c/scalar.hpp"
#include "ir/kernel/opcodes.hpp"
#include "ir/type.hpp"

namespace kiln::detail::codegen::c {
namespace {

DType unsigned_type(int bytes) {
  if (bytes <= 2) return bytes == 1 ? DType::u8 : DType::u16;
  return bytes == 4 ? DType::u32 : DType::u64;
}

std::string builtin_type(DType dtype, const Vocabulary& words) {
  if (dtype == DType::f32) return "float";
  if (dtype == DType::f64) return "double";
  const std::string sign = is_signed(dtype) ? "signed " : "unsigned ";
  switch (size_of(dtype)) {
    case 1: return sign + "char";
    case 2: return sign + "short";
    case 4: return sign + "int";
    default: return sign + std::string(words.long_type);
  }
}

}  // namespace

DType bits_type(DType dtype) { return unsigned_type(size_of(dtype)); }

Words::Words(kernel::Type type)
    : word(unsigned_type(std::max(size_of(type.element), std::min(size_of(type), 4)))),
      count(size_of(type) / size_of(word)) {}

std::string Words::part(std::string_view name, int i) const {
  return count == 1 ? std::string(name) : fmt::format("{}.{}", name, "xyzw"[i]);
}

std::string Unit::text() const { return std::string(words().heading) + directives_ + functions_; }

std::string Unit::type(DType dtype) {
  std::string name(ir::name_of(dtype));
  if (dtype != DType::boolean && defined_.insert(name).second) {
    if (dtype == DType::f64) directives_ += words().double_heading;
    directives_ += fmt::format("typedef {} {};\n", builtin_type(dtype, words()), name);
  }
  return name;
}

std::string Unit::stored_type(DType dtype) {
  return type(dtype == DType::boolean ? DType::u8 : dtype);
}

std::string Unit::carrier(kernel::Type type) {
  if (type.lanes == 1) return stored_type(type.element);
  const Words parts(type);
  if (parts.count == 1) return stored_type(parts.word);
  if (parts.word == DType::u64) return std::string(words().long_pair);
  return fmt::format("uint{}", parts.count);
}

std::string Unit::pointer(std::string_view qualifier, kernel::Space space,
                          std::string_view type) const {
  const std::string_view where = words().pointer_space.at(static_cast<std::size_t>(space));
  return fmt::format("{}{}{}{}*", qualifier, qualifier.empty() ? "" : " ", where, type);
}

std::string Unit::literal(ir::Literal value) {
  const DType dtype = value.dtype;
  if (dtype == DType::boolean) return value.bits != 0 ? "true" : "false";
  const char* length = size_of(dtype) == 8 ? "L" : "";
  // Floats are given by their bits, which no compiler's parser or locale can change.
  if (is_float(dtype)) {
    return bitcast(*this, bits_type(dtype), dtype, fmt::format("{:#x}U{}", value.bits, length));
  }
  if (size_of(dtype) < 4) return fmt::format("({}){}", type(dtype), value.as_integer());
  if (is_unsigned(dtype)) return fmt::format("{}U{}", value.bits, length);
  const std::int64_t number = value.as_integer();
  if (value == ir::Literal::lowest(dtype)) return fmt::format("({}{} - 1)", number + 1, length);
  return number < 0 ? fmt::format("({}{})", number, length) : fmt::format("{}{}", number, length);
}

void Unit::directive(const std::string& lines) {
  if (defined_.insert(lines).second) directives_ += lines;
}

void Unit::function(std::string_view result, const std::string& name, std::string_view parameters,
                    std::string_view body) {
  if (!defined_.insert(name).second) return;
  functions_ += fmt::format("\n{} {} {}({}) {{\n", words().function, result, name, parameters);
  for (std::size_t start = 0; start < body.size();) {
    const std::string_view line = body.substr(start, body.find('\n', start) - start);
    functions_ += fmt::format("{}{}\n", line.starts_with('#') ? "" : "  ", line);
    start += line.size() + 1;
  }
  functions_ += "}\n";
}

}  // namespace kiln::detail::codegen::c
