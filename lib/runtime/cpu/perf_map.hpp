#pragma once

#include <string>

namespace kiln::detail::runtime::cpu {

/// Tells Linux's `perf` the name of the one function of an object file that has been linked at
/// `entry`. Does nothing unless `perf` started this process or `KILN_PERF_MAP=1`.
void name_for_perf(const std::string& name, const void* entry, const std::string& object);

}  // namespace kiln::detail::runtime::cpu
