#include "kiln/options.hpp"

#include "ir/support.hpp"
#include "runtime/support/environment.hpp"

namespace kiln {
namespace {

constinit thread_local std::optional<detail::ActiveOptions> thread_options;

[[gnu::noinline]] void start_options() noexcept {
  using detail::runtime::flag_variable;
  thread_options = {.fuse = flag_variable("KILN_FUSE").value_or(true),
                    .libraries = flag_variable("KILN_LIBRARIES").value_or(true)};
}

}  // namespace

detail::ActiveOptions detail::current_options() noexcept {
  if (!thread_options) [[unlikely]]
    start_options();
  return *thread_options;
}

OptionsScope::OptionsScope(const Options& options) : outer_(detail::current_options()) {
  const std::int64_t workspace = options.workspace_limit.value_or(outer_.workspace_limit);
  if (workspace < 0)
    detail::fail<ValueError>("OptionsScope: workspace_limit = {} is negative", workspace);
  thread_options = {.fuse = options.fuse.value_or(outer_.fuse),
                    .contract = options.contract.value_or(outer_.contract),
                    .deterministic = options.deterministic.value_or(outer_.deterministic),
                    .tf32 = options.tf32.value_or(outer_.tf32),
                    .fallback = options.fallback.value_or(outer_.fallback),
                    .libraries = options.libraries.value_or(outer_.libraries),
                    .autotune = options.autotune.value_or(outer_.autotune),
                    .workspace_limit = workspace};
}

OptionsScope::~OptionsScope() { thread_options = outer_; }

}  // namespace kiln
