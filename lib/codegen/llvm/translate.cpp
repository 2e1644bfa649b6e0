#include "codegen/llvm/translate.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <unordered_map>

#include "codegen/llvm/arithmetic.hpp"
#include "codegen/llvm/maths/maths.hpp"
#include "codegen/llvm/memory.hpp"
#include "ir/support.hpp"

namespace kiln::detail::codegen::cpu {
namespace {

using kernel::Instruction;
using kernel::Opcode;

/// A block of the kernel that has begun and not yet ended.
struct Scope {
  LLVMBasicBlockRef after = nullptr;
  LLVMBasicBlockRef head = nullptr;  ///< of a loop
  std::optional<Val> counter;        ///< of a counted loop, with the two below
  Val limit, step;
};

class Translator {
 public:
  Translator(const kernel::Kernel& kernel, Builder& builder) : kernel_(kernel), builder_(builder) {}

  bool run() {
    bind_arguments();
    const Val one = builder_.number({DType::i32}, 1);
    group_ = begin_for(one.with(builder_.argument(1)), one.with(builder_.argument(2)), one);
    values_.reserve(kernel_.code.size());
    while (values_.size() < kernel_.code.size()) {
      const std::span<const Instruction> like = next_like_functions();
      if (like.size() > 1) {
        emit_together(like);
      } else {
        values_.push_back(emit(kernel_.code[values_.size()]));
      }
    }
    end();
    if (streams_) fence_streaming_stores(builder_);
    LLVMBuildRetVoid(builder_.raw());
    return alternates_;
  }

 private:
  LLVMValueRef next_argument(LLVMTypeRef type) {
    Val position = builder_.bits({DType::i64}, arguments_++);
    LLVMValueRef address = LLVMBuildGEP2(builder_.raw(), position.llvm_type(), builder_.argument(0),
                                         &position.ref, 1, "");
    return LLVMBuildLoad2(builder_.raw(), type, address, "");
  }

  void bind_arguments() {
    for (const kernel::Array& array : kernel_.arrays) {
      LLVMTypeRef element = builder_.type({stored_type(array.element)});
      arrays_.push_back(array.space == kernel::Space::global
                            ? next_argument(builder_.pointer_type())
                            : builder_.stack(LLVMArrayType2(element, array.size), 64));
    }
    for (const DType dtype : kernel_.parameters) {
      const Val word{&builder_, next_argument(builder_.type({DType::u64})), {DType::u64}};
      parameters_.push_back(
          compute(ScalarOp::bitcast, dtype, {convert(word, unsigned_type(dtype))}));
    }
  }

  /// The next instructions, as far as they apply one inline function to operands that are ready.
  [[nodiscard]] std::span<const Instruction> next_like_functions() const {
    constexpr std::size_t most = 4;  // whose steps fit sixteen registers
    const auto rest = std::span(kernel_.code).subspan(values_.size());
    const Instruction& first = rest.front();
    if (first.opcode != Opcode::compute || !is_polynomial(first.op, first.type, builder_.machine()))
      return {};
    const auto is_like = [&](const Instruction& in) {
      return in.opcode == first.opcode && in.op == first.op && in.type == first.type &&
             in.operands[0] < values_.size();
    };
    const auto window = rest.first(std::min(most, rest.size()));
    return {window.begin(), std::ranges::find_if_not(window, is_like)};
  }

  /// Each step of a polynomial waits for the one before, and a core cannot look far enough ahead to
  /// find the next polynomial meanwhile. As one wide vector, their steps alternate.
  void emit_together(std::span<const Instruction> like) {
    alternates_ = true;
    std::vector<Val> parts;
    for (const Instruction& in : like) parts.push_back(values_[in.operands[0]]);
    const Instruction& first = like.front();
    const Val all = compute(first.op, first.type.element, {concatenate(parts)});
    for (int start = 0; start < all.lanes(); start += first.type.lanes)
      values_.push_back(slice(all, start, first.type.lanes));
  }

  Val emit(const Instruction& in) {
    const auto operand = [&](int i) { return values_[in.operands[i]]; };
    switch (in.opcode) {
      case Opcode::constant: return builder_.bits(in.type, in.imm);
      case Opcode::parameter: return parameters_[in.imm];
      case Opcode::group_id: return group_;
      case Opcode::thread_id: return builder_.bits(in.type, 0);
      case Opcode::compute: return compute(in.op, in.type.element, operands(in));
      case Opcode::splat: return splat(operand(0), in.type.lanes);
      case Opcode::lane_ids: return builder_.ramp(in.type, 1);
      case Opcode::extract: return extract(operand(0), static_cast<int>(in.imm));
      case Opcode::pack: return pack(in);
      case Opcode::permute: return permute(operand(0), operand(1), in.pattern);
      case Opcode::any: return any(operand(0));
      case Opcode::load: return load(place(in));
      case Opcode::store:
        streams_ |= in.access.streaming;
        store(place(in), operand(2));
        break;
      case Opcode::atomic: return atomic_update(place(in), in.op, operand(2));
      case Opcode::prefetch: prefetch(place(in)); break;
      case Opcode::variable: variables_.emplace(values_.size(), Variable(operand(0))); break;
      case Opcode::get: return variables_.at(in.operands[0]).get();
      case Opcode::set: variables_.at(in.operands[0]).set(operand(1)); break;
      case Opcode::for_begin: return begin_for(operand(0), operand(1), operand(2));
      case Opcode::loop_begin: begin_loop(); break;
      case Opcode::break_if: break_if(operand(0)); break;
      case Opcode::if_begin: begin_if(operand(0)); break;
      case Opcode::else_begin: begin_else(); break;
      case Opcode::end: end(); break;
      case Opcode::barrier:
      case Opcode::shuffle:
      case Opcode::match:
      case Opcode::load_matrices:
      case Opcode::mma:
      case Opcode::narrow_pair:
      case Opcode::rough_exp2:
      case Opcode::copy_async:
      case Opcode::commit_copies:
      case Opcode::await_copies:
      case Opcode::ballot: fail("{}: a group on the CPU has only one thread", kernel_.name);
    }
    return {};
  }

  [[nodiscard]] std::vector<Val> operands(const Instruction& in) const {
    std::vector<Val> result;
    result.reserve(in.operands.size());
    for (const kernel::Value operand : in.operands) result.push_back(values_[operand]);
    return result;
  }

  [[nodiscard]] Place place(const Instruction& in) const {
    Place result{.array = arrays_[in.access.array],
                 .type = {kernel_.arrays[in.access.array].element, in.type.lanes},
                 .index = values_[in.operands[0]],
                 .offset = in.imm,
                 .access = in.access};
    if (in.operands.size() > 1 && in.operands[1] != kernel::no_value)
      result.mask = values_[in.operands[1]];
    return result;
  }

  Val pack(const Instruction& in) {
    Val result = builder_.bits(in.type, 0);
    for (int i = 0; i < in.type.lanes; ++i) result = insert(result, i, values_[in.operands[i]]);
    return result;
  }

  /// Tests once ahead of the loop and then at its foot, which is the form that LLVM's passes want.
  Val begin_for(Val first, Val limit, Val step) {
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder_.raw());
    LLVMBasicBlockRef head = builder_.block("for");
    LLVMBasicBlockRef after = builder_.block("end_for");
    builder_.branch(first < limit, head, after);
    builder_.enter(head);
    const Val counter = first.with(LLVMBuildPhi(builder_.raw(), first.llvm_type(), "i"));
    LLVMAddIncoming(counter.ref, &first.ref, &before, 1);
    scopes_.push_back({after, head, counter, limit, step});
    return counter;
  }

  void begin_loop() {
    const Scope scope{.after = builder_.block("end_loop"), .head = builder_.block("loop")};
    builder_.jump(scope.head);
    builder_.enter(scope.head);
    scopes_.push_back(scope);
  }

  void break_if(Val condition) {
    LLVMBasicBlockRef next = builder_.block("go_on");
    builder_.branch(condition, scopes_.back().after, next);
    builder_.enter(next);
  }

  void begin_if(Val condition) {
    LLVMBasicBlockRef then = builder_.block("then");
    scopes_.push_back({.after = builder_.block("otherwise")});
    builder_.branch(condition, then, scopes_.back().after);
    builder_.enter(then);
  }

  void begin_else() {
    LLVMBasicBlockRef otherwise = scopes_.back().after;
    scopes_.back().after = builder_.block("end_if");
    builder_.jump(scopes_.back().after);
    builder_.enter(otherwise);
  }

  void end() {
    const Scope scope = scopes_.back();
    scopes_.pop_back();
    if (scope.counter) {
      LLVMBasicBlockRef foot = LLVMGetInsertBlock(builder_.raw());
      Val next =
          scope.step.with(LLVMBuildNSWAdd(builder_.raw(), scope.counter->ref, scope.step.ref, ""));
      LLVMAddIncoming(scope.counter->ref, &next.ref, &foot, 1);
      builder_.branch(next < scope.limit, scope.head, scope.after);
    } else {
      builder_.jump(scope.head != nullptr ? scope.head : scope.after);
    }
    builder_.enter(scope.after);
  }

  const kernel::Kernel& kernel_;
  Builder& builder_;
  std::uint64_t arguments_ = 0;
  std::vector<LLVMValueRef> arrays_;
  std::vector<Val> parameters_;
  Val group_;
  std::vector<Val> values_;
  std::unordered_map<kernel::Value, Variable> variables_;
  std::vector<Scope> scopes_;
  bool streams_ = false, alternates_ = false;
};

}  // namespace

bool translate(const kernel::Kernel& kernel, Builder& builder) {
  return Translator(kernel, builder).run();
}

}  // namespace kiln::detail::codegen::cpu
