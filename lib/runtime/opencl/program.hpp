#pragma once

#include "runtime/opencl/session.hpp"

namespace kiln::detail::runtime::opencl {

/// The device's binary of OpenCL C. Throws a `DeviceError` with the compiler's log.
std::string compile_program(const Session& session, const std::string& source,
                            const std::string& options);

std::unique_ptr<Executable> load_program(std::shared_ptr<Session> session, const EntryPoint& entry,
                                         const std::string& binary, const std::string& options);

}  // namespace kiln::detail::runtime::opencl
