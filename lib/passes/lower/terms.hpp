#pragma once

#include <map>

#include "passes/lower/private_copies.hpp"
#include "passes/lower/write_buffers.hpp"

namespace kiln::detail::passes {

/// Writes the statements that work on single elements. Each term is written for all the unrolled
/// copies before the next, so that loads are issued early and neighbours can share an access.
class TermWriter {
 public:
  /// `lanes` are those of the kernel's widest vector.
  TermWriter(Emitter& emitter, int lanes);

  void write(const Let& let, const Site& site);
  void write(const Reload& reload, const Site& site);
  void write(const Write& write, const Site& site);
  void write(const Prefetch& prefetch, const Site& site);
  void write(const WriteBuffer& buffer, const Site& site) { buffers_.open(buffer, site); }
  void write(const Drain& drain, const Site& site) { buffers_.drain(drain, site); }
  void write(const Rewind& rewind, const Site& site) { buffers_.rewind(rewind, site); }
  /// At the end of its block.
  void close(const WriteBuffer& buffer) { buffers_.close(buffer); }

  /// These end the kernel.
  void merge_private_copies() { copies_.merge(); }
  void report_bad_indices();

 private:
  void load(TermId id, TermId as, std::vector<Point>& points);
  Values compute(TermId id, Point& point);
  Value is_needed(TermId id, const Point& point);

  Emitter& emitter_;
  Context& context_;
  kernel::Builder& b_;
  const Nest& nest_;
  PrivateCopies copies_;
  WriteBuffers buffers_;
  /// A variable for each check. A store in the body would hold back the loads after it.
  std::map<TermId, Value> bad_indices_;
};

}  // namespace kiln::detail::passes
