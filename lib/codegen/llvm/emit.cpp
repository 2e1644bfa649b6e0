#include "codegen/llvm/emit.hpp"

#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "codegen/llvm/immortal.hpp"
#include "codegen/llvm/translate.hpp"
#include "ir/support.hpp"

namespace kiln::detail::codegen {
namespace {

std::unique_ptr<llvm::TargetMachine> make_target_machine(const Machine& machine) {
  static std::once_flag started;
  std::call_once(started, [] {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
  });
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(machine.triple, problem);
  if (target == nullptr)
    fail<DeviceError>("LLVM cannot compile for {}: {}", machine.triple, problem);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      machine.triple, machine.cpu, machine.features, options, llvm::Reloc::PIC_,
      llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

/// LLVM would end the process on IR that makes no sense.
void verify(LLVMModuleRef module, const kernel::Kernel& kernel) {
  char* text = nullptr;
  const bool broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &text) != 0;
  const std::unique_ptr<char, void (*)(char*)> message(text, LLVMDisposeMessage);
  if (broken) fail("invalid LLVM IR for {}: {}", kernel.name, message.get());
}

/// The schedules have vectorised and unrolled already, so a few clean-ups are all that is left.
/// This pass manager is the code generator's own; the other would link every pass that LLVM has.
void add_passes(llvm::legacy::PassManager& passes, const llvm::TargetMachine& machine) {
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes.add(llvm::createSROAPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createLICMPass());
  passes.add(llvm::createCFGSimplificationPass());
}

/// The most addresses that one loop of a kernel computes, not counting constant offsets from one.
std::size_t most_addresses(const kernel::Kernel& kernel) {
  using enum kernel::Opcode;
  using Addresses = std::set<std::pair<std::uint32_t, kernel::Value>>;
  std::vector<Addresses> loops(1);
  std::vector<bool> is_loop;  // for each open block
  std::size_t most = 0;
  for (const kernel::Instruction& in : kernel.code) {
    if (in.opcode == load || in.opcode == store || in.opcode == prefetch) {
      loops.back().emplace(in.access.array, in.operands[0]);
      most = std::max(most, loops.back().size());
    } else if (in.opcode == for_begin || in.opcode == loop_begin || in.opcode == if_begin) {
      is_loop.push_back(in.opcode != if_begin);
      if (is_loop.back()) loops.emplace_back();
    } else if (in.opcode == end) {
      if (is_loop.back()) loops.pop_back();
      is_loop.pop_back();
    }
  }
  return most;
}

/// LLVM's strength reduction gives each address in a loop a pointer of its own. With more of them
/// than there are registers those are spilled, and the search for them takes most of the time to
/// compile. The code generator has no switch for the pass, so it is dropped as it is added.
class Passes final : public llvm::legacy::PassManager {
 public:
  explicit Passes(const kernel::Kernel& kernel) {
    constexpr std::size_t address_registers = 9;  // counters and limits take the others
    if (most_addresses(kernel) > address_registers)
      dropped_ = std::unique_ptr<llvm::Pass>(llvm::createLoopStrengthReducePass())->getPassID();
  }

  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    if (owned->getPassID() != dropped_) PassManager::add(owned.release());
  }

 private:
  llvm::AnalysisID dropped_ = nullptr;
};

/// What `addPassesToEmitFile` does, but for a choice: LLVM's scheduler would put the steps of each
/// polynomial together again, to save registers.
void add_code_generator(llvm::legacy::PassManager& passes, llvm::LLVMTargetMachine& machine,
                        llvm::raw_pwrite_stream& stream, llvm::CodeGenFileType file,
                        bool keeps_order) {
  llvm::TargetPassConfig* config = machine.createPassConfig(passes);
  auto* module_info = new llvm::MachineModuleInfoWrapperPass(&machine);
  passes.add(config);  // The manager owns both from here on.
  passes.add(module_info);
  config->setDisableVerify(true);
  if (keeps_order) config->disablePass(&llvm::MachineSchedulerID);
  bool failed = config->addISelPasses();
  if (!failed) {
    config->addMachinePasses();
    config->setInitialized();
    failed =
        machine.addAsmPrinter(passes, stream, nullptr, file, module_info->getMMI().getContext());
  }
  if (failed)
    fail<DeviceError>("LLVM cannot write machine code for {}", machine.getTargetTriple().str());
  passes.add(llvm::createFreeMachineFunctionPass());
}

/// A file of the given kind, or else the IR.
std::string generate(const kernel::Kernel& kernel, const ir::Target& target,
                     std::optional<llvm::CodeGenFileType> file) {
  const ImmortalStatics immortal;
  cpu::Builder builder(entry_name(kernel), machine_for(target.vector_bytes));
  const auto machine = make_target_machine(builder.machine());
  llvm::Module& module = *llvm::unwrap(builder.module());
  module.setTargetTriple(builder.machine().triple);
  module.setDataLayout(machine->createDataLayout());
  const bool is_ordered = cpu::translate(kernel, builder);
  verify(builder.module(), kernel);

  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  Passes passes(kernel);
  add_passes(passes, *machine);
  if (file)
    add_code_generator(passes, static_cast<llvm::LLVMTargetMachine&>(*machine), stream, *file,
                       is_ordered);
  passes.run(module);
  if (!file) module.print(stream, nullptr);
  return std::string(output);
}

}  // namespace

std::string llvm_text(const kernel::Kernel& kernel, const ir::Target& target) {
  return generate(kernel, target, std::nullopt);
}

std::string llvm_assembly(const kernel::Kernel& kernel, const ir::Target& target) {
  return generate(kernel, target, llvm::CodeGenFileType::AssemblyFile);
}

std::string llvm_object(const kernel::Kernel& kernel, const ir::Target& target) {
  return generate(kernel, target, llvm::CodeGenFileType::ObjectFile);
}

}  // namespace kiln::detail::codegen
