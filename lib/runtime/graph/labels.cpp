#include "runtime/graph/labels.hpp"

#include <mutex>

#include "kiln/inspect.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/support/lifetime.hpp"
#include "runtime/support/lock.hpp"

namespace kiln::detail {
namespace {

/// One for all labels, which only planning and inspection read.
struct LabelLock : runtime::ShortLock {};

}  // namespace

void set_label(const Handle& value, std::string_view label) {
  auto text = label.empty() ? nullptr : std::make_shared<const std::string>(label);
  const std::scoped_lock guard(runtime::immortal<LabelLock>());
  value.get()->label.swap(text);
}

std::shared_ptr<const std::string> runtime::label_of(const PendingNode& node) {
  const std::scoped_lock guard(immortal<LabelLock>());
  return node.label;
}

}  // namespace kiln::detail
