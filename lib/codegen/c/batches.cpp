#include "codegen/c/batches.hpp"

#include <fmt/format.h>

namespace kiln::detail::codegen::c {
namespace {

/// A binary search of the rows. A parameter is the low bytes of its word.
Prologue from_table(Unit& unit, const std::vector<Argument>& row, const std::string& group) {
  const std::string word = unit.type(DType::u64);
  Prologue prologue{{{unit.pointer("const", kernel::Space::global, word), "row"}, {"int", "rows"}}};
  prologue.lines = {"for (int skip; (skip = rows / 2) > 0; rows -= skip)",
                    fmt::format("  if ((int)row[{0} * skip + {1}] <= {2}) row += {0} * skip;",
                                row.size(), row.size() - 1, group)};
  for (std::size_t i = 0; i < row.size(); ++i) {
    const auto& [type, name, is_pointer] = row[i];
    prologue.lines.push_back(
        is_pointer ? fmt::format("{0} const {1} = ({0})row[{2}];", type, name, i)
                   : fmt::format("const {0} {1} = *(const {0}*)&row[{2}];", type, name, i));
  }
  return prologue;
}

Prologue from_arguments(const std::vector<Argument>& row, int instances, const std::string& group) {
  Prologue prologue;
  for (const Argument& it : row) prologue.lines.push_back(fmt::format("{} {};", it.type, it.name));
  for (int i = 0; i < instances; ++i) {
    std::string line = i > 0 ? "else " : "";
    if (i + 1 < instances) line += fmt::format("if ({} < {}_{}) ", group, row.back().name, i + 1);
    line += "{ ";
    for (const Argument& it : row) {
      prologue.arguments.push_back({it.type, fmt::format("{}_{}", it.name, i)});
      line += fmt::format("{0} = {0}_{1}; ", it.name, i);
    }
    prologue.lines.push_back(line + "}");
  }
  return prologue;
}

}  // namespace

Prologue batch_prologue(Unit& unit, std::vector<Argument> own, int instances) {
  own.push_back({"int", "first_group"});
  const std::string group = fmt::format("(int){}", unit.words().group_id);
  return instances == kernel::any_number ? from_table(unit, own, group)
                                         : from_arguments(own, instances, group);
}

}  // namespace kiln::detail::codegen::c
