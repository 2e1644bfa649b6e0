#include "codegen/llvm/immortal.hpp"

namespace kiln::detail::codegen {
namespace {

thread_local int depth = 0;

}  // namespace

ImmortalStatics::ImmortalStatics() { ++depth; }
ImmortalStatics::~ImmortalStatics() { --depth; }

// A static's destructor is registered through __cxa_atexit, which the linker is told to wrap.
using Destructor = void (*)(void*);
int register_destructor(Destructor destructor, void* object,
                        void* library) asm("__real___cxa_atexit");
int filter_destructor(Destructor destructor, void* object,
                      void* library) asm("__wrap___cxa_atexit");

int filter_destructor(Destructor destructor, void* object, void* library) {
  return depth > 0 ? 0 : register_destructor(destructor, object, library);
}

}  // namespace kiln::detail::codegen
