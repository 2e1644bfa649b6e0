#include "ir/kernel/verify.hpp"

#include <algorithm>
#include <bit>
#include <string_view>
#include <vector>

#include "ir/kernel/opcodes.hpp"
#include "ir/kernel/print.hpp"
#include "ir/scalar_ops.hpp"
#include "ir/support.hpp"

namespace kiln::detail::kernel {
namespace {

constexpr int max_lanes = 256;
constexpr Type flag{DType::boolean};
constexpr Type i32{DType::i32};

bool is_identifier(std::string_view name) {
  const auto letter = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
  };
  return !name.empty() && letter(name.front()) &&
         std::ranges::all_of(name, [&](char c) { return letter(c) || (c >= '0' && c <= '9'); });
}

bool is_index(DType dtype) { return dtype == DType::i32 || dtype == DType::i64; }

class Verifier {
 public:
  Verifier(const Kernel& kernel, const ir::Target* target)
      : kernel_(kernel), target_(target), visible_(kernel.code.size()) {}

  void run() {
    check_declarations();
    if (target_ != nullptr) check_limits();
    for (at_ = 0; at_ < kernel_.code.size(); ++at_) {
      check_operands();
      check_types();
      if (target_ != nullptr) check_form();
      track_scopes();
    }
    if (!blocks_.empty()) at_ = blocks_.back().opener;
    require(blocks_.empty(), "the block has no end");
  }

 private:
  struct Block {
    Value opener;
    std::size_t outer_values;
  };

  void require(bool holds, std::string_view problem) const {
    if (holds) return;
    if (at_ >= kernel_.code.size()) fail("invalid kernel {}: {}", kernel_.name, problem);
    fail("invalid kernel {}: {}, at instruction {}: {}", kernel_.name, problem, at_,
         print(kernel_, at_));
  }

  [[nodiscard]] const Instruction& in() const { return kernel_.code[at_]; }
  [[nodiscard]] Type type_of(std::size_t operand) const {
    return kernel_.code[in().operands[operand]].type;
  }
  [[nodiscard]] DType factors() const { return static_cast<DType>(in().imm); }
  [[nodiscard]] bool masked() const {
    return in().operands.size() > 1 && in().operands[1] != no_value;
  }
  [[nodiscard]] bool directly_inside(Opcode opcode) const {
    return !blocks_.empty() && kernel_.code[blocks_.back().opener].opcode == opcode;
  }

  void require_operand(std::size_t operand, Type type) const {
    if (type_of(operand) == type) return;
    require(false, fmt::format("operand {} is {}, not {}", operand, to_string(type_of(operand)),
                               to_string(type)));
  }
  void require_result(Type type) const {
    if (in().type != type) require(false, "the type must be " + to_string(type));
  }
  void require_all_operands(Type type) const {
    for (std::size_t i = 0; i < in().operands.size(); ++i) require_operand(i, type);
  }

  void check_declarations() const {
    require(is_identifier(kernel_.name), "the name is not a C identifier");
    require(kernel_.group_size >= 1, "the group is empty");
    require(std::ranges::none_of(kernel_.parameters, is_complex), "a parameter is complex");
    for (const Array& array : kernel_.arrays) {
      require(!is_complex(array.element), "an array is complex");
      require(array.space == Space::global || array.size > 0, "a shared or local array is empty");
    }
  }

  void check_limits() const {
    const std::size_t arguments = global_array_count(kernel_) + kernel_.parameters.size();
    require(kernel_.group_size <= target_->max_group_size, "the group is too large");
    require(shared_bytes(kernel_) <= std::max(target_->shared_bytes, target_->tile_bytes),
            "too much shared memory");
    require(std::cmp_less_equal(8 * arguments, target_->argument_bytes), "too many arguments");
  }

  [[nodiscard]] int arity() const {
    using enum Opcode;
    switch (in().opcode) {
      case compute: return ir::info(in().op).arity;
      case pack: return in().type.lanes;
      case store:
      case atomic:
      case mma:
      case copy_async:
      case for_begin: return 3;
      case permute:
      case load:
      case set:
      case load_matrices:
      case narrow_pair:
      case shuffle: return 2;
      case splat:
      case extract:
      case any:
      case prefetch:
      case variable:
      case get:
      case break_if:
      case if_begin:
      case ballot:
      case rough_exp2:
      case match: return 1;
      default: return 0;
    }
  }

  void check_operands() const {
    require(std::ssize(in().operands) == arity(), "the number of operands is wrong");
    for (std::size_t i = 0; i < in().operands.size(); ++i) {
      const Value v = in().operands[i];
      if (v == no_value && i == 1 && is_access(in().opcode)) continue;
      require(v < at_ && visible_[v], "an operand is not a value in scope");
      const bool wanted = i == 0 && (in().opcode == Opcode::get || in().opcode == Opcode::set);
      require((kernel_.code[v].opcode == Opcode::variable) == wanted,
              "variables are the first operands of get and set, and nothing else is");
    }
  }

  void check_types() const {
    using enum Opcode;
    const Type type = in().type;
    const Type lane{type.element};
    require(!is_complex(type.element), "the type is complex");
    require(type.lanes >= 1 && type.lanes <= max_lanes, "the number of lanes is out of range");
    switch (in().opcode) {
      case constant: return check_constant();
      case parameter:
        require(in().imm >= 0 && in().imm < std::ssize(kernel_.parameters), "no such parameter");
        return require_result({kernel_.parameters[static_cast<std::size_t>(in().imm)]});
      case group_id:
      case thread_id: return require_result(i32);
      case compute: return check_compute();
      case splat:
      case pack: return require_all_operands(lane);
      case lane_ids: return require(is_integer(type.element), "the type must be an integer");
      case extract:
        require(in().imm >= 0 && in().imm < type_of(0).lanes, "no such lane");
        return require_result({type_of(0).element});
      case permute: return check_permute();
      case any: require_operand(0, {DType::boolean, type_of(0).lanes}); return require_result(flag);
      case load:
      case store:
      case atomic:
      case load_matrices:
      case copy_async:
      case prefetch: return check_access();
      case variable:
      case get:
      case set: return require_all_operands(type);
      case for_begin:
        require(is_signed(type.element), "the counter must be signed");
        require_result(lane);
        return require_all_operands(type);
      case break_if:
        require(directly_inside(loop_begin), "it is not directly inside a loop");
        [[fallthrough]];
      case if_begin: return require_operand(0, flag);
      case else_begin: return require(directly_inside(if_begin), "it follows no if");
      case end: return require(!blocks_.empty(), "there is no block to end");
      case shuffle:
        require_operand(0, lane);
        require_operand(1, i32);
        return require_result(lane);
      case ballot: require_operand(0, flag); return require_result({DType::u32});
      case match:
        require(in().imm >= 1 && in().imm <= 32, "the number of bits is out of range");
        require_operand(0, i32);
        return require_result({DType::u32});
      case mma:
        require(is_half(factors()) || factors() == DType::f32, "the factors' type is wrong");
        require_operand(0, {DType::u32, 4});
        require_operand(1, {DType::u32, 2});
        require_operand(2, type);
        return require_result({DType::f32, 4});
      case narrow_pair:
        require(is_half(factors()), "the halves are not 16-bit floats");
        require_all_operands({DType::f32});
        return require_result({DType::u32});
      case rough_exp2: require_all_operands(type); return require_result({DType::f32});
      case await_copies: return require(in().imm >= 0, "the number of groups is negative");
      case commit_copies:
      case loop_begin:
      case barrier: return;
    }
  }

  void check_constant() const {
    const DType dtype = in().type.element;
    const int width = dtype == DType::boolean ? 1 : 8 * size_of(dtype);
    require_result({dtype});
    require(std::cmp_less_equal(std::bit_width(static_cast<std::uint64_t>(in().imm)), width),
            "the bits are not zero-extended");
  }

  void check_compute() const {
    const ScalarOp op = in().op;
    const Type type = in().type;
    if (op == ScalarOp::cast || op == ScalarOp::bitcast) return check_conversion();
    const Type subject{type_of(op == ScalarOp::select ? 1 : 0).element, type.lanes};
    require(op != ScalarOp::complex && ir::accepts(ir::info(op).domain, subject.element),
            "the operation does not take this type");
    require(op == ScalarOp::select || !is_half(subject.element), "16-bit floats do not compute");
    for (std::size_t i = 0; i < in().operands.size(); ++i) {
      DType wanted = subject.element;
      if (op == ScalarOp::select && i == 0) wanted = DType::boolean;
      if (op == ScalarOp::ldexp && i == 1) wanted = DType::i32;
      require_operand(i, {wanted, type.lanes});
    }
    require_result(ir::is_comparison(op) ? Type{DType::boolean, type.lanes} : subject);
  }

  void check_conversion() const {
    const DType from = type_of(0).element;
    const DType to = in().type.element;
    require_operand(0, {from, in().type.lanes});
    if (in().op == ScalarOp::bitcast) {
      require(size_of(from) == size_of(to), "the sizes differ");
    } else if (from != to && (is_half(from) || is_half(to))) {
      require(from == DType::f32 || to == DType::f32, "16-bit floats are cast through f32");
    }
  }

  void check_permute() const {
    const int lanes = type_of(0).lanes;
    require_all_operands({in().type.element, lanes});
    require(std::ssize(in().pattern) == in().type.lanes, "the pattern's length is wrong");
    for (const int lane : in().pattern) require(lane >= 0 && lane < 2 * lanes, "no such lane");
  }

  void check_access() const {
    const Access& access = in().access;
    require(access.array < kernel_.arrays.size(), "no such array");
    require(is_index(type_of(0).element), "the index must be i32 or i64");
    if (in().opcode == Opcode::prefetch) return;

    const Array& array = kernel_.arrays[access.array];
    const int lanes = in().type.lanes;
    if (in().opcode != Opcode::load_matrices) require_result({array.element, lanes});
    require(type_of(0).lanes == 1 || type_of(0).lanes == lanes, "the index's lanes are wrong");
    require(access.stride != 0, "the stride is zero");
    if (masked()) require_operand(1, {DType::boolean, type_of(1).lanes == 1 ? 1 : lanes});
    require(access.ordering == Ordering::plain || lanes == 1 || in().opcode == Opcode::atomic,
            "an ordered access has one lane");
    require(access.ordering != Ordering::acquire || in().opcode == Opcode::load,
            "only a load acquires");
    require(access.ordering != Ordering::release || in().opcode == Opcode::store,
            "only a store releases");
    if (in().opcode == Opcode::load) return;
    if (in().opcode == Opcode::load_matrices || in().opcode == Opcode::copy_async)
      return check_staging();

    require_operand(2, in().type);
    require(array.written || array.space != Space::global, "the array is not marked as written");
    if (in().opcode == Opcode::store) return;
    require(in().op == ScalarOp::add || in().op == ScalarOp::min || in().op == ScalarOp::max,
            "an atomic is add, min or max");
    const bool adds_floats = in().type == Type{DType::f32, 4} && in().op == ScalarOp::add &&
                             array.space == Space::global;
    require((lanes == 1 || adds_floats) && size_of(array.element) >= 4,
            "an atomic has one lane of 32 or 64 bits");
    require(array.space != Space::local, "a local array needs no atomics");
  }

  void check_staging() const {
    const Access& access = in().access;
    require(kernel_.arrays[access.array].space == Space::shared && size_of(in().type) == 16,
            "it moves 16 bytes of shared memory");
    if (in().opcode == Opcode::load_matrices) {
      require(!masked(), "matrices have no mask");
      return require_result({DType::u32, 4});
    }
    require(access.source < kernel_.arrays.size() &&
                kernel_.arrays[access.source].space == Space::global &&
                !kernel_.arrays[access.source].written,
            "the source is not a global array that is only read");
    require(is_index(type_of(2).element) && type_of(2).lanes == 1, "the source's index is wrong");
  }

  void check_form() const {
    using enum Opcode;
    const Opcode opcode = in().opcode;
    if (opcode == shuffle || opcode == ballot || opcode == match || opcode == mma ||
        opcode == load_matrices) {
      require(target_->warp_size > 1, "the target has no warps");
      require(kernel_.group_size % target_->warp_size == 0, "the group is not made of whole warps");
    }
    if (is_access(opcode) && in().access.ordering > Ordering::relaxed) {
      require(target_->forward_progress, "groups cannot wait for each other on this target");
    }
    if (opcode >= load_matrices) require(target_->matrix_units, "the target has no matrix units");
    if (opcode == atomic && size_of(in().type) == 8) {
      require(target_->wide_atomics, "the target has no 64-bit atomics");
    }
    if (opcode == atomic && in().type.lanes > 1)
      require(target_->vector_atomics, "the target has no atomics on vectors");
    if (opcode == barrier && !target_->barriers_in_branches) check_opencl_barrier();
    if (!target_->simd) check_gpu_vector();
  }

  /// OpenCL C allows a barrier under a condition that the whole group shares, but PoCL 3.1 can
  /// miscompile it. Where both arms of an `if` hold barriers and end in the same store, masked in
  /// one of them, the optimiser merges the two stores, and PoCL then applies one thread's mask to
  /// the whole group. What the optimiser merges cannot be foreseen, so no arm may hold a barrier.
  void check_opencl_barrier() const {
    for (const Block& block : blocks_) {
      const Opcode opener = kernel_.code[block.opener].opcode;
      require(opener != Opcode::if_begin && opener != Opcode::else_begin,
              "in OpenCL a barrier must not be inside an if");
    }
  }

  void check_gpu_vector() const {
    using enum Opcode;
    const Opcode opcode = in().opcode;
    require(opcode != splat && opcode != lane_ids && opcode != permute && opcode != any,
            "a GPU does not compute on vectors");
    if (is_access(opcode)) require(type_of(0).lanes == 1, "a GPU's index has one lane");
    if (in().type.lanes == 1 || opcode == prefetch) return;
    const int bytes = size_of(in().type);
    require(std::has_single_bit(static_cast<unsigned>(bytes)) && bytes <= 16,
            "a GPU's vector has 2, 4, 8 or 16 bytes");
    if (opcode == pack || opcode == mma) return;
    require(is_access(opcode), "a GPU does not compute on vectors");
    require(in().access.aligned && in().access.stride == 1 && (!masked() || type_of(1) == flag),
            "a GPU's vector access is aligned and contiguous, with at most a one-lane mask");
  }

  void track_scopes() {
    if (closes_block(in().opcode)) {
      for (; values_.size() > blocks_.back().outer_values; values_.pop_back()) {
        visible_[values_.back()] = false;
      }
      blocks_.pop_back();
    }
    if (opens_block(in().opcode)) blocks_.push_back({at_, values_.size()});
    if (has_result(in().opcode)) {
      values_.push_back(at_);
      visible_[at_] = true;
    }
  }

  const Kernel& kernel_;
  const ir::Target* target_;
  Value at_ = no_value;
  std::vector<bool> visible_;
  std::vector<Value> values_;  ///< the visible ones, in order
  std::vector<Block> blocks_;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel, nullptr).run(); }

void verify(const Kernel& kernel, const ir::Target& target) { Verifier(kernel, &target).run(); }

}  // namespace kiln::detail::kernel
