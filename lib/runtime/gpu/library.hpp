#pragma once

#include <string>
#include <vector>

namespace kiln::detail::runtime {

/// A shared library that is opened at run time. It is never closed: drivers keep threads of their
/// own running in it.
class SharedLibrary {
 public:
  /// The first of `names` that opens. If none does, throws a `DeviceError` that ends in `advice`.
  SharedLibrary(const std::vector<std::string>& names, const std::string& advice);

  /// The one that opened.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Throws a `DeviceError` if the library has no such function.
  template <class Function>
  Function* function(const char* symbol) const {
    return reinterpret_cast<Function*>(find(symbol));
  }

 private:
  [[nodiscard]] void* find(const char* symbol) const;

  std::string name_;
  void* handle_ = nullptr;
};

}  // namespace kiln::detail::runtime

#define KILN_STRING_OF(name) #name

/// Declares a member that points to the function `name` of an earlier member `library`. Its type
/// comes from the vendor's header, as does its version where a macro renames it (`cuMemAlloc_v2`).
#define KILN_IMPORT(name) \
  decltype(::name)* const name = library.function<decltype(::name)>(KILN_STRING_OF(name))
