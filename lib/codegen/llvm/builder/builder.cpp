#include "codegen/llvm/builder/builder.hpp"

#include <array>
#include <utility>

#include "ir/literal.hpp"
#include "ir/support.hpp"

namespace kiln::detail::codegen::cpu {
namespace {

LLVMAttributeRef flag(LLVMContextRef context, std::string_view name) {
  return LLVMCreateEnumAttribute(context, LLVMGetEnumAttributeKindForName(name.data(), name.size()),
                                 0);
}

constexpr auto whole_function = static_cast<LLVMAttributeIndex>(LLVMAttributeFunctionIndex);

}  // namespace

Builder::Builder(const std::string& name, Machine machine)
    : machine_(std::move(machine)),
      context_(LLVMContextCreate(), LLVMContextDispose),
      module_(LLVMModuleCreateWithNameInContext(name.c_str(), context())),
      builder_(LLVMCreateBuilderInContext(context()), LLVMDisposeBuilder) {
  std::array parameters{pointer_type(), type({DType::i32}), type({DType::i32})};
  function_ = LLVMAddFunction(
      module_, name.c_str(),
      LLVMFunctionType(LLVMVoidTypeInContext(context()), parameters.data(), parameters.size(), 0));
  LLVMAddAttributeAtIndex(function_, whole_function, flag(context(), "nounwind"));
  // Left alone, LLVM halves 512-bit vectors on Intel's processors.
  add_attribute("prefer-vector-width", std::to_string(8 * machine_.vector_bytes));
  add_attribute("min-legal-vector-width", std::to_string(8 * machine_.vector_bytes));
  // A large local array must not step over the guard page of a small stack.
  add_attribute("probe-stack", "inline-asm");
  enter(block("entry"));
}

void Builder::add_attribute(std::string_view key, std::string_view value) {
  LLVMAddAttributeAtIndex(
      function_, whole_function,
      LLVMCreateStringAttribute(context(), key.data(), key.size(), value.data(), value.size()));
}

LLVMValueRef Builder::argument(unsigned position) const {
  return LLVMGetParam(function_, position);
}

LLVMTypeRef Builder::type(Type type) const {
  switch (type.element) {
    case DType::boolean: return shaped(LLVMInt1TypeInContext(context()), type.lanes);
    case DType::f32: return shaped(LLVMFloatTypeInContext(context()), type.lanes);
    case DType::f64: return shaped(LLVMDoubleTypeInContext(context()), type.lanes);
    default: return shaped(LLVMIntTypeInContext(context(), 8 * size_of(type.element)), type.lanes);
  }
}

LLVMTypeRef Builder::shaped(LLVMTypeRef element, int lanes) const {
  return lanes == 1 ? element : LLVMVectorType(element, lanes);
}

LLVMTypeRef Builder::pointer_type() const { return LLVMPointerTypeInContext(context(), 0); }

Val Builder::bits(Type type, std::uint64_t bits) {
  const DType holder = type.element == DType::boolean ? type.element : unsigned_type(type.element);
  LLVMValueRef lane =
      LLVMConstBitCast(LLVMConstInt(this->type({holder}), bits, 0), this->type({type.element}));
  std::vector lanes(type.lanes, lane);
  return {this, type.lanes == 1 ? lane : LLVMConstVector(lanes.data(), lanes.size()), type};
}

Val Builder::number(Type type, double value) {
  const ir::Literal literal =
      is_float(type.element) ? ir::Literal::floating(type.element, value)
                             : ir::Literal::integer(type.element, static_cast<std::int64_t>(value));
  return bits(type, literal.bits);
}

Val Builder::ramp(Type type, int step) {
  std::vector<LLVMValueRef> lanes(type.lanes);
  for (int i = 0; i < type.lanes; ++i) lanes[i] = number({type.element}, i * step).ref;
  return {this, type.lanes == 1 ? lanes[0] : LLVMConstVector(lanes.data(), lanes.size()), type};
}

LLVMValueRef Builder::intrinsic(std::string_view name, std::vector<LLVMTypeRef> overloads,
                                std::vector<LLVMValueRef> arguments) {
  const unsigned id = LLVMLookupIntrinsicID(name.data(), name.size());
  if (id == 0) fail("LLVM has no intrinsic {}", name);
  LLVMValueRef callee =
      LLVMGetIntrinsicDeclaration(module_, id, overloads.data(), overloads.size());
  return LLVMBuildCall2(raw(), LLVMGlobalGetValueType(callee), callee, arguments.data(),
                        arguments.size(), "");
}

LLVMValueRef Builder::call(const std::string& name, LLVMTypeRef result,
                           std::vector<LLVMValueRef> arguments) {
  LLVMValueRef callee = LLVMGetNamedFunction(module_, name.c_str());
  if (callee == nullptr) {
    std::vector<LLVMTypeRef> parameters;
    parameters.reserve(arguments.size());
    for (LLVMValueRef argument : arguments) parameters.push_back(LLVMTypeOf(argument));
    callee = LLVMAddFunction(module_, name.c_str(),
                             LLVMFunctionType(result, parameters.data(), parameters.size(), 0));
    for (const char* attribute : {"nounwind", "nobuiltin", "willreturn"}) {
      LLVMAddAttributeAtIndex(callee, whole_function, flag(context(), attribute));
    }
  }
  return LLVMBuildCall2(raw(), LLVMGlobalGetValueType(callee), callee, arguments.data(),
                        arguments.size(), "");
}

void Builder::annotate(LLVMValueRef instruction, std::string_view kind, std::string_view label,
                       const std::vector<int>& numbers) {
  std::vector<LLVMMetadataRef> items;
  if (!label.empty())
    items.push_back(LLVMMDStringInContext2(context(), label.data(), label.size()));
  for (const int item : numbers)
    items.push_back(LLVMValueAsMetadata(number({DType::i32}, item).ref));
  LLVMSetMetadata(
      instruction, LLVMGetMDKindIDInContext(context(), kind.data(), kind.size()),
      LLVMMetadataAsValue(context(), LLVMMDNodeInContext2(context(), items.data(), items.size())));
}

LLVMValueRef Builder::stack(LLVMTypeRef type, unsigned alignment) {
  LLVMBasicBlockRef current = LLVMGetInsertBlock(raw());
  LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(function_);
  LLVMPositionBuilder(raw(), entry, LLVMGetFirstInstruction(entry));
  LLVMValueRef slot = LLVMBuildAlloca(raw(), type, "");
  if (alignment != 0) LLVMSetAlignment(slot, alignment);
  LLVMPositionBuilderAtEnd(raw(), current);
  return slot;
}

LLVMBasicBlockRef Builder::block(const char* name) {
  return LLVMAppendBasicBlockInContext(context(), function_, name);
}

void Builder::enter(LLVMBasicBlockRef block) {
  LLVMBasicBlockRef last = LLVMGetLastBasicBlock(function_);
  if (block != last) LLVMMoveBasicBlockAfter(block, last);
  LLVMPositionBuilderAtEnd(raw(), block);
}

void Builder::jump(LLVMBasicBlockRef to) { LLVMBuildBr(raw(), to); }

LLVMValueRef Builder::branch(Val condition, LLVMBasicBlockRef if_set, LLVMBasicBlockRef if_clear) {
  return LLVMBuildCondBr(raw(), condition.ref, if_set, if_clear);
}

void Builder::when(Val condition, const std::function<void()>& body, Odds odds) {
  LLVMBasicBlockRef then = block("then");
  LLVMBasicBlockRef after = block("after");
  LLVMValueRef test = branch(condition, then, after);
  if (odds == Odds::rare) annotate(test, "prof", "branch_weights", {1, 1 << 20});
  enter(then);
  body();
  jump(after);
  enter(after);
}

void Builder::repeat(const std::function<Val()>& body) {
  LLVMBasicBlockRef head = block("repeat");
  LLVMBasicBlockRef after = block("after");
  jump(head);
  enter(head);
  branch(body(), head, after);
  enter(after);
}

Variable::Variable(Val initial) : slot_(initial.with(initial.builder->stack(initial.llvm_type()))) {
  set(initial);
}

Val Variable::get() const {
  return slot_.with(LLVMBuildLoad2(slot_.builder->raw(), slot_.llvm_type(), slot_.ref, ""));
}

void Variable::set(Val value) const { LLVMBuildStore(slot_.builder->raw(), value.ref, slot_.ref); }

}  // namespace kiln::detail::codegen::cpu
