// The formats are those of proc(5) and of the kernel's admin-guide/cgroup-v2 and cgroup-v1.

#include "runtime/support/cgroup.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

#include "ir/support.hpp"

namespace kiln::detail::runtime {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

Words split(std::istream&& text, char separator) {
  Words words;
  for (std::string word; std::getline(text, word, separator);) words.push_back(word);
  return words;
}

Words split(const std::string& text, char separator) {
  return split(std::istringstream(text), separator);
}

Words lines_of(const fs::path& file) { return split(std::ifstream(file), '\n'); }

/// The positive numbers that a file starts with. "max" and -1 stand for no limit, and end them.
std::vector<std::int64_t> numbers_in(const fs::path& file) {
  std::vector<std::int64_t> numbers;
  std::ifstream text(file);
  for (std::string word; text >> word;) {
    std::int64_t number = 0;
    std::from_chars(word.data(), word.data() + word.size(), number);
    if (number <= 0) break;
    numbers.push_back(number);
  }
  return numbers;
}

bool lists(const std::string& names, const std::string& name) {
  return std::ranges::count(split(names, ','), name) > 0;
}

/// This process's group in the hierarchy of a version 1 controller, or in version 2's for "".
std::optional<fs::path> own_group(const fs::path& root, const std::string& controller) {
  for (const std::string& line : lines_of(root / "proc/self/cgroup")) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string names = line.substr(first + 1, second - first - 1);
    if (names == controller || lists(names, controller)) return line.substr(second + 1);
  }
  return std::nullopt;
}

/// The folders of that group and of its ancestors, as far up as they are mounted.
std::vector<fs::path> folders_of(const fs::path& root, const std::string& controller) {
  const std::optional<fs::path> group = own_group(root, controller);
  if (!group) return {};
  for (const std::string& line : lines_of(root / "proc/self/mountinfo")) {
    // id parent device subtree mount-point options... - type source controllers
    const Words fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 5 || fields.end() - dash < 4) continue;
    const bool is_wanted = controller.empty() ? dash[1] == "cgroup2"
                                              : dash[1] == "cgroup" && lists(dash[3], controller);
    const fs::path below = group->lexically_relative(fields[3]);
    if (!is_wanted || below.empty() || *below.begin() == "..") continue;
    std::vector folders{root / fs::path(fields[4]).relative_path()};
    for (const fs::path& name : below) folders.push_back(folders.back() / name);
    return folders;
  }
  return {};
}

template <class T>
void tighten(std::optional<T>& limit, std::int64_t to) {
  limit = static_cast<T>(std::min<std::int64_t>(limit.value_or(std::numeric_limits<T>::max()), to));
}

}  // namespace

Quotas read_quotas(const fs::path& root) {
  Quotas quotas;
  const auto limit_memory = [&](const fs::path& file) {
    // Version 1 writes "no limit" as the largest number of whole pages.
    const auto bytes = numbers_in(file);
    if (!bytes.empty() && bytes[0] < std::int64_t{1} << 62) tighten(quotas.memory_bytes, bytes[0]);
  };
  for (const fs::path& folder : folders_of(root, "")) {
    const auto time = numbers_in(folder / "cpu.max");
    if (time.size() == 2) tighten(quotas.cores, ceil_div(time[0], time[1]));
    limit_memory(folder / "memory.max");
  }
  for (const fs::path& folder : folders_of(root, "cpu")) {
    const auto time = numbers_in(folder / "cpu.cfs_quota_us");
    const auto period = numbers_in(folder / "cpu.cfs_period_us");
    if (!time.empty() && !period.empty()) tighten(quotas.cores, ceil_div(time[0], period[0]));
  }
  for (const fs::path& folder : folders_of(root, "memory")) {
    limit_memory(folder / "memory.limit_in_bytes");
  }
  return quotas;
}

}  // namespace kiln::detail::runtime
