#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/graph.hpp"

// A program asks for some values, and holds others that it may or may not read later. A C++ name
// says little about that, so the second kind are *optional outputs*: one is stored only if that is
// cheap, or frees as much as it takes, or if computing it again would be costly or could give other
// bits. The choice is made once for each plan, ahead of fusion, which then sees ordinary outputs.

namespace kiln::detail::passes {

/// What the runtime knows of a node that the graph does not say. All of it is in a plan's key.
struct Usage {
  bool required : 1 = false;  ///< it was asked for
  bool optional : 1 = false;  ///< it is externally referenced, so it may be read again
  /// An earlier evaluation left it pending, and it is not externally referenced any more.
  bool superseded : 1 = false;
  /// An earlier evaluation found it `costly`, and there is room for it.
  bool recomputed : 1 = false;
  bool broadcast_expanded : 1 = false;  ///< it is much larger than what it is made of
  bool dead_input : 1 = false;          ///< only the graph keeps its buffer alive
  bool donatable : 1 = false;           ///< a dead input whose buffer is on the device
  bool unused : 1 = false;              ///< fills the byte, so that it can be copied into a key
};

/// What becomes of a node.
struct Fate {
  bool stored = false;
  bool left_pending = false;  ///< it is computed, may be read again, and is not stored
  bool costly = false;        ///< and it should be stored if it is computed again
  bool wasteful = false;      ///< or at least if it is computed many times
  bool in_order = false;      ///< a reduction or a scan that gets `in_order` from now on
};

struct Outputs {
  std::vector<Fate> fates;    ///< by node
  std::vector<bool> donated;  ///< by input number, for `CompileOptions`
};

/// Gives a graph its outputs, in the order of their nodes, from the usage of each node. A tuple
/// that is stored gives all its results. Sets `in_order` where a value may be computed again.
Outputs choose_outputs(ir::Graph& graph, std::span<const Usage> usage);

/// Sets `in_order` on a reduction or a scan.
void keep_order(ir::Operation& operation);

}  // namespace kiln::detail::passes
