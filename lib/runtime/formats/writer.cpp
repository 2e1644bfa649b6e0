#include "runtime/formats/writer.hpp"

#include <fcntl.h>

#include <vector>

#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/buffers.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/support/host_bytes.hpp"

namespace kiln::detail::runtime {

HostElements::HostElements(const Handle& value) {
  const std::int64_t size = type_of(value).bytes();
  const Buffer& buffer = checked_buffer(value);
  if (!buffer.device->is_host()) {
    copy_ = host_bytes("save", size);
    read(value, copy_.get());
  }
  bytes_ = {copy_ ? copy_.get() : reinterpret_cast<const char*>(buffer.address),
            static_cast<std::size_t>(size)};
}

void compute_all(const std::map<std::string, AnyTensor>& tensors) {
  std::vector<Handle> values;
  values.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) values.push_back(Access::peek(tensor));
  evaluate(values);
  for (const Handle& value : values) checked_buffer(value);
}

void save_file(const std::string& path, const std::function<void(const File&)>& write) {
  std::error_code missing;
  const std::filesystem::path target = std::filesystem::canonical(path, missing);
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0) {
    // Opening it is the test of whether it may be written.
    File file(path, O_WRONLY);
    if (!S_ISREG(status.st_mode)) {
      write(file);
      return file.close();
    }
  }
  replace_file(missing ? std::filesystem::path(path) : target, write, {.durable = true});
}

}  // namespace kiln::detail::runtime
