#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ir/graph.hpp"
#include "kiln/detail/handle.hpp"
#include "runtime/graph/definitions.hpp"
#include "runtime/support/lock.hpp"

namespace kiln::detail::runtime {

/// The one tracer: it turns a C++ callable into a graph, for derivatives, loops, `vmap` and
/// lambdas. While the callable runs, a tape notes every value that follows from its arguments, and
/// takes all other operands as captures. A node lets go of its operands when it is stored; a tape
/// does not.
///
/// A value knows its tape, so a captured tensor is a constant and any thread may add to a history.
/// It is on the innermost tape alone. A derivative's tape hands its values on to the outer ones
/// when it stops. Those of other tapes are placeholders, which end with it.
class Tape {
 public:
  using LinearMap = std::function<Handle(const Handle&)>;

  /// What the callable's arguments are.
  enum class Arguments : std::uint8_t {
    values,    ///< tensors, for a derivative
    tensors,   ///< placeholders for whole tensors
    elements,  ///< placeholders for single elements
  };
  enum class Kind : std::uint8_t {
    capture,    ///< an operand from elsewhere, noted once for each use
    parameter,  ///< a placeholder
    operation,  ///< as the node says
    restated,   ///< as a `Restatement` says
  };
  struct Item {
    Handle value;
    Kind kind = Kind::capture;
    std::uint32_t first_operand = 0, operand_count = 0;
    std::uint32_t restatement = 0;

    [[nodiscard]] bool is_input() const { return kind <= Kind::parameter; }
  };
  /// What a value is, for a transformation, where its node does not say: a `Composite`, a
  /// `Checkpoint`, a `For` with those in its body, or a `LinearCall` with its transpose.
  struct Restatement {
    ir::Operation operation;
    LinearMap transpose;
  };

  struct Return {
    void operator()(Tape* tape) const noexcept;
  };
  /// Tapes are reused and never destroyed, so a late thread always has one to look at.
  using Lease = std::unique_ptr<Tape, Return>;

  [[nodiscard]] static Lease start(Arguments arguments);
  /// An argument of a derivative: a new value, equal to `x`. Only what can have a gradient is
  /// followed.
  [[nodiscard]] Handle follow(Handle x);
  /// A placeholder, which has no value. Everything that follows from it is noted.
  [[nodiscard]] Handle parameter(const ir::Type& type);
  /// The position of a value, which is added as a capture if it is not here. Before `stop` only.
  [[nodiscard]] std::uint32_t position_of(const Handle& value);
  /// Ends the recording. The items stay until the lease ends.
  void stop();

  /// Puts a new node on the tape of its operands, if they have one.
  static void note(const Handle& value, std::span<const Handle> operands);
  // These three replace the history of `y`, a new node which follows from the other operands and
  // captures alone.
  static void restate(const Handle& y, std::span<const Handle> operands, Restatement restatement);
  /// The operands are (x, y, parameters...).
  static void note_composite(ir::op::Composite function, std::span<const Handle> operands);
  static void note_linear_call(const Handle& y, const Handle& x, LinearMap transpose);

  /// Whether the value is a whole tensor on a running tape, so that its derivative may be wanted.
  [[nodiscard]] static bool is_followed(const Handle& x);
  /// Whether the value follows from a placeholder for an element, in a lambda that is running.
  [[nodiscard]] static bool is_element(const Handle& x);
  /// A value equal to `x` through which no derivative passes.
  [[nodiscard]] static Handle unfollowed(Handle x);

  [[nodiscard]] std::span<Item> items() { return items_; }
  [[nodiscard]] std::span<Restatement> restatements() { return restatements_; }
  /// A node for each item, with the captures as inputs, and no outputs.
  [[nodiscard]] ir::Graph to_graph() const;
  /// Appends words that are equal exactly when `to_graph` gives the same.
  void encode(std::vector<std::uint64_t>& words) const;
  /// Those of the operations on it.
  [[nodiscard]] Definitions definitions() const;

 private:
  static Tape* innermost(std::span<const Handle> values);
  void hand_on();
  std::uint32_t locate(const Handle& value);
  void append(Kind kind, const Handle& value, std::span<const Handle> operands);
  [[nodiscard]] const ir::Operation& operation_of(const Item& item) const;
  [[nodiscard]] std::span<const ir::NodeId> operands_of(const Item& item) const {
    return {edges_.data() + item.first_operand, item.operand_count};
  }

  ShortLock lock_;
  bool running_ = false;
  std::atomic<Arguments> arguments_ = Arguments::values;
  std::atomic<std::uint64_t> serial_ = 0;
  std::vector<Item> items_;
  std::vector<ir::NodeId> edges_;
  std::vector<Restatement> restatements_;
};

/// A new node with the same value, on the same device and on no tape.
[[nodiscard]] Handle alias(Handle x);

}  // namespace kiln::detail::runtime
