#include "runtime/formats/reader.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "ir/support.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/buffers.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/support/host_bytes.hpp"

namespace kiln::detail::runtime {
namespace {

void normalize(std::span<char> data, DType dtype, bool byte_swapped) {
  const int width = size_of(real_type(dtype));
  if (byte_swapped && width > 1) {
    for (auto it = data.begin(); it != data.end(); it += width) std::reverse(it, it + width);
  }
  if (dtype == DType::boolean) {
    for (char& byte : data) byte = byte != 0 ? 1 : 0;
  }
}

}  // namespace

void Reader::require(std::int64_t bytes) const {
  if (bytes > left_) fail<IoError>("it is cut short: {} bytes are left of {}", left_, bytes);
}

void Reader::read(void* data, std::int64_t bytes) {
  require(bytes);
  fetch(data, bytes);
  left_ -= bytes;
}

std::string Reader::text(std::int64_t bytes) {
  require(bytes);
  std::string result(bytes, '\0');
  read(result.data(), bytes);
  return result;
}

std::uint64_t Reader::little_endian(int bytes) {
  std::array<unsigned char, 8> digits{};
  read(digits.data(), bytes);
  return std::accumulate(digits.rbegin(), digits.rend(), std::uint64_t{0},
                         [](std::uint64_t high, unsigned char low) { return (high << 8) + low; });
}

Handle Reader::tensor(const ir::Type& type, bool byte_swapped) {
  const std::int64_t bytes = type.bytes();
  require(bytes);
  const auto read_into = [&](char* data) {
    read(data, bytes);
    normalize({data, static_cast<std::size_t>(bytes)}, type.dtype, byte_swapped);
  };
  DeviceState& device = state_of(current_device());
  if (!device.is_host()) {
    const auto staging = host_bytes("load", bytes);
    read_into(staging.get());
    return from_host(type, staging.get());
  }
  BufferRef buffer = allocate(device, bytes);
  read_into(reinterpret_cast<char*>(buffer->address));
  return from_storage(type, device, {std::move(buffer)});
}

FileReader::FileReader(const std::string& path) : file_(path, O_RDONLY | O_NONBLOCK) {
  const struct stat status = file_.status();
  if (!S_ISREG(status.st_mode)) fail<IoError>("it is not a regular file");
  left_ = status.st_size;
}

std::string excerpt(std::string_view text, std::size_t longest) {
  std::string shown(text.substr(0, longest));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return shown;
}

}  // namespace kiln::detail::runtime
