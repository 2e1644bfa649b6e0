#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <map>
#include "ir/graph.hpp"
#include "ir/interpret/host_tensor.hpp"
#include "ir/kernel/program.hpp"
#include "ir/target.hpp"

namespace kiln::test {

/// The outputs of `graph`, from running the `program` that it was compiled to on the kernel
/// interpreter, whose faults it throws. Each kernel is first verified for `target`. A use of a
/// buffer after its last one, a write to an input that was not donated and an output that is not
/// wholly written are `InternalError`s too; a failed index check is an `IndexError`. `variables`
/// gives values to i64 scalars, by number, and so to dynamic extents.
std::vector<detail::ir::HostTensor> run_program(
    const detail::ir::Graph& graph, const detail::ir::Program& program,
    const detail::ir::Target& target, std::span<const detail::ir::HostTensor> inputs,
    std::uint64_t seed = 0, const std::map<std::uint32_t, std::int64_t>& variables = {});

}  // namespace kiln::test
