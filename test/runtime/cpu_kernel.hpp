#pragma once

#include <gtest/gtest.h>

#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ir/kernel/verify.hpp"
#include "ir/literal.hpp"
#include "runtime/cpu/driver.hpp"

namespace kiln::detail::test {

/// Writes a kernel instruction by instruction, with nothing folded or moved.
struct RawKernel : kernel::Kernel {
  using Value = kernel::Value;
  using Opcode = kernel::Opcode;

  RawKernel() : Kernel{.name = "test"} {}

  std::uint32_t global(DType element) {
    arrays.push_back({.element = element, .written = true});
    return arrays.size() - 1;
  }
  Value add(kernel::Instruction instruction) {
    code.push_back(std::move(instruction));
    return code.size() - 1;
  }
  Value add(Opcode opcode, kernel::Type type = {}, std::vector<Value> operands = {},
            std::int64_t imm = 0) {
    return add({opcode, type, std::move(operands), imm});
  }
  Value constant(std::int64_t value, DType dtype = DType::i32) {
    return add(Opcode::constant, {dtype}, {},
               static_cast<std::int64_t>(ir::Literal::integer(dtype, value).bits));
  }
  Value compute(ScalarOp op, DType result, std::vector<Value> operands) {
    const int lanes = code[operands[0]].type.lanes;
    return add({Opcode::compute, {result, lanes}, std::move(operands), 0, op});
  }
  Value load(kernel::Access access, int lanes, Value index, Value mask = kernel::no_value) {
    return add({.opcode = Opcode::load,
                .type = {arrays[access.array].element, lanes},
                .operands = {index, mask},
                .access = access});
  }
  void store(kernel::Access access, Value index, Value value, Value mask = kernel::no_value) {
    add({.opcode = Opcode::store,
         .type = code[value].type,
         .operands = {index, mask, value},
         .access = access});
  }
};

inline std::uint64_t address(const void* pointer) { return std::bit_cast<std::uint64_t>(pointer); }

/// Runs a test with each size of register that the processor has.
class OnEveryCpu : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (driver->info().target.vector_bytes != GetParam()) GTEST_SKIP() << "no such registers here";
  }

  [[nodiscard]] static int lanes() { return GetParam() / 4; }

  [[nodiscard]] std::unique_ptr<runtime::Executable> build(const kernel::Kernel& kernel) const {
    kernel::verify(kernel, driver->info().target);
    return driver->load(kernel, driver->compile(kernel));
  }

  void run(const kernel::Kernel& kernel, std::int64_t groups,
           const std::vector<std::uint64_t>& arguments) const {
    build(kernel)->launch(groups, arguments, 1e6);
  }

  std::unique_ptr<runtime::Driver> driver = runtime::cpu::make_driver(GetParam());
};

}  // namespace kiln::detail::test

#define KILN_ON_EVERY_CPU(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(16, 32, 64), testing::PrintToStringParamName())
