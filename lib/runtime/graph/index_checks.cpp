#include "runtime/graph/index_checks.hpp"

#include <algorithm>
#include <utility>

#include "ir/support.hpp"
#include "runtime/device/device_state.hpp"

namespace kiln::detail::runtime {

bool IndexReport::failed() const {
  if (index_ == unknown) {
    std::int64_t index = 0;
    buffer_->device->driver().download(&index, buffer_->address, sizeof index);
    index_ = index;
  }
  return index_ != 0;
}

void IndexReport::raise() const {
  const std::int64_t index = index_;
  const std::string written =
      is_unsigned_ ? std::to_string(static_cast<std::uint64_t>(index)) : std::to_string(index);
  fail<IndexError>("{}: index {} is out of range for axis {} with size {}", operation_, written,
                   axis_, extent_);
}

void IndexChecks::add(std::shared_ptr<const IndexReport> report) {
  Reports reports = reports_ ? *reports_ : Reports();
  reports.push_back(std::move(report));
  assign(std::move(reports));
}

void IndexChecks::add(const IndexChecks& other) {
  if (empty()) reports_ = other.reports_;
  if (other.empty() || other.reports_ == reports_) return;
  Reports reports = *reports_;
  for (const auto& report : *other.reports_) {
    if (report->is_known_clean() || std::ranges::find(reports, report) != reports.end()) continue;
    reports.push_back(report);
  }
  assign(std::move(reports));
}

void IndexChecks::bound() {
  constexpr std::size_t most_reports = 64;
  if (empty() || reports_->size() <= most_reports) return;
  const auto failure = std::ranges::find_if(*reports_, &IndexReport::failed);
  assign(failure != reports_->end() ? Reports{*failure} : Reports());
}

void IndexChecks::verify() const {
  if (empty()) return;
  for (const auto& report : *reports_) {
    if (report->failed()) report->raise();
  }
}

void IndexChecks::assign(Reports reports) {
  reports_ = reports.empty() ? nullptr : std::make_shared<const Reports>(std::move(reports));
}

}  // namespace kiln::detail::runtime
