#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/graph.hpp"
#include "ir/index.hpp"

// A loop nest is what one kernel computes, before anything is decided about threads or vectors.
// Its rows are independent. Each reduction or scan walks an axis of its own inside a row, and those
// of one extent share their axis, so that what they have in common is computed once.

namespace kiln::detail::passes {

using TermId = std::uint32_t;
using BufferId = std::uint32_t;
/// An index expression for each axis of a tensor.
using Position = std::vector<ir::Index>;
inline constexpr TermId no_term = ~TermId{0};
inline constexpr ir::Var no_var = ir::max_vars;

/// One element's worth of computation, as a function of the loop variables.
struct Term {
  enum class Kind : std::uint8_t {
    constant,  ///< imm: the bits
    scalar,    ///< imm: the graph's scalar number
    index,     ///< the value of `index`
    within,    ///< whether 0 <= `index` < imm
    load,      ///< `buffer` at `index` + imm, where `mask` holds
    compute,   ///< `op` on the operands
    check,     ///< (coordinate, valid): gives `valid`, and else reports the coordinate in `buffer`
    // These are tuples, read through `result`:
    philox,  ///< (key, stream, first block): the four words of block `index`
    reduce,  ///< the `Reduce` `node` over `var`, of imm elements in all, with that node's operands
    scan,    ///< the `Scan` `node` along `var`, likewise
    loop,    ///< the `Loop` `node`, run where `mask` holds
    sort,    ///< the `Sort` `node` of its n operands: their n values, then their n positions
    result,  ///< (tuple): its part number imm
    /// A tuple too: the `Linalg` `node` for one matrix of imm rows. Its operands and its parts are
    /// the elements of whole matrices in row-major order, a complex one as two.
    linalg,
  };
  /// What a reduction takes at each step.
  enum class Feed : std::uint8_t {
    elements,
    factors,  ///< two operands, whose product is added with FMA
    states,   ///< the partial states of a split reduction, ahead of identities and captures
  };

  Kind kind = Kind::constant;
  DType dtype = DType::i64;  ///< for a reduction or scan, that of its first operand
  std::vector<TermId> operands;
  std::int64_t imm = 0;
  ScalarOp op = ScalarOp::cast;
  ir::Index index = ir::Index::zero;
  TermId mask = no_term;
  BufferId buffer = 0;
  const ir::Node* node = nullptr;
  ir::Var var = no_var;  ///< none for a scan of one element
  Feed feed = Feed::elements;

  bool operator==(const Term&) const = default;
};

/// Memory that a nest touches. A complex tensor is a buffer of twice as many parts.
struct Buffer {
  enum class Role : std::uint8_t {
    input,    ///< holds `node`
    output,   ///< receives `node`
    report,   ///< receives the bad index of `axis` of the gather or scatter `node`
    scratch,  ///< passes between the kernels of a split nest, or the stages of a pipeline
    series,   ///< the `table` of the `ir::LoopBegin` around the kernel
    table,    ///< holds `contents`
  };
  Role role = Role::input;
  ir::NodeId node = 0;
  DType dtype = DType::f32;
  std::int64_t count = 0;
  bool aligned = true;
  std::int64_t axis = 0;
  bool zeroed = false;  ///< scratch that must start as zeros
  /// For an output of which only a part is written: the node whose elements it must start with.
  std::optional<ir::NodeId> target;
  std::shared_ptr<const std::vector<std::byte>> contents;

  [[nodiscard]] std::int64_t bytes() const { return count * size_of(dtype); }
  bool operator==(const Buffer&) const = default;
};

struct Store {
  BufferId buffer = 0;
  ir::Index address = ir::Index::zero;
  std::int64_t part = 0;  ///< added to the address
  TermId value = no_term;
  TermId mask = no_term;
  ir::Var axis = no_var;  ///< none for a store of one value for each row
  ir::op::ScatterMode mode = ir::op::ScatterMode::assign;
  bool collides = false;  ///< several elements may have one address
  bool in_order = false;  ///< and the result depends on which comes first
};

/// Where a variable really ends, if its extent is only a bound: at `factor` times an i64 scalar.
/// No access may be made, and no element combined, from there on.
struct Limit {
  std::uint32_t scalar = 0;
  std::int64_t factor = 1;
};

/// The part of a stage's row that its loop must cover, where it stands. It may cover a little more.
struct Bounds {
  ir::Index first = ir::Index::zero, end = ir::Index::zero;  ///< neither is negative
  double mean_length = 0;
};

/// A complex Fourier transform of each row, whose result stays on chip. A load from `result` has
/// the index of an element within its row, and the part as its `imm`.
struct RowTransform {
  ir::Var axis = no_var;
  TermId real = no_term, imag = no_term;  ///< its input
  BufferId result = 0;
  bool backward = false;
};

class Nest {
 public:
  ir::IndexPool indices;
  std::vector<ir::Var> rows;  ///< outermost first
  /// Those of the rows that number the tiles of a pipeline, whose stages each have rows of their
  /// own.
  ir::VarSet tile_counters = 0;
  /// The row that counts the turns of a pipeline's loop. Whatever is loaded may change with it.
  ir::Var turn = no_var;
  ir::Var band = no_var;  ///< the row that counts the bands of a tile, if its stages slide
  std::vector<Buffer> buffers;
  std::vector<Store> stores;
  std::map<ir::Var, Limit> limits;
  std::map<ir::Var, Bounds> bounds;
  /// In order. A nest that has any is not scheduled as loops, but written by passes/fourier.
  std::vector<RowTransform> transforms;
  /// By buffer and address, the position in the tensor without its axes of one element. None if two
  /// have that address, as one that is out of range may. A `rewritten` nest has no such record.
  std::map<std::pair<BufferId, ir::Index>, std::optional<Position>> positions;

  /// Adds a term after its inputs, or finds the equal one.
  TermId add(Term term);
  BufferId add_buffer(const Buffer& buffer);

  [[nodiscard]] TermId size() const { return static_cast<TermId>(terms_.size()); }
  [[nodiscard]] const Term& operator[](TermId id) const { return terms_[id].term; }
  /// The variables that a term changes with.
  [[nodiscard]] ir::VarSet vars(TermId id) const { return id == no_term ? 0 : terms_[id].vars; }
  /// The terms that it needs: operands, mask, and the data in its index.
  [[nodiscard]] const std::vector<TermId>& inputs(TermId id) const { return terms_[id].inputs; }
  [[nodiscard]] std::vector<TermId> inputs(const Store& store) const;

  /// Whether two elements of the store that differ in `var` may have one address. Those of a row
  /// that is scattered whole do not.
  [[nodiscard]] bool collides_along(const Store& store, ir::Var var) const;

  /// Whether a stage's row is the one along which it slides.
  [[nodiscard]] bool slides(ir::Var row) const;
  /// Its buffers and scalars: the arguments that its kernels cannot do without.
  [[nodiscard]] std::size_t argument_count() const;
  [[nodiscard]] ir::VarSet row_vars() const;
  [[nodiscard]] std::int64_t row_count() const { return points(row_vars()); }
  /// The product of the variables' extents.
  [[nodiscard]] std::int64_t points(ir::VarSet vars) const;

  /// A new nest with what the stores need. `pool` extends this nest's with `bindings`, each of
  /// which replaces a variable. `edit` may change a term, whose inputs are already those of the new
  /// nest, before it is added.
  [[nodiscard]] Nest rewritten(
      ir::IndexPool pool, const std::map<ir::Var, ir::Index>& bindings,
      const std::function<void(Nest& into, TermId old, Term& term)>& edit = nullptr) const;

 private:
  struct Entry {
    Term term;
    std::vector<TermId> inputs;
    ir::VarSet vars = 0;
  };
  struct Hash {
    std::size_t operator()(const Term& term) const;
  };

  void add_data_of(ir::Index index, std::vector<TermId>& inputs) const;

  std::vector<Entry> terms_;
  std::unordered_map<Term, TermId, Hash> known_;
};

}  // namespace kiln::detail::passes
