#include "runtime/cpu/linker.hpp"

#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include <utility>

#include "codegen/llvm/builder/machine.hpp"
#include "codegen/llvm/immortal.hpp"
#include "ir/support.hpp"

namespace kiln::detail::runtime::cpu {
namespace {

namespace orc = llvm::orc;

/// Supplies the functions of the C library that a kernel calls.
class MathsSymbols final : public orc::DefinitionGenerator {
 public:
  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/,
                            orc::JITDylib& library, orc::JITDylibLookupFlags /*flags*/,
                            const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [name, flags] : wanted) {
      if (void* address = codegen::maths_symbol((*name).str())) {
        found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
      }
    }
    if (found.empty()) return llvm::Error::success();
    return library.define(orc::absoluteSymbols(std::move(found)));
  }
};

[[noreturn]] void refuse(const std::string& reason) {
  fail<DeviceError>("cannot load a CPU kernel: {}", reason);
}

/// This process, with all of ORC's work done on the calling thread.
std::unique_ptr<orc::ExecutorProcessControl> this_process() {
  auto process = orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
  if (!process) refuse(toString(process.takeError()));
  return std::move(*process);
}

}  // namespace

class LinkedObject::Session {
 public:
  Session() : session_(this_process()), layer_(session_) {
    session_.setErrorReporter(
        [this](llvm::Error error) { log_ += toString(std::move(error)) + "; "; });
  }
  ~Session() { llvm::consumeError(session_.endSession()); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  Session(Session&&) = delete;
  Session& operator=(Session&&) = delete;

  void* link(const std::string& object, const std::string& entry) {
    orc::JITDylib& library = session_.createBareJITDylib(entry);
    library.addGenerator(std::make_unique<MathsSymbols>());
    if (llvm::Error error = layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object))) {
      refuse(toString(std::move(error)));
    }
    auto symbol = session_.lookup({&library}, entry);
    if (!symbol) refuse(log_ + toString(symbol.takeError()));
    return symbol->getAddress().toPtr<void*>();
  }

 private:
  std::string log_;
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
};

LinkedObject::LinkedObject(const std::string& object, const std::string& entry) {
  const codegen::ImmortalStatics immortal;
  session_ = std::make_unique<Session>();
  entry_ = session_->link(object, entry);
}

LinkedObject::~LinkedObject() = default;

}  // namespace kiln::detail::runtime::cpu
