#include "runtime/gpu/library.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include "ir/support.hpp"

namespace kiln::detail::runtime {

SharedLibrary::SharedLibrary(const std::vector<std::string>& names, const std::string& advice) {
  std::string reason;
  for (const std::string& name : names) {
    name_ = name;
    handle_ = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    const char* problem = dlerror();
    // A file that is there and does not load says more than the places where there is none.
    const bool is_there = name.find('/') != std::string::npos && access(name.c_str(), F_OK) == 0;
    if (reason.empty() || is_there) reason = problem != nullptr ? problem : name;
  }
  fail<DeviceError>("{}; {}", reason, advice);
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail<DeviceError>("{} has no {}; install a newer one", name_, symbol);
  return address;
}

}  // namespace kiln::detail::runtime
