// Any text is either refused with a `ParseError`, or gives a graph that prints and reads back
// alike.

#include <cstdint>
#include <cstdlib>

#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "ir/verify/verify.hpp"
#include "kiln/error.hpp"
#include "passes/optimize.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace kiln::detail;
  ir::Graph graph;
  try {
    graph = ir::parse({reinterpret_cast<const char*>(data), size});
  } catch (const kiln::ParseError&) {
    return 0;
  }
  const std::string text = ir::print(graph);
  if (ir::print(ir::parse(text)) != text) std::abort();
  ir::verify(passes::optimize(graph, true));
  return 0;
}
