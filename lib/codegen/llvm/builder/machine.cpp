#include "codegen/llvm/builder/machine.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <gnu/libc-version.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/TargetParser/Host.h>

#include <array>
#include <set>

namespace kiln::detail::codegen {
namespace {

Machine detect_host() {
  Machine host{.triple = llvm::sys::getProcessTriple(), .cpu = llvm::sys::getHostCPUName().str()};
  host.is_x86 = host.triple.starts_with("x86_64");

  llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
  // LLVM shuffles bytes with these, which have no VEX form and stall for 100 ns amid AVX code.
  if (host.is_x86) present["sse4a"] = false;
  std::set<std::string> sorted;  // the list is part of the cache key
  for (const auto& feature : present) {
    sorted.insert(fmt::format("{}{}", feature.getValue() ? '+' : '-', feature.getKey().str()));
  }
  for (const std::string& feature : sorted) {
    host.features += (host.features.empty() ? "" : ",") + feature;
  }

  if (present.lookup("avx2") && present.lookup("fma")) host.vector_bytes = 32;
  if (present.lookup("avx512vl") && present.lookup("avx512bw") && present.lookup("avx512dq")) {
    host.vector_bytes = 64;
  }
  return host;
}

}  // namespace

const Machine& host_machine() {
  // Never destroyed: the destructor of a user's global may still evaluate a tensor.
  static const Machine& host = *new Machine(detect_host());
  return host;
}

Machine machine_for(int vector_bytes) {
  const Machine& host = host_machine();
  if (vector_bytes == host.vector_bytes || !host.is_x86) return host;
  Machine generic{.triple = host.triple, .cpu = "x86-64-v2", .is_x86 = true};
  if (vector_bytes >= 32) {
    generic.vector_bytes = vector_bytes >= 64 ? 64 : 32;
    generic.cpu = vector_bytes >= 64 ? "x86-64-v4" : "x86-64-v3";
  }
  return generic;
}

void* maths_symbol(const std::string& name) {
  // libgcc has the conversions of 16-bit floats for processors that lack them.
  static const std::array libraries{dlopen("libm.so.6", RTLD_LAZY),
                                    dlopen("libmvec.so.1", RTLD_LAZY),
                                    dlopen("libgcc_s.so.1", RTLD_LAZY)};
  for (void* library : libraries) {
    if (library == nullptr) continue;
    if (void* symbol = dlsym(library, name.c_str())) return symbol;
  }
  return nullptr;
}

std::string describe_toolchain(const Machine& machine) {
  return fmt::format("LLVM {}, glibc {}, {}, {} {}", LLVM_VERSION_STRING, gnu_get_libc_version(),
                     machine.triple, machine.cpu, machine.features);
}

}  // namespace kiln::detail::codegen
