#include "runtime/gpu/library.hpp"

#include <dlfcn.h>

#include "ir/support.hpp"

namespace kiln::detail::runtime {

SharedLibrary::SharedLibrary(const std::vector<std::string>& names, const std::string& advice) {
  std::string first_problem;
  for (const std::string& name : names) {
    name_ = name;
    handle_ = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    const char* problem = dlerror();
    if (first_problem.empty()) first_problem = problem != nullptr ? problem : name;
  }
  fail<DeviceError>("{}; {}", first_problem, advice);
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail<DeviceError>("{} has no {}; install a newer one", name_, symbol);
  return address;
}

}  // namespace kiln::detail::runtime
