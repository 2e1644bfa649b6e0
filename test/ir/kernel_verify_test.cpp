#include <gmock/gmock.h>

#include "ir/kernel/print.hpp"
#include "ir/kernel/verify.hpp"
#include "kiln/error.hpp"

namespace kiln::detail::kernel {
namespace {

using enum DType;
using enum Opcode;

Kernel sample() {
  const Access vectors{.aligned = true, .streaming = true};
  return {.name = "sample",
          .group_size = 32,
          .arrays = {{}, {.written = true}},
          .parameters = {i32},
          .code = {{thread_id},
                   {parameter},
                   {constant, {f32}, {}, 0x3dcccccd},
                   {variable, {f32}, {2}},
                   {for_begin, {i32}, {0, 1, 1}},
                   {compute, {boolean}, {4, 1}, 0, ScalarOp::lt},
                   {load, {f32, 4}, {4, 5}, 8, {}, vectors},
                   {extract, {f32}, {6}, 3},
                   {set, {f32}, {3, 7}},
                   {end},
                   {get, {f32}, {3}},
                   {shuffle, {f32}, {10, 0}},
                   {store, {f32}, {0, no_value, 11}, 0, {}, {1}}}};
}

TEST(KernelText, ShowsEveryField) {
  EXPECT_EQ(print(sample()), R"(kernel sample group_size 32 {
  @0: global f32[]
  @1: global f32[] written
  $0: i32
  %0: i32 = thread_id
  %1: i32 = parameter $0
  %2: f32 = 0.1
  %3: f32 = variable %2
  for %4: i32 from %0 below %1 by %1 {
    %5: bool = lt %4, %1
    %6: f32x4 = load @0[%4 + 8] if %5 aligned streaming
    %7: f32 = extract %6[3]
    set %3, %7
  }
  %10: f32 = get %3
  %11: f32 = shuffle %10, %0
  store @1[%0] = %11
}
)");
}

TEST(KernelVerifier, NamesEachBrokenRule) {
  EXPECT_NO_THROW(verify(sample(), ir::cuda_target()));
  const std::vector<std::pair<const char*, void (*)(Kernel&)>> mistakes{
      {"C identifier", [](Kernel& k) { k.name = "a-b"; }},
      {"too large", [](Kernel& k) { k.group_size = 2048; }},
      {"whole warps", [](Kernel& k) { k.group_size = 48; }},
      {"shared memory", [](Kernel& k) { k.arrays.push_back({Space::shared, f64, 1 << 20}); }},
      {"not marked as written", [](Kernel& k) { k.arrays[1].written = false; }},
      {"no such parameter", [](Kernel& k) { k.code[1].imm = 1; }},
      {"zero-extended", [](Kernel& k) { k.code[2].imm = -1; }},
      {"operand 1 is f32, not i32", [](Kernel& k) { k.code[5].operands[1] = 2; }},
      {"does not take this type", [](Kernel& k) { k.code[5].op = ScalarOp::hypot; }},
      {"number of operands", [](Kernel& k) { k.code[5].op = ScalarOp::neg; }},
      {"must be f32x4", [](Kernel& k) { k.code[6].type.element = u32; }},
      {"aligned and contiguous", [](Kernel& k) { k.code[6].access.aligned = false; }},
      {"16 bytes", [](Kernel& k) { k.code[6].type.lanes = 8; }},
      {"no such lane", [](Kernel& k) { k.code[7].imm = 4; }},
      {"directly inside a loop", [](Kernel& k) { k.code[8] = {break_if, {}, {5}}; }},
      {"no block to end", [](Kernel& k) { k.code.push_back({end}); }},
      {"no end", [](Kernel& k) { k.code[9] = {barrier}; }},
      {"follows no if", [](Kernel& k) { k.code[9] = {else_begin}; }},
      {"in scope", [](Kernel& k) { k.code[11].operands[0] = 7; }},
      {"in scope", [](Kernel& k) { k.code[11].operands[0] = 11; }},
      {"variables", [](Kernel& k) { k.code[11].operands[0] = 3; }},
      {"only a load acquires", [](Kernel& k) { k.code[12].access.ordering = Ordering::acquire; }},
  };
  for (const auto& [words, make] : mistakes) {
    Kernel kernel = sample();
    make(kernel);
    EXPECT_THAT([&] { verify(kernel, ir::cuda_target()); },
                testing::ThrowsMessage<InternalError>(testing::HasSubstr(words)));
  }
  EXPECT_THROW(verify(sample(), ir::opencl_target()), InternalError);
}

TEST(KernelVerifier, KeepsOpenClBarriersOutOfConditionals) {
  const auto with_body = [](const std::vector<Instruction>& body) {
    Kernel kernel{.name = "waits", .group_size = 32};
    kernel.code = {{group_id}, {compute, {boolean}, {0, 0}, 0, ScalarOp::lt}};
    kernel.code.insert(kernel.code.end(), body.begin(), body.end());
    return kernel;
  };
  const Instruction branch{if_begin, {}, {1}};
  const Instruction loop{for_begin, {i32}, {0, 0, 0}};
  EXPECT_NO_THROW(verify(with_body({loop, branch, {end}, {barrier}, {end}}), ir::opencl_target()));
  for (const Kernel& kernel : {with_body({branch, {barrier}, {end}}),
                               with_body({branch, {else_begin}, loop, {barrier}, {end}, {end}})}) {
    EXPECT_NO_THROW(verify(kernel, ir::cuda_target()));
    EXPECT_THAT([&] { verify(kernel, ir::opencl_target()); },
                testing::ThrowsMessage<InternalError>(testing::HasSubstr("inside an if")));
  }
}

}  // namespace
}  // namespace kiln::detail::kernel
