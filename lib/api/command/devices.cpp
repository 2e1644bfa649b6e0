#include "api/command/command.hpp"
#include "kiln/device.hpp"
#include "kiln/error.hpp"
#include "runtime/device/missing_backends.hpp"
#include "runtime/observe/steps.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/json.hpp"

namespace kiln::detail::command {
namespace {

using runtime::Json;

/// The list is most wanted when `KILN_DEVICE` names a device that is not there.
std::string current_id() {
  try {
    return current_device().id();
  } catch (const DeviceError& error) {
    runtime::write_log(error.what());
    return "";
  }
}

std::string devices_json(const std::string& current) {
  const auto found = [&](const Device& device) {
    return Json::object({{"id", device.id()},
                         {"name", device.name()},
                         {"backend", device.backend()},
                         {"is_gpu", device.is_gpu()},
                         {"memory", device.memory()},
                         {"double", device.supports<double>()},
                         {"current", device.id() == current}});
  };
  const auto missing = [](const runtime::MissingBackend& backend) {
    return Json::object({{"backend", backend.name}, {"reason", backend.problem}});
  };
  return Json::object({{"devices", Json::array(kiln::devices(), found)},
                       {"missing", Json::array(runtime::missing_backends(), missing)}})
             .text() +
         '\n';
}

}  // namespace

std::string devices(const Request& request) {
  const std::string current = current_id();
  if (request.json) return devices_json(current);
  std::string text;
  for (const Device& device : kiln::devices()) {
    text +=
        fmt::format("{} {:<10}{}; {}{}{}\n", device.id() == current ? '*' : ' ', device.id(),
                    device.name(), runtime::with_unit(static_cast<double>(device.memory()), "B"),
                    device.is_gpu() ? "; GPU" : "", device.supports<double>() ? "" : "; no double");
  }
  for (const auto& [name, problem] : runtime::missing_backends()) {
    text += fmt::format("  {:<10}not available: {}\n", name, problem);
  }
  return text;
}

}  // namespace kiln::detail::command
