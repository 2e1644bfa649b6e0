#pragma once

#include <memory>

#include "runtime/cuda/session.hpp"

namespace kiln::detail::runtime::cuda {

std::unique_ptr<Executable> load_module(std::shared_ptr<Session> session, const EntryPoint& entry,
                                        const std::string& binary);

/// A CUDA graph of kernels that `load_module` gave.
std::unique_ptr<CommandGraph> make_command_graph(std::shared_ptr<Session> session,
                                                 std::vector<CommandNode> nodes);

}  // namespace kiln::detail::runtime::cuda
