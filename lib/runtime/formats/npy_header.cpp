#include "runtime/formats/npy_header.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <set>

#include "ir/support.hpp"
#include "runtime/formats/reader.hpp"

namespace kiln::detail::runtime {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

/// A `descr` without its byte order: `f4`.
std::string type_code(DType dtype) {
  char kind = 'f';
  if (dtype == DType::boolean) kind = 'b';
  if (dtype == DType::bf16) kind = 'V';
  if (is_signed(dtype)) kind = 'i';
  if (is_unsigned(dtype)) kind = 'u';
  if (is_complex(dtype)) kind = 'c';
  return fmt::format("{}{}", kind, size_of(dtype));
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  NpyHeader parse() {
    std::set<std::string_view> keys;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      field(key);
      keys.insert(key);
      if (accept(",")) continue;
      expect("}");
      break;
    }
    if (keys.size() != 3) fail<IoError>("its header lacks 'descr', 'fortran_order' or 'shape'");
    skip_spaces();
    if (!rest_.empty()) reject("the end");
    return header_;
  }

 private:
  void field(std::string_view key) {
    if (key == "descr") {
      if (accept("[")) fail<IoError>("it holds records, which a tensor cannot");
      element_type(string());
    } else if (key == "fortran_order") {
      header_.fortran_order = accept("True");
      if (!header_.fortran_order) expect("False");
    } else if (key == "shape") {
      header_.type.shape = shape();
    } else {
      fail<IoError>("its header has the unknown key '{}'", excerpt(key));
    }
  }

  void element_type(std::string_view descr) {
    const bool has_order = descr.find_first_of("<>|=") == 0;
    header_.byte_swapped = descr.find_first_of("<>") == 0 && descr[0] != native_order;
    for (int i = 0; i <= static_cast<int>(DType::c128); ++i) {
      header_.type.dtype = static_cast<DType>(i);
      if (descr.substr(has_order ? 1 : 0) == type_code(header_.type.dtype)) return;
    }
    fail<IoError>("it holds '{}', which a tensor cannot", excerpt(descr));
  }

  Shape shape() {
    Shape extents;
    expect("(");
    while (!accept(")")) {
      if (extents.size() == max_rank) fail<IoError>("it has more than {} axes", max_rank);
      extents.push_back(extent());
      if (accept(",")) continue;
      expect(")");
      break;
    }
    return extents;
  }

  std::int64_t extent() {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) reject("an extent");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // as Python 2 wrote it
    return value;
  }

  std::string_view string() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) reject(token);
  }

  [[noreturn]] void reject(std::string_view expected) const {
    fail<IoError>("its header is damaged: expected {} at \"{}\"", expected, excerpt(rest_, 24));
  }

  std::string_view rest_;
  NpyHeader header_;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view text) { return Parser(text).parse(); }

std::string format_npy_header(const ir::Type& type) {
  const bool has_order = size_of(type.dtype) > 1;
  return fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                     has_order ? native_order : '|', type_code(type.dtype), to_string(type.shape));
}

std::string numpy_name(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  std::string_view kind = "float";
  if (dtype == DType::bf16) kind = "bfloat";
  if (is_integer(dtype)) kind = is_signed(dtype) ? "int" : "uint";
  if (is_complex(dtype)) kind = "complex";
  return fmt::format("{}{}", kind, 8 * size_of(dtype));
}

}  // namespace kiln::detail::runtime
