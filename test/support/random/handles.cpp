#include "support/random/handles.hpp"

#include <algorithm>
#include <cstring>
#include <list>
#include <ostream>

#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "kiln/inspect.hpp"
#include "kiln/interop.hpp"
#include "kiln/options.hpp"
#include "kiln/stats.hpp"
#include "runtime/evaluate/cutter.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/pending.hpp"
#include "support/random/expected.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using namespace detail::ir;

/// Host memory that an input borrows.
class Loan {
 public:
  Loan(const HostTensor& data, bool aligned)
      : data_(data), offset_(aligned ? 0 : size_of(real_type(data.type.dtype))), memory_(offset_) {
    memory_.insert(memory_.end(), data.bytes.begin(), data.bytes.end());
  }
  [[nodiscard]] Handle lend() const {
    return borrow(data_.type.dtype, memory_.data() + offset_, data_.type.shape, {});
  }
  [[nodiscard]] bool is_intact() const {
    return std::equal(data_.bytes.begin(), data_.bytes.end(), memory_.begin() + offset_);
  }

 private:
  HostTensor data_;
  int offset_;
  std::vector<std::byte> memory_;
};

/// What the program knows of one node.
struct Variable {
  Handle handle;
  int uses_left = 0;             ///< as an operand
  bool named = false;            ///< it is held beyond its last use
  std::optional<Expected> seen;  ///< its first reading
};

class Program : Dice {
 public:
  Program(const Graph& graph, Expectations& expected, std::uint64_t order, std::ostream* log)
      : Dice(Dice(order).bits()),
        graph_(graph),
        expected_(expected),
        names_(graph),
        log_(log),
        plain_(order == 0),
        variables_(graph.size()) {
    const int naming = pick({0, 5, 15, 40, 100});
    for (NodeId id = 0; id < graph.size(); ++id) {
      for (const NodeId operand : graph[id].operands) ++variables_[operand].uses_left;
      variables_[id].named = !is_tuple(graph[id].operation) && at_times(naming);
    }
    for (const NodeId id : graph.outputs) variables_[id].named = true;
  }

  void run() {
    // Nearly every pause compiles a kernel, so there are few however long the graph is.
    const int pauses = plain_ ? 0 : pick({0, 0, 1, 1, 2, 4});
    for (NodeId id = 0; id < graph_.size(); ++id) {
      define(id);
      const bool results_follow = id + 1 < graph_.size() && graph_[id + 1].is<op::Result>();
      if (!results_follow && below(graph_.size()) < pauses) pause();
    }
    finish();
    if (!std::ranges::all_of(loans_, &Loan::is_intact)) fail("borrowed memory was written");
  }

 private:
  bool at_times(int chance) { return !plain_ && percent(chance); }
  bool is_stored(NodeId id) { return variables_[id].handle.get()->is_stored(); }
  void say(std::string_view action, NodeId id) {
    if (log_ != nullptr) *log_ << action << ' ' << names_.name(id) << std::endl;
  }

  /// The values that the program could read now, in a random order.
  std::vector<NodeId> held() {
    std::vector<NodeId> ids;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!variables_[id].handle || is_tuple(graph_[id].operation)) continue;
      ids.push_back(id);
      std::swap(ids[ids.size() - 1], ids[below(ids.size())]);
    }
    return ids;
  }

  Handle input(NodeId id) {
    const HostTensor& data = expected_.of(id).value;
    const bool aligned = graph_[id].as<op::Input>()->aligned;
    if (!at_times(aligned ? 5 : 80)) return runtime::from_host(data.type, data.bytes.data());
    say("borrow", id);
    return to_device(loans_.emplace_back(data, aligned).lend(), current_device());
  }

  void define(NodeId id) {
    const Node& node = graph_[id];
    Variable& variable = variables_[id];
    say(variable.named ? "hold" : "record", id);
    std::vector<Handle> operands;
    for (const NodeId operand : node.operands) {
      Variable& used = variables_[operand];
      operands.push_back(used.handle);
      if (--used.uses_left == 0 && !used.named) used.handle = {};
    }
    variable.handle =
        node.is<op::Input>() ? input(id) : runtime::record(node.operation, node.type, operands);
    if (graph_.labels.contains(id)) set_label(variable.handle, graph_.labels.at(id));
    if (variable.named) runtime::assigned(variable.handle);
  }

  void pause() {
    const std::vector<NodeId> ids = held();
    if (ids.empty()) return;
    const NodeId newest = std::ranges::max(ids);
    switch (below(4)) {
      case 0: evaluate({newest, ids[0]}); break;
      case 1: read(percent(50) ? newest : ids[0]); break;
      case 2: read_copy(percent(50) ? newest : ids[0]); break;
      default: evaluate({newest});
    }
    for (const NodeId id : ids) {
      if (variables_[id].uses_left == 0 && !is_output(id) && percent(30)) drop(id);
    }
  }

  void finish() {
    if (!at_times(50)) evaluate(graph_.outputs);
    int others = plain_ ? 0 : pick({0, 1, 1, 2});  // pending values to read beside the outputs
    for (const NodeId id : held()) {
      const bool wanted = is_output(id) || is_stored(id) || others-- > 0;
      if (wanted && !is_stored(id) && at_times(15)) read_copy(id);
      if (wanted) read(id);
      if (at_times(50)) drop(id);
    }
    // Whatever ran since must have left these alone.
    for (const NodeId id : held()) {
      if (is_stored(id)) read(id);
    }
  }

  bool is_output(NodeId id) { return std::ranges::count(graph_.outputs, id) > 0; }

  void drop(NodeId id) {
    say("drop", id);
    variables_[id].handle = {};
  }

  void evaluate(const std::vector<NodeId>& ids) {
    const bool unfused = at_times(4);
    std::vector<Handle> values;
    for (const NodeId id : ids) {
      say(!values.empty() ? "  with" : unfused ? "evaluate unfused" : "evaluate", id);
      values.push_back(variables_[id].handle);
    }
    const OptionsScope scope{{.fuse = current_options().fuse && !unfused}};
    runtime::evaluate(values);
  }

  void read(NodeId id) {
    say("read", id);
    check(id, variables_[id].handle);
  }

  /// Sees a value that may stay pending, and so be computed again by another kernel.
  void read_copy(NodeId id) {
    say("read a copy of", id);
    Handle source = variables_[id].handle;
    check(id, runtime::record(op::Reshape{}, graph_[id].type, {&source, 1}));
  }

  void check(NodeId id, const Handle& value) {
    HostTensor actual(graph_[id].type);
    runtime::read(value, actual.bytes.data());
    std::optional<Expected>& seen = variables_[id].seen;
    const std::string difference = mismatch(seen ? *seen : expected_.of(id), actual);
    if (!difference.empty()) fail("{}{} {}", names_.name(id), seen ? " now" : "", difference);
    if (!seen) seen = Expected{std::move(actual)};
  }

  const Graph& graph_;
  Expectations& expected_;
  NodePrinter names_;
  std::ostream* log_;
  bool plain_;
  std::list<Loan> loans_;  // they outlast the handles
  std::vector<Variable> variables_;
};

}  // namespace

std::string fault_through_handles(const Graph& graph, std::uint64_t order, std::ostream* log) {
  Expectations expected(graph);
  if (std::string undefined = expected.why_undefined(); !undefined.empty()) return undefined;
  const std::int64_t live = stats().live_bytes;
  try {
    Program(graph, expected, order, log).run();
  } catch (const std::exception& error) {
    return error.what();
  }
  const std::int64_t left = stats().live_bytes - live;
  return left == 0 ? "" : fmt::format("{} bytes are still in use", left);
}

}  // namespace kiln::test
