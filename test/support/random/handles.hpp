#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

#include "ir/graph.hpp"

namespace kiln::test {

/// Records a graph on the current device as a user's program might, and says what went wrong; empty
/// if nothing did. A graph with no defined result on `input_data` is a fault too.
///
/// `order` seeds what happens between the operations: which handles are held and when they are
/// dropped, what is evaluated together, and what is read when. With 0 the outputs alone are held,
/// and evaluated together. Every read must be within the expected bounds and repeat the bits of the
/// earlier ones, borrowed inputs must stay as they were, and no memory may be left in use.
///
/// Each action is written to `log`, if there is one, before it is taken.
std::string fault_through_handles(const detail::ir::Graph& graph, std::uint64_t order,
                                  std::ostream* log = nullptr);

}  // namespace kiln::test
