#include "api/inspect/words.hpp"
#include "command.hpp"
#include "ir/support.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/observe/steps.hpp"
#include "runtime/support/json.hpp"

namespace kiln::detail::command {
namespace {

using runtime::DiskCache;
using runtime::Json;

std::string size_text(std::int64_t bytes) {
  return runtime::with_unit(static_cast<double>(bytes), "B");
}

}  // namespace

std::string cache_info(const Request& request) {
  const DiskCache cache = DiskCache::from_environment();
  const DiskCache::Usage usage = cache.usage();
  const std::string folder = cache.folder().string();
  if (request.json) {
    return Json::object({{"folder", folder},
                         {"entries", usage.entries},
                         {"bytes", usage.bytes},
                         {"limit", cache.capacity()}})
               .text() +
           '\n';
  }
  return fmt::format("folder   {}\nentries  {}\nsize     {} of at most {}\n",
                     folder.empty() ? "none: set KILN_CACHE_DIR or HOME" : folder, usage.entries,
                     size_text(usage.bytes), size_text(cache.capacity()));
}

std::string cache_clear(const Request& request) {
  const DiskCache cache = DiskCache::from_environment();
  const DiskCache::Usage usage = cache.usage();
  cache.shrink_to(-1);  // below zero, so that empty files go too
  if (const std::int64_t left = cache.usage().entries; left > 0) {
    fail<IoError>("'{}' still holds {}: it is read-only, or in use", cache.folder().string(),
                  inspect::counted(left, "kernel"));
  }
  if (request.json) {
    return Json::object({{"removed", usage.entries}, {"bytes", usage.bytes}}).text() + '\n';
  }
  return fmt::format("removed {} ({})\n", inspect::counted(usage.entries, "kernel"),
                     size_text(usage.bytes));
}

}  // namespace kiln::detail::command
