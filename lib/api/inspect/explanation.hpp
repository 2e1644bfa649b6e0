#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "api/inspect/warnings.hpp"
#include "passes/compilation.hpp"
#include "runtime/observe/steps.hpp"
#include "runtime/support/json.hpp"

namespace kiln::detail::inspect {

/// Something that the compiler is asked about.
struct Subject {
  ir::Graph graph;
  passes::CompileOptions options;
  ir::Target target;
  std::string target_name;
  /// The positions of the outputs that are stored only because they are externally referenced.
  std::vector<std::size_t> optional_outputs;
  std::vector<std::string> notes;  ///< on what an evaluation would do beside compiling the graph
};

/// A value that a kernel writes to memory, and why.
struct Stored {
  ir::NodeId node = 0;
  bool is_result = false;
  bool is_optional = false;
  std::vector<std::size_t> readers;  ///< later kernels
  passes::Reason reason = passes::Reason::none;
};

/// What fusion made one piece of work. It may take several steps to run, as a sort does.
struct KernelReport {
  std::vector<ir::NodeId> nodes, reads;
  std::vector<Stored> writes;
  std::vector<runtime::StepSummary> steps;
  /// Why it is apart from the next kernel, if no kernel reads it.
  passes::Reason apart = passes::Reason::none;
  std::vector<Warning> warnings;
};

/// What the compiler makes of a graph, and why.
struct Explanation {
  std::string target_name;
  std::vector<std::string> notes;
  ir::Graph graph;  ///< after the graph passes
  std::vector<KernelReport> kernels;
  std::size_t launches = 0;
  double bytes = 0, operations = 0;
};

Explanation explain(const Subject& subject);

std::string to_text(const Explanation& explanation);
runtime::Json to_json(const Explanation& explanation);
/// For Graphviz, with a box for each kernel.
std::string to_dot(const Explanation& explanation);

}  // namespace kiln::detail::inspect
