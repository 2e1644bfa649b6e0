#include <fmt/format.h>

#include "command.hpp"
#include "kiln/device.hpp"
#include "kiln/error.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/device/missing_backends.hpp"
#include "runtime/observe/steps.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/json.hpp"
#include "runtime/vendor/libraries.hpp"

namespace kiln::detail::command {
namespace {

using runtime::Json;
using runtime::vendor::LibraryStatus;

/// The list is most wanted when `KILN_DEVICE` names a device that is not there.
std::string current_id() {
  try {
    return current_device().id();
  } catch (const DeviceError& error) {
    runtime::write_log(error.what());
    return "";
  }
}

std::int64_t largest_buffer(const Device& device) {
  return std::min(state_of(device).info.largest_buffer, device.memory());
}

std::string details_of(const Device& device) {
  const auto size = [](std::int64_t bytes) {
    return runtime::with_unit(static_cast<double>(bytes), "B");
  };
  std::string text = fmt::format("{}; {}", device.name(), size(device.memory()));
  if (largest_buffer(device) < device.memory())
    text += fmt::format(", {} for one buffer", size(largest_buffer(device)));
  if (device.is_gpu()) text += "; GPU";
  if (!device.supports<double>()) text += "; no double";
  if (!state_of(device).info.has_subnormals) text += "; no subnormal floats";
  return text;
}

std::string details_of(const LibraryStatus& library) {
  const std::string users =
      library.devices.empty() ? "" : fmt::format(" for {}", fmt::join(library.devices, ", "));
  if (library.version.empty()) return fmt::format("not available{}: {}", users, library.problem);
  return library.version + users;
}

Json library_json(const LibraryStatus& library) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return Json::object({{"name", library.name},
                       {"version", or_null(library.version)},
                       {"reason", or_null(library.problem)},
                       {"devices", Json::array(library.devices, std::identity())}});
}

std::string devices_json(const std::string& current) {
  const auto found = [&](const Device& device) {
    return Json::object({{"id", device.id()},
                         {"name", device.name()},
                         {"backend", device.backend()},
                         {"is_gpu", device.is_gpu()},
                         {"memory", device.memory()},
                         {"double", device.supports<double>()},
                         {"current", device.id() == current},
                         {"largest_buffer", largest_buffer(device)},
                         {"subnormals", state_of(device).info.has_subnormals}});
  };
  const auto missing = [](const runtime::MissingBackend& backend) {
    return Json::object({{"backend", backend.name}, {"reason", backend.problem}});
  };
  return Json::object(
             {{"devices", Json::array(kiln::devices(), found)},
              {"missing", Json::array(runtime::missing_backends(), missing)},
              {"libraries", Json::array(runtime::vendor::library_statuses(), library_json)}})
             .text() +
         '\n';
}

}  // namespace

std::string devices(const Request& request) {
  const std::string current = current_id();
  if (request.json) return devices_json(current);
  std::string text;
  for (const Device& device : kiln::devices()) {
    text += fmt::format("{} {:<10}{}\n", device.id() == current ? '*' : ' ', device.id(),
                        details_of(device));
  }
  for (const auto& [name, problem] : runtime::missing_backends()) {
    text += fmt::format("  {:<10}not available: {}\n", name, problem);
  }
  text += '\n';
  for (const LibraryStatus& library : runtime::vendor::library_statuses())
    text += fmt::format("  {:<10}{}\n", library.name, details_of(library));
  return text;
}

}  // namespace kiln::detail::command
