#include "runtime/formats/safetensors_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "ir/support.hpp"
#include "runtime/formats/reader.hpp"
#include "runtime/interop/external_types.hpp"

namespace kiln::detail::runtime {
namespace {

using nlohmann::json;

constexpr std::string_view metadata_key = "__metadata__";

/// In the order of `DType`, whose last has no name here.
constexpr std::array<std::string_view, 14> type_names{"BOOL", "I8",  "I16", "I32", "I64",
                                                      "U8",   "U16", "U32", "U64", "F16",
                                                      "BF16", "F32", "F64", "C64"};
static_assert(type_names.size() == static_cast<std::size_t>(DType::c128));

std::vector<std::int64_t> sizes_in(const json& description, const char* field) {
  const auto is_size = [](const json& it) {
    return it.is_number_unsigned() && it.get<std::uint64_t>() <= INT64_MAX;
  };
  const auto list = description.find(field);
  if (list == description.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_size)) {
    fail<IoError>("its '{}' is not a list of sizes", field);
  }
  return list->get<std::vector<std::int64_t>>();
}

DType dtype_in(const json& description) {
  const auto name = description.find("dtype");
  if (name == description.end() || !name->is_string()) fail<IoError>("it has no 'dtype'");
  const auto& text = name->get_ref<const std::string&>();
  const auto* found = std::ranges::find(type_names, text);
  if (found == type_names.end())
    fail<IoError>("it holds '{}', which a tensor cannot", excerpt(text));
  return static_cast<DType>(found - type_names.begin());
}

SafetensorsEntry entry_of(const std::string& name, const json& description) {
  const std::vector<std::int64_t> extents = sizes_in(description, "shape");
  if (extents.size() > max_rank) fail<IoError>("it has more than {} axes", max_rank);
  const ir::Type type{dtype_in(description), extents};
  if (!checked_bytes(type)) fail<IoError>("no tensor can have its shape {}", to_string(type.shape));
  const std::vector<std::int64_t> offsets = sizes_in(description, "data_offsets");
  if (offsets.size() != 2 || offsets[1] - offsets[0] != type.bytes()) {
    fail<IoError>("its 'data_offsets' do not span the {} bytes of {}", type.bytes(),
                  ir::to_string(type));
  }
  return {name, type, offsets[0]};
}

/// Takes each tensor's description from the JSON parser as soon as it is whole. The parser keeps
/// nothing, since a tree takes many times the memory of its text.
class Collector {
 public:
  using Event = json::parse_event_t;

  /// Gives whether the parser is to keep the value.
  bool operator()(int depth, Event event, const json& value) {
    if (depth == 0) {
      if (event != Event::object_start && event != Event::object_end) refuse("is not an object");
      return true;
    }
    if (depth > deepest) refuse("is nested too deeply");
    if (depth == 1 && event == Event::key) return begin(value.get_ref<const std::string&>());
    if (name_ == metadata_key) return false;
    if (depth > 1) {
      if (++events_ > most_events) refuse(fmt::format("says too much of '{}'", excerpt(name_)));
      return true;
    }
    if (event == Event::object_start) return true;
    in_context(fmt::format("the tensor '{}'", excerpt(name_)), [&] {
      if (event != Event::object_end) fail<IoError>("it is not described by an object");
      entries.push_back(entry_of(name_, value));
    });
    return false;
  }

  std::vector<SafetensorsEntry> entries;

 private:
  static constexpr int deepest = 8, most_events = 1000;

  bool begin(const std::string& name) {
    if (!names_.insert(name).second) refuse(fmt::format("names '{}' twice", excerpt(name)));
    name_ = name;
    events_ = 0;
    return true;
  }
  [[noreturn]] static void refuse(std::string_view reason) {
    fail<IoError>("its header {}", reason);
  }

  std::set<std::string> names_;
  std::string name_;
  int events_ = 0;
};

}  // namespace

std::vector<SafetensorsEntry> parse_safetensors_header(std::string_view text) {
  Collector collector;
  try {
    std::ignore = json::parse(text, std::ref(collector));
  } catch (const json::exception& error) {
    fail<IoError>("its header is damaged: {}", excerpt(error.what(), 200));
  }
  return std::move(collector.entries);
}

std::string format_safetensors_header(std::span<const SafetensorsEntry> entries) {
  std::string text;
  for (const auto& [name, type, offset] : entries) {
    if (name == metadata_key) fail<IoError>("the format keeps the name '{}' for itself", name);
    if (type.dtype == DType::c128) {
      fail<IoError>("'{}' holds complex<double>, which the format cannot", excerpt(name));
    }
    try {
      text += fmt::format(R"({}{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                          text.empty() ? "" : ",", json(name).dump(),
                          type_names.at(static_cast<std::size_t>(type.dtype)),
                          fmt::join(type.shape, ","), offset, offset + type.bytes());
    } catch (const json::type_error&) {
      fail<IoError>("the name '{}' is not UTF-8", excerpt(name));
    }
  }
  return '{' + text + '}';
}

}  // namespace kiln::detail::runtime
