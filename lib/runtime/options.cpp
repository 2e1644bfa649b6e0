#include "kiln/options.hpp"

#include "runtime/environment.hpp"

namespace kiln {
namespace {

constinit thread_local std::optional<detail::ActiveOptions> thread_options;

}  // namespace

detail::ActiveOptions detail::current_options() noexcept {
  auto& options = thread_options;
  if (!options) options = ActiveOptions{.fuse = runtime::variable("KILN_FUSE") != "0"};
  return *options;
}

OptionsScope::OptionsScope(const Options& options) : outer_(detail::current_options()) {
  thread_options = {.fuse = options.fuse.value_or(outer_.fuse),
                    .contract = options.contract.value_or(outer_.contract),
                    .deterministic = options.deterministic.value_or(outer_.deterministic),
                    .tf32 = options.tf32.value_or(outer_.tf32),
                    .fallback = options.fallback.value_or(outer_.fallback)};
}

OptionsScope::~OptionsScope() { thread_options = outer_; }

}  // namespace kiln
