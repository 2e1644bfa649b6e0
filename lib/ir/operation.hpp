#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/literal.hpp"
#include "ir/scalar_ops.hpp"
#include "ir/type.hpp"
#include "kiln/detail/box.hpp"

// The primitives of the graph IR. A node's result type is written on the node, so each struct holds
// only what the types do not say. Axes are never negative. An operation is plain data, with no
// closure in it, and has a row in ir/operation_table.hpp.

namespace kiln::detail::ir {

struct Graph;
struct ProductCall;
enum class CompositeKind : std::uint8_t;

/// A closed function on single elements: a graph of rank-0 `Input`, `Constant`, `Map`, `Loop` and
/// `Result` nodes. What a lambda captured, scalars too, arrives through its last inputs.
using Region = std::shared_ptr<const Graph>;

/// A closed function on whole tensors: any graph without a `Scalar`. What it captured, scalars too,
/// arrives through its last inputs. Passes on regions do not enter it.
struct Subgraph {
  std::shared_ptr<const Graph> graph;
};

/// How a reduction or a scan combines elements.
enum class Combiner : std::uint8_t {
  sum,
  prod,
  min,         ///< of bools, `all`
  max,         ///< of bools, `any`
  argmin,      ///< reductions only: the row-major i64 position of the first extreme or NaN
  argmax,      ///< likewise
  deviation,   ///< reductions only, of f32 or f64: the sum of squared distances from the mean
  recurrence,  ///< scans only: y[t] = a[t] y[t-1] + b[t]
  custom,      ///< a region
};

namespace op {

/// The graph's stored tensor number `index`, contiguous and row-major.
struct Input {
  std::uint32_t index = 0;
  /// Whether its address is a multiple of 16 bytes, as that of borrowed memory may not be.
  bool aligned = true;
};

/// The graph's run-time scalar number `index`, of rank 0. Plans and kernels do not depend on its
/// value, so no pass may look at it.
struct Scalar {
  std::uint32_t index = 0;
  Literal value;
};

/// A rank-0 value that is compiled into kernels.
struct Constant {
  Literal value;
};

/// A lambda's parameter while it is being traced. Never part of a `Graph`.
struct Parameter {
  std::uint64_t trace = 0;
  std::uint32_t index = 0;
};

/// 0, 1, 2, ... as an integer tensor of rank 1.
struct Iota {};

/// (key, stream, first block), each u64 of rank 0 -> u32[n]: word i is word i % 4 of Philox4x32-10
/// at the counter (first block + i / 4, stream).
struct Random {};

/// A scalar operation on each element. The result's shape is the broadcast of the operands'.
struct Map {
  ScalarOp op;
  /// A bit for each operand that is negated first. Only the pending graph has any, so that a
  /// difference with a product is one node there. It reaches the compiler with a `neg` for each.
  std::uint8_t negated = 0;
};

/// (x): the same elements in row-major order.
struct Reshape {};

/// (x): repeated to the result's shape by NumPy's rule.
struct Broadcast {};

/// (x): axis i of the result is axis `permutation[i]` of x.
struct Transpose {
  std::vector<std::int64_t> permutation;
};

/// (x): result[i] = x[start + step * i] along each axis. The rank stays; steps may be negative.
struct Slice {
  std::vector<std::int64_t> starts, steps;
};

/// (x): result[i] = x[(i - shift) mod n] along one axis.
struct Roll {
  std::int64_t axis = 0, shift = 0;
};

/// (x): result[i...] is x's row-major element number offset + sum(strides * i), which must exist.
struct Strided {
  std::vector<std::int64_t> strides;
  std::int64_t offset = 0;
  /// A pass wants it copied to memory in this order, for a kernel that reads it many times.
  bool packed = false;
};

enum class PadMode : std::uint8_t { constant, edge, reflect, symmetric, wrap };

/// (x), or (x, rank-0 fill) if constant: x starts at `before` (>= 0) in the larger result.
struct Pad {
  std::vector<std::int64_t> before;
  PadMode mode = PadMode::constant;
};

/// (x...): one or more tensors joined along an axis.
struct Concatenate {
  std::int64_t axis = 0;
};

/// (x, an integer coordinate tensor for each axis of x): result[i] = x[c0[i], c1[i], ...], with the
/// coordinates broadcast to the result's shape. An axis that is not indexed has a view of an `Iota`
/// as its coordinate, which costs nothing.
struct Gather {
  /// If set, a negative coordinate counts from the end and one out of range is an `IndexError`.
  /// Otherwise coordinates are clamped.
  bool checked = true;
};

enum class ScatterMode : std::uint8_t { assign, add, min, max };

/// (target, values, a coordinate tensor for each axis of target): the target with the values
/// combined in. Values and coordinates broadcast together. The last of repeated assignments wins.
struct Scatter {
  ScatterMode mode = ScatterMode::assign;
  bool checked = true;         ///< as for `Gather`; otherwise what is out of range is dropped
  bool unique = false;         ///< a promise that no position repeats
  bool deterministic = false;  ///< float additions must give the same bits on every run
};

/// (target, values of the same rank): the target with target[start + step * i] = values[i].
struct Update {
  std::vector<std::int64_t> starts, steps;
};

/// (x), accumulated in x's type, which is not a 16-bit float unless the combiner compares.
/// If custom: (`arity` tensors of one shape, their rank-0 identities, captures), where the region
/// is (left..., right..., captures...) -> combined..., and captures broadcast to the result.
struct Reduce {
  Combiner combiner = Combiner::sum;
  std::vector<std::int64_t> axes;  ///< ascending
  bool keepdims = false;
  bool contract = true;   ///< a sum of products may use FMA
  bool in_order = false;  ///< every kernel that computes it must give the same bits
  std::uint32_t arity = 1;
  Region region;
  /// It is what a `Matmul` or a `Conv` became: its operand is a product that is never stored.
  bool of_product = false;
  /// That product is a *table*: neither it nor what follows from it is stored, up to the next sum.
  bool of_table = false;
  /// Its region keeps the maximum m of the first operand x, and for each other operand v the sum of
  /// exp(x - m) v. The second is all ones.
  bool of_softmax = false;
  /// Matrix units may round the factors of its products: `float` to TF32, and a softmax's weights
  /// to the 16-bit type of its values.
  bool rough = false;
};

/// (x), or (a, b, initial) for a recurrence: all three broadcast to the result, `initial` with an
/// extent of 1 along the axis. If custom: (`arity` tensors of the result's shape, captures), with a
/// region as for `Reduce` and captures that do not vary along the axis. A reverse scan is a scan
/// between two flips.
struct Scan {
  Combiner combiner = Combiner::sum;
  std::int64_t axis = 0;
  bool exclusive = false;  ///< sum, prod, min and max only
  bool in_order = false;   ///< as for `Reduce`
  std::uint32_t arity = 1;
  Region region;
};

/// (`arity` initial states, captures), all broadcast to the result's shape: each element repeats
/// state = body(state..., captures...) while condition(state..., captures...).
struct Loop {
  std::uint32_t arity = 1;
  Region condition, body;
};

/// (x) -> (sorted values, their i64 positions along the axis). Stable in both directions; NaN is
/// the largest value, and the two zeros are equal.
struct Sort {
  std::int64_t axis = 0;
  bool descending = false;
  /// A pass wants it done in the registers of the kernel that reads it.
  bool as_network = false;
};

/// How a `Matmul` or a `Conv` may be computed: the options that held when it was recorded.
struct ProductOptions {
  bool tf32 = false;
  bool libraries = true;
  bool autotune = false;
  std::int64_t workspace_limit = std::int64_t{1} << 30;
};

/// (a[..., m, k], b[..., k, n]) -> [..., m, n], where the leading axes broadcast. All three have
/// one type, which is not bool. 16-bit floats accumulate in f32.
struct Matmul {
  ProductOptions options;
};

/// Which of the three tensors of a convolution y = conv(x, w) is computed from the other two. Each
/// is a derivative of the same trilinear form, so the gradients of any kind are the other kinds.
enum class ConvKind : std::uint8_t {
  forward,          ///< (x, w) -> y
  backward_data,    ///< (y, w) -> x
  backward_filter,  ///< (x, y) -> w
};

/// With x[n, c, i...], w[k, c / groups, t...] and y[n, k, o...], the tap t of output o meets
/// i = o * stride + t * dilation - padding, or zero if that is outside x. Types are as for
/// `Matmul`.
struct Conv {
  ConvKind kind = ConvKind::forward;
  std::vector<std::int64_t> strides, padding, padding_end, dilations;  ///< for 1 to 3 spatial axes
  std::int64_t groups = 1;
  bool flip = false;  ///< the taps of w are taken in reverse
  ProductOptions options;
};

/// A function of each matrix of a stack. Here a is [..., m, n], and k is the lesser of m and n.
enum class LinalgKind : std::uint8_t {
  solve,             ///< (a, b) -> x with a x = b, where the leading axes broadcast
  solve_triangular,  ///< likewise, reading one triangle of a
  lu,  ///< (a) -> (l and u as one matrix, a's i32 row for each of its rows, that order's sign)
  cholesky,  ///< (a) -> l, reading the lower triangle
  qr,        ///< (a) -> (q[..., m, k], r[..., k, n]), with the signs that LAPACK gives
  eigh,      ///< (a) -> (ascending values, vectors as columns), reading the lower triangle
  eigvalsh,  ///< the values alone
  svd,       ///< (a) -> (u[..., m, k], descending s[..., k], vh[..., k, n])
  svdvals,   ///< s alone
};

/// Solves or factorises matrices of f32, f64, c64 or c128. A matrix for which that fails has
/// infinities or NaNs in its own results. `ir::linalg` makes one with the right `results`.
struct Linalg {
  LinalgKind kind = LinalgKind::solve;
  bool lower = false, unit_diagonal = false;  ///< `solve_triangular` only
  bool libraries = true;                      ///< as for products
  std::vector<Type> results;
};

/// What computes a `LinalgCall`.
enum class LinalgProvider : std::uint8_t {
  generated,     ///< a kernel that works in scratch memory
  library,       ///< the device's library
  host_library,  ///< the CPU's library, on copies
};

/// A `Linalg` whose matrices are too large to fuse. A library takes and gives them as
/// ir/linalg.hpp describes.
struct LinalgCall {
  std::string name;  ///< the library and its routine, in words
  std::vector<Type> results;
  LinalgKind kind = LinalgKind::solve;
  bool lower = false, unit_diagonal = false;
  LinalgProvider provider = LinalgProvider::generated;
};

/// With w = exp(-2 pi i / n), where n is the length of the longer side. None of them scales.
enum class FourierKind : std::uint8_t {
  forward,        ///< y[k] = the sum of x[j] w^(jk)
  backward,       ///< y[j] = the sum of x[k] w^(-jk)
  real_forward,   ///< `forward` of a real x, for k up to n / 2
  real_backward,  ///< `backward` of x[0] to x[n / 2] and their mirrored conjugates; its real part
};

/// (x): the discrete Fourier transform along an axis that is not empty, in single or double
/// precision.
struct Fourier {
  FourierKind kind = FourierKind::forward;
  std::int64_t axis = 0;
  bool libraries = true;  ///< as for products
};

/// With w = exp(-2 pi i / length).
enum class TwiddleKind : std::uint8_t {
  powers,  ///< w to the product of the element's coordinates
  chirp,   ///< of rank 1: w^(j^2 / 2)
  filter,  ///< of rank 1: the transform of 1 / chirp[|j|] for |j| < length, over its own extent
};

/// () -> the real and the imaginary parts of a table that a Fourier transform needs, in f32 or f64.
/// It is computed once, with the plan.
struct Twiddles {
  TwiddleKind kind = TwiddleKind::powers;
  std::int64_t length = 1;
  std::vector<Type> results;
};

/// (x) -> a `Fourier` of x along its last axis, and a workspace: a call of a vendor's library.
struct FourierCall {
  std::string name;
  std::vector<Type> results;
  FourierKind kind = FourierKind::forward;
};

/// (x...) -> `results`: an operation that a user defined. The definition stays with the pending
/// graph and is bound at each run, so that no cache keeps the user's closures.
struct External {
  std::string name;
  std::vector<Type> results;
  /// Tells definitions apart, and is never reused. It is 0 if the operation was read from text.
  std::uint64_t serial = 0;
  std::uint32_t index = 0;  ///< its position among the definitions that are bound to the graph
};

/// (a, b), or (a, b, bias) -> the product, and the workspace if there is one: a call of a vendor's
/// library. The runtime finds the algorithm again by its name.
struct LibraryCall {
  std::string name;  ///< the library and its algorithm, in words
  std::vector<Type> results;
  std::shared_ptr<const ProductCall> product;
};

/// A strided window whose start along the `moving` axes, which ascend, is known only at run time.
/// Each has a rank-0 integer operand, and its entry in `starts` is 0.
struct Window {
  std::vector<std::int64_t> starts, steps, moving;
  /// If set, a negative start counts from the end, and a window that does not fit is an
  /// `IndexError`. Otherwise the runtime has made sure that it fits.
  bool checked = true;
};

/// (x, a start for each moving axis): as `Slice`.
struct DynamicSlice {
  Window window;
};

/// (target, values, a start for each moving axis): as `Update`.
struct DynamicUpdate {
  Window window;
};

/// (x) -> its elements in another shape, where that merges or cuts a dynamic axis. The two are
/// known to be equally many only at run time, so they pass through memory.
struct DynamicReshape {
  std::vector<Type> results;
};

/// (first, last, states..., captures...) -> the states after, for each i64 i in [first, last),
/// states = body(i, states..., captures...). If there is an `until`, it takes the same inputs
/// before each turn, and ends the loop by giving true.
struct For {
  std::vector<Type> results;
  Subgraph body, until;
  /// How many turns there are, or -1 if that is computed. Only derivatives may look at it.
  std::int64_t turns = -1;
};

/// A run-time scalar with a value for each turn of the one `For` that captures it. It is numbered
/// among the `Scalar`s.
struct Series {
  std::uint32_t index = 0;
  std::shared_ptr<const std::vector<std::uint64_t>> bits;
};

// The next two exist only in the pending graph, and reach the compiler as what they abbreviate.

/// (x): a `Slice` and a `Reshape` of it.
struct Subscript {
  Box box;
};

/// (target, values of the selection's shape): a `Reshape` of the values and an `Update` with them.
struct Assign {
  Box box;
};

// The next four exist only in graphs that are being transformed, and are never compiled.

/// (x...) -> the body's outputs for these inputs. A derivative reads none of the values inside it,
/// and computes those that it needs again.
struct Checkpoint {
  std::vector<Type> results;
  Subgraph body;
};

/// (x, y, parameters...): y, which is a known function of x and of the constant parameters. That
/// function's derivative is used in place of the derivative of the formula that computed y.
struct Composite {
  CompositeKind kind{};
  std::vector<std::int64_t> axes;  ///< ascending: those of x that the function reduces over
};

/// (x): the linear map number `index`, which is computed outside the graph as a collective is, or
/// the transpose of that map.
struct LinearCall {
  std::uint32_t index = 0;
  bool transposed = false;
};

/// (results..., their gradients..., operands...) of the `External` with this serial number -> a
/// gradient for each operand, as its definition gives them. The transpose of that linear map takes
/// (results..., the operands' tangents..., operands...), and gives a tangent for each result.
struct ExternalGradient {
  std::string name;
  std::vector<Type> results;
  std::uint64_t serial = 0;
  bool transposed = false;
};

/// (tuple): one result of a node that has several.
struct Result {
  std::uint32_t index = 0;
};

}  // namespace op

using Operation =
    std::variant<op::Input, op::Scalar, op::Constant, op::Parameter, op::Iota, op::Random, op::Map,
                 op::Reshape, op::Broadcast, op::Transpose, op::Slice, op::Roll, op::Strided,
                 op::Pad, op::Concatenate, op::Gather, op::Scatter, op::Update, op::Reduce,
                 op::Scan, op::Loop, op::Sort, op::External, op::Result, op::Matmul, op::Conv,
                 op::LibraryCall, op::Composite, op::LinearCall, op::ExternalGradient,
                 op::DynamicSlice, op::DynamicUpdate, op::For, op::Series, op::Subscript,
                 op::Assign, op::Checkpoint, op::DynamicReshape, op::Linalg, op::LinalgCall,
                 op::Fourier, op::Twiddles, op::FourierCall>;

/// What passes may assume of every operation of one kind.
enum class Trait : std::uint16_t {
  none = 0,
  view = 1 << 0,       ///< it only picks elements of its first operand
  free = 1 << 1,       ///< any kernel can read it at no cost, so it needs no buffer
  update = 1 << 2,     ///< it writes into the buffer of its first operand
  combines = 1 << 3,   ///< it is a reduction or a scan
  product = 1 << 4,    ///< it is a matrix product or a convolution
  tuple = 1 << 5,      ///< it is a tuple whatever its attributes are; see `is_tuple`
  opaque = 1 << 6,     ///< it is expensive, and has kernels of its own unless a nest can hold it
  in_region = 1 << 7,  ///< a region may hold it
  distinct = 1 << 8,   ///< two equal nodes are not merged: each is bound, or called, by itself
  internal = 1 << 9,   ///< only passes make it, so the reader of `.kir` text does not know it
};
constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

/// Whether the operation has any of the traits.
bool has_trait(const Operation& operation, Trait wanted);

inline bool is_view(const Operation& operation) { return has_trait(operation, Trait::view); }
inline bool is_product(const Operation& operation) { return has_trait(operation, Trait::product); }

/// Whether it is read through `Result` nodes alone, even if it has one result, as a `Sort` or a
/// custom `Reduce` is. Such a node carries the type of its first result.
bool is_tuple(const Operation& operation);

/// The types of a tuple's results, if they are one of its attributes.
const std::vector<Type>* listed_results(const Operation& operation);

/// The operation's name in text: `add`, `transpose`, `reduce.sum`.
std::string_view name_of(const Operation& operation);

/// Whether two operations are equal in all but the value of a `Scalar`.
bool same_operation(const Operation& a, const Operation& b);

/// Appends words that are equal exactly when `same_operation` holds, or the types are equal.
void encode(const Operation& operation, std::vector<std::uint64_t>& words);
void encode(const Type& type, std::vector<std::uint64_t>& words);

}  // namespace kiln::detail::ir
