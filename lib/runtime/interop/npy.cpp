#include "kiln/npy.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <span>

#include "ir/support.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/buffers.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/interop/external_types.hpp"
#include "runtime/interop/npy_header.hpp"
#include "runtime/support/file.hpp"
#include "runtime/support/host_bytes.hpp"

namespace kiln::detail {
namespace runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view magic = "\x93NUMPY";

/// Reads a file's parts in order, and refuses one that the file is too short for before it is read.
class Reader {
 public:
  explicit Reader(const std::string& path) : file_(path, O_RDONLY | O_NONBLOCK) {
    const struct stat status = file_.status();
    if (!S_ISREG(status.st_mode)) fail<IoError>("it is not a regular file");
    left_ = status.st_size;
  }

  void require(std::int64_t bytes) const {
    if (bytes > left_) fail<IoError>("it is cut short: {} bytes are left of {}", left_, bytes);
  }
  void read(void* data, std::int64_t bytes) {
    require(bytes);
    file_.read(data, bytes);
    left_ -= bytes;
  }
  std::string text(std::int64_t bytes) {
    std::string result(bytes, '\0');
    read(result.data(), bytes);
    return result;
  }

 private:
  File file_;
  std::int64_t left_ = 0;
};

NpyHeader read_header(Reader& reader) {
  constexpr std::int64_t longest = 1 << 20;
  if (reader.text(magic.size()) != magic) fail<IoError>("it is not a .npy file");
  std::array<unsigned char, 2> version{};
  reader.read(version.data(), version.size());
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    fail<IoError>("its format has the unknown version {}.{}", version[0], version[1]);
  }
  std::array<unsigned char, 4> digits{};
  reader.read(digits.data(), version[0] == 1 ? 2 : 4);
  const std::int64_t length =
      std::accumulate(digits.rbegin(), digits.rend(), std::int64_t{0},
                      [](std::int64_t high, unsigned char low) { return (high << 8) + low; });
  if (length > longest) fail<IoError>("its header claims to be {} bytes long", length);
  return parse_npy_header(reader.text(length));
}

void read_elements(Reader& reader, const NpyHeader& header, std::span<char> data) {
  reader.read(data.data(), std::ssize(data));
  const int width = size_of(real_type(header.type.dtype));
  if (header.byte_swapped && width > 1) {
    for (auto it = data.begin(); it != data.end(); it += width) std::reverse(it, it + width);
  }
  if (header.type.dtype == DType::boolean) {
    for (char& byte : data) byte = byte != 0 ? 1 : 0;
  }
}

/// The elements as the file has them, in a tensor of this type.
Handle read_tensor(Reader& reader, const NpyHeader& header, const ir::Type& type) {
  const auto bytes = static_cast<std::size_t>(type.bytes());
  DeviceState& device = state_of(current_device());
  if (!device.is_host()) {
    const auto staging = host_bytes("load_npy", type.bytes());
    read_elements(reader, header, {staging.get(), bytes});
    return from_host(type, staging.get());
  }
  BufferRef buffer = allocate(device, type.bytes());
  read_elements(reader, header, {reinterpret_cast<char*>(buffer->address), bytes});
  return from_storage(type, device, {std::move(buffer)});
}

Handle load(const std::string& path, std::optional<DType> dtype) {
  Reader reader(path);
  const NpyHeader header = read_header(reader);
  const ir::Type& type = header.type;
  if (dtype && *dtype != type.dtype) {
    fail<IoError>("it holds {}, not {}", numpy_name(type.dtype), numpy_name(*dtype));
  }
  if (!checked_bytes(type)) fail<IoError>("no tensor can have its shape {}", to_string(type.shape));
  reader.require(type.bytes());
  if (!header.fortran_order || type.shape.size() < 2) return read_tensor(reader, header, type);

  ir::Type stored{type.dtype};
  ir::op::Transpose reversal;
  for (std::size_t axis = type.shape.size(); axis-- > 0;) {
    stored.shape.push_back(type.shape[axis]);
    reversal.permutation.push_back(static_cast<std::int64_t>(axis));
  }
  Handle transposed = read_tensor(reader, header, stored);
  return record(std::move(reversal), type, {&transposed, 1});
}

void write(const std::string& path, std::string_view head, std::string_view elements) {
  std::error_code missing;
  const fs::path target = fs::canonical(path, missing);  // a link stays a link
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0) {
    // Opening it is the test of whether it may be written. A pipe or a device is not replaced.
    File file(path, O_WRONLY);
    if (!S_ISREG(status.st_mode)) {
      file.write(head);
      file.write(elements);
      return file.close();
    }
  }
  replace_file(missing ? fs::path(path) : target, {head, elements}, {.durable = true});
}

}  // namespace

std::string npy_preamble(const ir::Type& type) {
  constexpr std::int64_t fixed = magic.size() + 4;
  const std::string header = format_npy_header(type);
  const std::int64_t length = round_up(fixed + std::ssize(header) + 1, 64) - fixed;
  return fmt::format("{}\x01{}{}{}{:<{}}\n", magic, '\0', static_cast<char>(length & 0xff),
                     static_cast<char>(length >> 8), header, length - 1);
}

}  // namespace runtime

Handle load_npy(const std::string& path, std::optional<DType> dtype) {
  try {
    return runtime::load(path, dtype);
  } catch (const IoError& error) {
    fail<IoError>("load_npy('{}'): {}", path, error.what());
  }
}

void save_npy(const std::string& path, const Handle& value) {
  const ir::Type& type = runtime::type_of(value);
  const runtime::Buffer& buffer = runtime::checked_buffer(value);
  const auto bytes = static_cast<std::size_t>(type.bytes());
  std::unique_ptr<char[]> staging;
  if (!buffer.device->is_host()) {
    staging = runtime::host_bytes("save_npy", type.bytes());
    runtime::read(value, staging.get());
  }
  const char* elements = staging ? staging.get() : reinterpret_cast<const char*>(buffer.address);
  try {
    runtime::write(path, runtime::npy_preamble(type), {elements, bytes});
  } catch (const IoError& error) {
    fail<IoError>("save_npy('{}'): {}", path, error.what());
  }
}

}  // namespace kiln::detail
