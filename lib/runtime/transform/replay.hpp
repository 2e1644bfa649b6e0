#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "runtime/graph/definitions.hpp"
#include "runtime/graph/import.hpp"
#include "runtime/graph/tape.hpp"

// The way back from a graph that a transformation made to the pending graph. What is recorded is
// noted by the tapes that are still running, which is how transformations nest.

namespace kiln::detail::runtime {

using Handles = std::vector<Handle>;

/// The user's code that a graph refers to.
struct Closures {
  Definitions definitions;
  std::vector<Tape::LinearMap> transposes;  ///< of the `LinearCall`s, by number
};

/// A graph, with the part of it that is to be recorded.
struct Listing {
  /// Its inputs, and the nodes before `first`, will be given values.
  Listing(std::shared_ptr<const ir::Graph> whole, ir::NodeId first);

  std::shared_ptr<const ir::Graph> graph;
  std::vector<ir::NodeId> steps;    ///< the other nodes that are needed
  std::vector<std::uint32_t> uses;  ///< of each node, by those and by the outputs
};

/// Records the steps of a listing. A copy can be run apart from its original.
class Replay {
 public:
  Replay(std::shared_ptr<const Listing> listing, Closures closures);

  /// Gives a node its value, if that is used.
  void bind(ir::NodeId id, Handle value);
  /// Says that the program was cut at this node, which makes its readers good places to cut.
  void note_cut(ir::NodeId id) { cuts_.insert(id); }
  /// Gives the outputs. A long listing is evaluated in pieces on the way.
  [[nodiscard]] Handles run() &&;

 private:
  /// The results of a tuple that has no node in the pending graph.
  struct Results {
    Handles values;
    std::uint32_t readers = 0;
  };

  /// Says whether it recorded the node as it is.
  bool record(ir::NodeId id);

  std::shared_ptr<const Listing> listing_;
  Closures closures_;
  Importer values_;
  std::map<ir::NodeId, Results> tuples_;
  std::set<ir::NodeId> cuts_;
};

/// Records a function's operations on these inputs, and gives its outputs.
Handles record_inline(std::shared_ptr<const ir::Graph> function, Handles inputs,
                      const Closures& closures);

}  // namespace kiln::detail::runtime
