#include "runtime/gpu/source_driver.hpp"

#include "codegen/c/print.hpp"
#include "ir/kernel/opcodes.hpp"
#include "kiln/error.hpp"
#include "runtime/gpu/batches.hpp"

namespace kiln::detail::runtime {

std::string SourceDriver::compile(const kernel::Kernel& kernel) {
  return compile_generated(codegen::c_text(kernel, info_.target.language));
}

std::unique_ptr<Executable> SourceDriver::load(const kernel::Kernel& kernel,
                                               const std::string& binary) {
  EntryPoint entry{codegen::c_entry_name(kernel), kernel.group_size};
  entry.argument_bytes.assign(global_array_count(kernel), sizeof(Address));
  for (const DType parameter : kernel.parameters)
    entry.argument_bytes.push_back(size_of(parameter));
  entry.shared_bytes = codegen::dynamic_shared_bytes(kernel);
  return kernel.instances > 1 ? load_batch(*this, std::move(entry), kernel.instances, binary)
                              : load_source(entry, binary);
}

Discovery discover_each(int count, const std::string& none,
                        const std::function<std::unique_ptr<Driver>(int index)>& open) {
  Discovery found;
  std::string problem;
  for (int index = 0; index < count; ++index) {
    try {
      found.drivers.push_back(open(index));
    } catch (const DeviceError& error) {
      if (problem.empty()) problem = error.what();
    }
  }
  if (found.drivers.empty()) found.problem = problem.empty() ? none : problem;
  return found;
}

}  // namespace kiln::detail::runtime
