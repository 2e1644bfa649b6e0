#include "runtime/cpu/driver.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "codegen/llvm/builder/machine.hpp"
#include "codegen/llvm/emit.hpp"
#include "ir/kernel/opcodes.hpp"
#include "ir/support.hpp"
#include "runtime/cpu/host_memory.hpp"
#include "runtime/cpu/linker.hpp"
#include "runtime/cpu/perf_map.hpp"
#include "runtime/cpu/threads.hpp"
#include "runtime/support/resources.hpp"
#include "runtime/support/stack.hpp"

namespace kiln::detail::runtime {
namespace cpu {
namespace {

void* pointer(Address address) { return std::bit_cast<void*>(address); }

/// LLVM ends the process when an allocation fails.
void require_room_for_llvm(const kernel::Kernel& kernel) {
  const std::int64_t bytes = (16 << 20) + (std::ssize(kernel.code) * 8192);
  if (!can_map(bytes)) {
    fail<OutOfMemory>("cannot prepare {}: LLVM may need {} bytes, and the process has less room",
                      kernel.name, bytes);
  }
}

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(const std::string& object, const kernel::Kernel& kernel)
      : code_(object, codegen::entry_name(kernel)),
        row_length_(kernel.instances > 1 ? global_array_count(kernel) + kernel.parameters.size() + 1
                                         : 0) {
    name_for_perf(codegen::entry_name(kernel), code_.entry(), object);
  }

  void launch(std::int64_t groups, std::span<const std::uint64_t> arguments,
              double work_ns) const override {
    const auto entry = std::bit_cast<Entry>(code_.entry());
    row_length_ > 0 ? run_batch(entry, arguments, row_length_, groups, work_ns)
                    : run_groups(entry, arguments.data(), groups, work_ns);
  }

 private:
  LinkedObject code_;
  std::size_t row_length_;  ///< of a batch's arguments; 0 for any other kernel
};

DeviceInfo describe(const codegen::Machine& machine) {
  DeviceInfo info{.id = "cpu:0",
                  .backend = "cpu",
                  .name = fmt::format("{}, {}-bit vectors", machine.cpu, 8 * machine.vector_bytes),
                  .memory_bytes = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE),
                  .target = ir::cpu_target(machine.vector_bytes)};
  info.memory_bytes = std::min(info.memory_bytes, quotas().memory_bytes.value_or(INT64_MAX));
  if (!machine.is_x86) info.target.vector_registers = 32;
  // No more than the usual share of one program: some processors report the sum over their dies.
  if (const std::int64_t cache = sysconf(_SC_LEVEL3_CACHE_SIZE); cache > 0) {
    info.target.cache_bytes = std::min<std::int64_t>(cache, 32 << 20);
  }
  // Tiles are on the stack, and leave half of the second cache to what streams past them.
  if (const std::int64_t cache = sysconf(_SC_LEVEL2_CACHE_SIZE); cache > 0) {
    const std::int64_t room = std::clamp<std::int64_t>(cache, 256 << 10, kernel_stack_bytes);
    info.target.tile_bytes = static_cast<int>(room / 2);
  }
  return info;
}

/// Everything has happened when its call returns, so there is no queue and no state.
class CpuDriver final : public Driver {
 public:
  explicit CpuDriver(const codegen::Machine& machine)
      : info_(describe(machine)), toolchain_(codegen::describe_toolchain(machine)) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  Address allocate(std::int64_t bytes) override {
    return std::bit_cast<Address>(allocate_host(bytes));
  }
  void free(Address buffer, std::int64_t bytes) noexcept override {
    free_host(pointer(buffer), bytes);
  }

  void upload(Address to, const void* from, std::int64_t bytes) override {
    if (bytes > 0) std::memcpy(pointer(to), from, bytes);
  }
  void download(void* to, Address from, std::int64_t bytes) override {
    if (bytes > 0) std::memcpy(to, pointer(from), bytes);
  }
  void copy(Address to, Address from, std::int64_t bytes) override {
    // One core draws only a part of the memory's bandwidth.
    constexpr std::int64_t piece = 512 << 10;
    const auto copy_piece = [&](std::int64_t i) {
      upload(to + (i * piece), pointer(from + (i * piece)), std::min(piece, bytes - (i * piece)));
    };
    bytes > piece ? parallel_for(ceil_div(bytes, piece), copy_piece) : copy_piece(0);
  }
  void zero(Address buffer, std::int64_t bytes) override {
    if (bytes > 0) std::memset(pointer(buffer), 0, bytes);
  }
  void synchronize() override {}

  [[nodiscard]] std::string toolchain() override { return toolchain_; }
  std::string compile(const kernel::Kernel& kernel) override {
    require_room_for_llvm(kernel);
    return codegen::llvm_object(kernel, info_.target);
  }
  std::unique_ptr<Executable> load(const kernel::Kernel& kernel,
                                   const std::string& binary) override {
    require_room_for_llvm(kernel);
    return std::make_unique<CpuExecutable>(binary, kernel);
  }

 private:
  DeviceInfo info_;
  std::string toolchain_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(int max_vector_bytes) {
  const int bytes = std::min(max_vector_bytes, codegen::host_machine().vector_bytes);
  return std::make_unique<CpuDriver>(codegen::machine_for(bytes));
}

}  // namespace cpu

Discovery discover_cpu() {
  const char* variable = std::getenv("KILN_CPU_ISA");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view isa = variable != nullptr ? variable : "";
  Discovery found;
  if (isa.empty() || isa == "avx512") {
    found.drivers.push_back(cpu::make_driver(64));
  } else if (isa == "avx2" || isa == "sse4") {
    found.drivers.push_back(cpu::make_driver(isa == "avx2" ? 32 : 16));
  } else {
    found.problem = fmt::format("KILN_CPU_ISA is '{}', but must be avx512, avx2 or sse4", isa);
  }
  return found;
}

}  // namespace kiln::detail::runtime
