#pragma once

#include <string>
#include <vector>

#include "dist/agreement.hpp"
#include "dist/group.hpp"
#include "dist/rows.hpp"
#include "kiln/detail/extension.hpp"

namespace kiln::detail::collective {

/// Whether a collective on `x` has nothing to send, and so may stay lazy.
bool is_alone(const GroupState& group, const Handle& x);

struct CallOptions {
  Rows rows = Rows::equal;
  bool reads_operand = true;
};

/// One call of a collective, on which the ranks have agreed, and the route of its data: NCCL
/// between GPUs, or else MPI through the host.
class Call {
 public:
  /// Computes `x`, and compares the call with the other ranks'. If one rank throws, all do.
  Call(GroupState& group, std::string text, const Handle& x, CallOptions options = {});

  [[nodiscard]] int rank() const { return ranks_.rank(); }
  [[nodiscard]] int size() const { return ranks_.size(); }
  /// If so, there is no transport.
  [[nodiscard]] bool alone() const { return transport_ == nullptr; }
  [[nodiscard]] Transport& transport() const { return *transport_; }
  /// Where each rank's rows lie in the whole, for `Rows::uneven`.
  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }

  /// The elements of `x` where the transport can read them, for as long as `x` and the call last.
  const std::byte* outgoing(const Handle& x);
  /// The same for some rows. Only those are staged.
  const std::byte* outgoing(const Handle& x, Part rows);
  /// A tensor of the operand's element type that the transport can write.
  [[nodiscard]] Unwritten incoming(const Shape& shape) const;
  /// What has come in, on the operand's device.
  [[nodiscard]] Handle delivered(const Handle& value) const;

 private:
  void choose_route(GroupState& group, const std::vector<Intent>& all);

  const Communicator& ranks_;
  DType dtype_;
  Device home_, memory_;  // of the operand, and of the transport
  Transport* transport_ = nullptr;
  std::vector<Part> parts_;
  std::vector<Handle> staged_;
};

/// Each rank's `x`, which is its part of a whole, joined into that.
Handle gather_parts(Call& call, const Handle& x, const std::vector<Part>& parts);

/// An `all_reduce` that matches only another backward pass's, in case a rank has none.
Handle all_reduce_gradient(const GroupRef& group, const Handle& gradient,
                           dist::Op op = dist::Op::sum);

}  // namespace kiln::detail::collective
