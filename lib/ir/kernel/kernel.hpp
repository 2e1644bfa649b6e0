#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/scalar_ops.hpp"
#include "kiln/detail/dtype.hpp"

// The kernel IR: what one thread of one group does, as a flat list of instructions with structured
// control flow. It has no complex numbers, and 16-bit floats are only moved, selected, bit-cast and
// cast to or from f32.
//
// CPU kernels have one thread to a group and compute on vectors of up to 256 lanes. GPU kernels
// compute on single values: their vectors, of 2 to 16 lanes and at most 16 bytes, exist only in
// aligned `load` and `store` with at most a one-lane mask, in `extract` and `pack`, and in the
// operations of matrix units.

namespace kiln::detail::kernel {

/// An instruction's position, which names its result. It is usable until the end of its block.
using Value = std::uint32_t;
inline constexpr Value no_value = ~Value{0};

struct Type {
  DType element = DType::i32;
  int lanes = 1;
  bool operator==(const Type&) const = default;
};

/// Operands are in parentheses; one in brackets may be `no_value`. `imm` is the immediate.
enum class Opcode : std::uint8_t {
  constant,   ///< imm holds a `Literal`'s bits; one lane
  parameter,  ///< the scalar parameter number imm; one lane
  group_id,   ///< i32
  thread_id,  ///< i32, within the group

  compute,  ///< `op` (operands), all with the result's lanes

  splat,     ///< (one-lane value)
  lane_ids,  ///< 0, 1, 2, ... in an integer type
  extract,   ///< (vector): lane imm
  pack,      ///< (a one-lane value for each lane)
  permute,   ///< (a, b of one type): lane i is lane `pattern[i]` of a followed by b
  any,       ///< (bool vector): whether any lane is set

  // An access touches `arrays[access.array]`. With a one-lane index, lane i is at
  // index + imm + i * access.stride; with a vector index, at index[i] + imm. Indices are i32 or i64
  // and are widened before anything is added. The mask has one lane or the access's lanes. Where it
  // is false no memory is touched, and a load gives 0.
  load,      ///< (index, [mask])
  store,     ///< (index, [mask], value); of lanes that collide the last wins
  atomic,    ///< (index, [mask], value): relaxed `op` (add, min or max); gives the old value. One
             ///< lane of a 32- or 64-bit integer or float, or see `Target::vector_atomics`
  prefetch,  ///< (index): a hint that may point anywhere

  variable,  ///< (initial value): a mutable register, used only by `get` and `set`
  get,       ///< (variable)
  set,       ///< (variable, value)

  for_begin,   ///< (first, limit, step > 0): gives the signed counter while it is below limit.
               ///< It must not overflow. Back ends do not unroll it: schedules have done that
  loop_begin,  ///< repeats until a `break_if`
  break_if,    ///< (bool): directly inside a `loop_begin` block
  if_begin,    ///< (bool)
  else_begin,  ///< ends the `if_begin` block and starts the other
  end,         ///< closes the innermost block

  // Every thread of the group (barrier) or of the warp (the others) must arrive together.
  barrier,  ///< also orders the group's accesses to shared and global memory
  shuffle,  ///< (value of any one-lane type, i32 lane in [0, warp size)): that lane's value
  ballot,   ///< (bool): a u32 with one bit for each lane of the warp
  match,    ///< (i32): likewise, of the lanes whose lowest imm bits equal this lane's

  // A warp's matrix units. A *word* is a u32 with two 16-bit floats, the first in its low half, or
  // with one f32 of which only TF32's bits count. A *fragment* is a matrix of 8 rows of 4 words,
  // of which lane i has word i in row-major order. Every lane must arrive at the first two.
  load_matrices,  ///< (index, no mask) -> u32x4: four fragments from shared memory. Lane i gives
                  ///< the aligned place of row i % 8 of fragment i / 8; see `Access::transposed`
  mma,  ///< (a: u32x4, b: u32x2, c: f32x4) -> c + a b', for words of the `DType` imm. a has the
        ///< fragments of rows 0-7 and 8-15, and then of those rows' next words; b has both parts
        ///< of 8 rows. Lane i has columns 2 (i % 4) and the next, of rows i / 4 and i / 4 + 8 of c
  narrow_pair,  ///< (f32, f32): the word with both rounded to the 16-bit `DType` imm
  rough_exp2,   ///< (f32): within 2 ulp of `exp2`, but a subnormal result may be 0

  // Copies to shared memory that a thread does not wait for. Only its own `await_copies` ends one.
  copy_async,     ///< (index, [mask], index in `source`): 16 aligned bytes; zeros if masked off
  commit_copies,  ///< makes a group of the thread's copies since the last one
  await_copies,   ///< waits until at most the last imm groups are unfinished
};

/// How an access is ordered against other threads. All but `plain` may race, and have one lane.
enum class Ordering : std::uint8_t {
  plain,
  relaxed,  ///< never torn, cached or hoisted
  acquire,  ///< loads; device-wide; only where `Target::forward_progress` is set
  release,  ///< stores; likewise
};

struct Access {
  std::uint32_t array = 0;
  int stride = 1;          ///< elements from lane to lane: small, not zero, perhaps negative
  bool aligned = false;    ///< the address is a multiple of the whole vector's size, or of 64 bytes
  bool streaming = false;  ///< a hint that the data is not used again soon
  Ordering ordering = Ordering::plain;
  bool transposed = false;   ///< `load_matrices` transposes each 8 by 8 matrix of 16-bit floats
  std::uint32_t source = 0;  ///< the global array that `copy_async` reads
  bool operator==(const Access&) const = default;
};

struct Instruction {
  Opcode opcode = Opcode::constant;
  Type type;  ///< of the result; for `store` and `set`, of the value
  std::vector<Value> operands;
  std::int64_t imm = 0;
  ScalarOp op = ScalarOp::cast;
  Access access;
  std::vector<int> pattern;
  bool operator==(const Instruction&) const = default;
};

enum class Space : std::uint8_t {
  global,  ///< a buffer that is passed in
  shared,  ///< one for each group; uninitialised
  local,   ///< one for each thread, in registers or on the stack; uninitialised
};

/// Memory that a kernel touches. Two global arrays may be the same buffer, so a back end must not
/// declare them free of aliases, nor move a load past a store to another of them.
struct Array {
  Space space = Space::global;
  DType element = DType::f32;
  std::int64_t size = 0;  ///< elements, unless global; the array starts on a 64-byte boundary
  bool written = false;
  /// Elements may be read before they are written. They then have any value, on which nothing that
  /// leaves the group depends.
  bool has_margins = false;
  bool operator==(const Array&) const = default;
};

inline constexpr int any_number = INT32_MAX;

/// A kernel's arguments are its global arrays in order, then its scalar parameters.
struct Kernel {
  std::string name;  ///< a C identifier
  int group_size = 1;
  std::vector<Array> arrays;
  std::vector<DType> parameters;
  std::vector<Instruction> code;
  /// Above 1, a launch is a *batch* of up to so many instances. Its arguments are a row for each:
  /// the usual ones, then the number of its first group, from which `group_id` counts.
  int instances = 1;
  bool operator==(const Kernel&) const = default;
};

}  // namespace kiln::detail::kernel
