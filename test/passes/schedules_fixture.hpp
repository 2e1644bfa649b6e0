#pragma once

#include <gmock/gmock.h>

#include <set>

#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "passes/compile.hpp"
#include "support/random/check.hpp"
#include "support/run_program.hpp"

// Every kind of schedule that the generators propose, on every target, against the graph
// interpreter, at sizes around each threshold. The targets are shrunk, so that splits and many-row
// schedules are reached with little data.

namespace kiln::test {

struct NamedTarget {
  const char* name;
  detail::ir::Target target;
};

inline void PrintTo(const NamedTarget& target, std::ostream* out) { *out << target.name; }

class Schedules : public testing::TestWithParam<NamedTarget> {
 protected:
  /// Checks a body that reads `%x`. Integers give exact sums, so that a missed element shows.
  void check(const Shape& shape, std::string_view body, std::string_view dtype = "i32") {
    const detail::ir::Graph graph = detail::ir::parse(
        fmt::format("kir 1\n%x: {}{} = input(0)\n{}", dtype,
                    to_string(detail::ir::Type{detail::DType::i8, shape}).substr(2), body));
    std::vector<std::size_t> ranks{0};
    std::size_t rank = 0;
    const auto tuner = [&](std::span<const detail::passes::Contender> all) {
      for (std::size_t i = 0; i < all.size() && rank == 0; ++i) {
        if (is_new_kind(all[i].schedule) && i > 0) ranks.push_back(i);
      }
      return std::min(rank, all.size() - 1);
    };
    const Engine engine = [&](const detail::ir::Graph& g, const Tensors& inputs) {
      const detail::ir::Program program = detail::passes::compile(
          g, target, {.donated = {true}, .schedules = {.tuner = tuner, .contenders = SIZE_MAX}});
      for (const detail::ir::Step& step : program.steps) {
        const auto* launch = std::get_if<detail::ir::Launch>(&step.action);
        if (launch == nullptr) continue;
        seen += launch->schedule + '\n';
        for (const detail::kernel::Instruction& in : launch->kernel->code)
          vector_atomics +=
              in.opcode == detail::kernel::Opcode::atomic && in.type.lanes > 1 ? 1 : 0;
      }
      return run_program(g, program, target, inputs);
    };
    // The first run adds the other ranks.
    for (std::size_t i = 0; i < ranks.size(); ++i) {  // NOLINT(modernize-loop-convert)
      rank = ranks[i];
      EXPECT_EQ(fault_of(graph, engine), "") << shape << ", candidate " << rank << '\n' << body;
    }
  }

  /// The model's choice is always run. Its rivals are run once in a test for each generator and way
  /// of splitting, since the kernel interpreter is slow.
  bool is_new_kind(const std::string& schedule) {
    std::string kind = schedule.substr(0, schedule.find(','));
    if (const std::size_t split = schedule.find(", split"); split != std::string::npos)
      kind += schedule.substr(split);
    std::erase_if(kind, [](char c) { return c >= '0' && c <= '9'; });
    return kinds.insert(kind).second;
  }

  std::set<std::string> kinds;
  detail::ir::Target target = GetParam().target;
  std::string seen;
  int vector_atomics = 0;
};

inline constexpr std::string_view normalise = R"(
  %peak = reduce.max(%x, axes=[1], keepdims=true)
  %d = sub(%x, %peak)
  %e = mul(%d, %d)
  %f = mul(%e, %x)
  %total = reduce.sum(%f, axes=[1], keepdims=true)
  %y = bit_xor(%f, %total)
  output %y, %total)";

inline std::string reductions(std::string_view axes) {
  return fmt::format(
      "%s = reduce.sum(%x, axes=[{0}])\n%a = reduce.argmax(%x, axes=[{0}])\noutput %s, %a", axes);
}

inline std::string scans(int axis) {
  return fmt::format(
      "%a = scan.sum(%x, axis={0})\n%b = scan.sum(%a, axis={0}, exclusive=true)\noutput %b", axis);
}

}  // namespace kiln::test
