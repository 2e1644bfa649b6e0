#pragma once

namespace kiln::detail::codegen {

/// While one of these lives on a thread, the statics that it constructs are never destroyed.
///
/// Calls into LLVM need one. LLVM builds tables on first use, which exit would tear down ahead of a
/// user's older global, whose destructor may well need a new kernel.
class ImmortalStatics {
 public:
  ImmortalStatics();
  ~ImmortalStatics();
  ImmortalStatics(const ImmortalStatics&) = delete;
  ImmortalStatics& operator=(const ImmortalStatics&) = delete;
  ImmortalStatics(ImmortalStatics&&) = delete;
  ImmortalStatics& operator=(ImmortalStatics&&) = delete;
};

}  // namespace kiln::detail::codegen
