#pragma once

#include <map>

#include "passes/lower/site.hpp"

namespace kiln::detail::passes {

/// The `WriteBuffer`s that are open, as a kernel is written.
class WriteBuffers {
 public:
  explicit WriteBuffers(Emitter& emitter) : emitter_(emitter), b_(emitter.context.b) {}

  void open(const WriteBuffer& buffer, const Site& site);
  void drain(const Drain& drain, const Site& site);
  void rewind(const Rewind& rewind, const Site& site);
  /// Stores all that is left.
  void close(const WriteBuffer& buffer);

  /// Gives the buffer that a store's elements go to, and moves their addresses there.
  BufferId redirect(std::size_t store, std::vector<Element>& elements);

 private:
  /// Positions are addresses in the store's own buffer.
  struct Open {
    BufferId output = 0, array = 0;
    int line = 1, lanes = 1;  ///< elements
    Value first = no_value, end = no_value;
    Value head = no_value;     ///< the last line that starts before `first`
    Value origin = no_value;   ///< a variable: the address that the array starts at
    Value drained = no_value;  ///< a variable: the first whole line that is not yet in memory
  };

  Value start_along(ir::Var axis, const Site& site);
  Value at_start(ir::Index index, const Site& site);
  Value cuts_line(const Open& open, Value address);
  /// A mask for the vector that starts at one address, of what lies before another.
  Value lanes_before(const Open& open, Value vector, Value address);
  Value has_lines(const Open& open, int lines, Value ready);
  void stream(const Open& open, int lines);
  void stream_before(const Open& open, Value ready);
  void store_part_of_line(const Open& open, Value line, Value place);
  kernel::Access on_chip(const Open& open);

  Emitter& emitter_;
  kernel::Builder& b_;
  std::map<std::size_t, Open> open_;
};

}  // namespace kiln::detail::passes
