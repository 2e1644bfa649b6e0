#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "kiln/eval.hpp"
#include "kiln/gradient.hpp"
#include "kiln/views.hpp"

/// What Open MPI's `MPI_Comm` points to. A program needs `<mpi.h>` only if it calls MPI itself.
struct ompi_communicator_t;  // NOLINT(readability-identifier-naming)

namespace kiln {
namespace dist {

/// How the ranks' elements are combined. The element type is kept: integers wrap, and for `bool`
/// `sum` is "any" and `prod` is "all". `mean` takes no integers; `min` and `max` no complex
/// numbers.
enum class Op : std::uint8_t { sum, prod, min, max, mean };

/// A run of rows, or of any other items.
struct Part {
  std::int64_t first = 0;  ///< the index of the first
  std::int64_t count = 0;  ///< how many there are
};

/// What `with_halo` puts beyond the two ends of the whole tensor.
struct HaloOptions {
  /// Whether each end continues at the other, whatever `mode` is.
  bool periodic = false;
  /// As for `pad`.
  Pad mode = Pad::constant;
  /// The new elements of `Pad::constant`.
  detail::Number value = 0;
};

}  // namespace dist

namespace detail::collective {

struct GroupState;
using GroupRef = std::shared_ptr<GroupState>;

[[nodiscard]] KILN_API Handle all_reduce(const GroupRef& group, const Handle& x, dist::Op op);
[[nodiscard]] KILN_API std::vector<Handle> all_reduce(const GroupRef& group, std::vector<Handle> xs,
                                                      dist::Op op);
[[nodiscard]] KILN_API Handle reduce_scatter(const GroupRef& group, const Handle& x, dist::Op op);
[[nodiscard]] KILN_API Handle broadcast(const GroupRef& group, const Handle& x, std::int64_t root);
[[nodiscard]] KILN_API Handle shard(const GroupRef& group, const Handle& x);
[[nodiscard]] KILN_API Handle all_gather(const GroupRef& group, const Handle& x);
[[nodiscard]] KILN_API Handle with_halo(const GroupRef& group, const Handle& x, std::int64_t width,
                                        const dist::HaloOptions& options);

}  // namespace detail::collective

namespace dist {

class Group;

/// All the processes that `mpirun` started, or this one alone. Every rank must make the first call,
/// which shares out the host's GPUs and cores. It starts MPI if the application has not, and then
/// ends it at exit.
[[nodiscard]] KILN_API Group world();

/// Processes that compute together. Copies are one group, which is for one thread at a time.
///
/// Every rank calls the same collectives in the same order, and each is issued at its call. If the
/// ranks disagree on the call, the element type or the shape, they all throw, and may go on.
class KILN_API Group {
 public:
  /// The ranks of an `MPI_Comm`, all of which must call this. It stays the caller's: the group
  /// talks on a duplicate.
  explicit Group(ompi_communicator_t* communicator);
  Group(const Group&) = default;
  Group& operator=(const Group&) = default;
  ~Group() = default;

  /// This process's number, from 0.
  [[nodiscard]] int rank() const;
  /// The number of processes.
  [[nodiscard]] int size() const;
  /// This rank's share of `count` items. The first `count % size()` ranks get one more.
  [[nodiscard]] Part part(detail::Integer count) const;
  /// Waits until every rank has called it. It does not wait for devices.
  void barrier() const;

  /// This rank's `part` of the rows of the whole tensor `x`. It is lazy, and sends nothing.
  template <TensorLike X>
  [[nodiscard]] Tensor<value_t<X>> shard(const X& x) const {
    return detail::wrap<value_t<X>>(detail::collective::shard(state_, detail::handle_of(x)));
  }

  /// The ranks' tensors combined element by element.
  template <TensorLike X>
  [[nodiscard]] Tensor<value_t<X>> all_reduce(const X& x, Op op = Op::sum) const {
    return detail::wrap<value_t<X>>(
        detail::collective::all_reduce(state_, detail::handle_of(x), op));
  }

  /// The same for a structure of tensors, in one message for each element type.
  template <class Xs>
    requires(!TensorLike<Xs>)
  [[nodiscard]] auto all_reduce(const Xs& xs, Op op = Op::sum) const {
    return detail::rebuild(xs, detail::collective::all_reduce(state_, detail::handles_of(xs), op));
  }

  /// `shard(all_reduce(x, op))`, for half the traffic.
  template <TensorLike X>
  [[nodiscard]] Tensor<value_t<X>> reduce_scatter(const X& x, Op op = Op::sum) const {
    return detail::wrap<value_t<X>>(
        detail::collective::reduce_scatter(state_, detail::handle_of(x), op));
  }

  /// The `x` of rank `root`. The others' give only a shape and a device, and are not computed.
  template <TensorLike X>
  [[nodiscard]] Tensor<value_t<X>> broadcast(const X& x, detail::Integer root = 0) const {
    return detail::wrap<value_t<X>>(
        detail::collective::broadcast(state_, detail::handle_of(x), root));
  }

  /// The ranks' rows, of which each may have any number, joined in rank order.
  template <TensorLike X>
  [[nodiscard]] Tensor<value_t<X>> all_gather(const X& x) const {
    return detail::wrap<value_t<X>>(detail::collective::all_gather(state_, detail::handle_of(x)));
  }

  /// This rank's rows, with the `width` rows that lie before and after them in `all_gather(x)`.
  template <TensorLike X>
  [[nodiscard]] Tensor<value_t<X>> with_halo(const X& x, detail::Integer width,
                                             const HaloOptions& options = {}) const {
    return detail::wrap<value_t<X>>(
        detail::collective::with_halo(state_, detail::handle_of(x), width, options));
  }

 private:
  friend Group world();

  explicit Group(detail::collective::GroupRef state) : state_(std::move(state)) {}

  detail::collective::GroupRef state_;
};

}  // namespace dist
}  // namespace kiln
