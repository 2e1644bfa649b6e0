#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "kiln/detail/handle.hpp"
#include "runtime/support/lock.hpp"

namespace kiln::detail::runtime {

/// For y = f(x), the gradient of x, given that of y.
using GradientRule = std::function<Handle(const Handle& x, const Handle& y, const Handle& g)>;

/// The history of the values that follow from the arguments of one `grad`. A node lets go of its
/// operands when it is stored; a tape does not.
///
/// A value knows its tape, so a captured tensor is a constant and any thread may add to a history.
/// It is on the innermost tape alone, which hands its values on to the outer ones when it stops.
class Tape {
 public:
  enum class Kind : std::uint8_t {
    constant,   ///< an operand from elsewhere
    operation,  ///< as the node says
    rule,       ///< has no value: the next item is the result of its rule's function
    result,
  };
  struct Item {
    Kind kind;
    Handle value;
    std::uint32_t first_operand = 0, operand_count = 0;
    GradientRule rule;
  };

  struct Return {
    void operator()(Tape* tape) const noexcept;
  };
  /// Tapes are reused and never destroyed, so a late thread always has one to look at.
  using Lease = std::unique_ptr<Tape, Return>;

  [[nodiscard]] static Lease start();
  /// A new value, equal to `x`, whose descendants this tape follows.
  [[nodiscard]] Handle follow(Handle x);
  /// Ends the recording. The items stay until the lease ends.
  void stop();

  /// Puts a new node on the tape of its operands, if they have one.
  static void note(const Handle& value, std::span<const Handle> operands);
  /// Replaces the history of `y`, a new node which follows from `x` and constants alone.
  static void note_rule(const Handle& y, const Handle& x, GradientRule rule);
  /// A value equal to `x` that no tape follows.
  [[nodiscard]] static Handle unfollowed(Handle x);
  [[nodiscard]] static bool is_followed(const Handle& x);

  /// The position of a value, which is added as a constant if it is not here. Before `stop` only.
  [[nodiscard]] std::uint32_t position_of(const Handle& value);
  [[nodiscard]] std::span<Item> items() { return items_; }
  [[nodiscard]] std::span<const std::uint32_t> operands(const Item& item) const {
    return {edges_.data() + item.first_operand, item.operand_count};
  }

 private:
  static Tape* innermost(std::span<const Handle> values);
  std::uint32_t locate(const Handle& value);
  void append(Kind kind, const Handle& value, std::span<const Handle> operands);

  ShortLock lock_;
  bool running_ = false;
  std::atomic<std::uint64_t> serial_ = 0;
  std::vector<Item> items_;
  std::vector<std::uint32_t> edges_;
};

}  // namespace kiln::detail::runtime
