#include "ir/interpret/host_tensor.hpp"

#include <bit>
#include <cstring>

namespace kiln::detail::ir {

static_assert(std::endian::native == std::endian::little, "a literal's low bytes come first");

Element HostTensor::at(std::int64_t index) const {
  const DType part = real_type(type.dtype);
  const std::byte* place = bytes.data() + (index * size_of(type.dtype));
  Element value{{part, 0}};
  std::memcpy(&value.real.bits, place, size_of(part));
  if (is_complex(type.dtype)) {
    value.imag.dtype = part;
    std::memcpy(&value.imag.bits, place + size_of(part), size_of(part));
  }
  return value;
}

void HostTensor::set(std::int64_t index, const Element& value) {
  const int size = size_of(real_type(type.dtype));
  std::byte* place = bytes.data() + (index * size_of(type.dtype));
  std::memcpy(place, &value.real.bits, size);
  if (is_complex(type.dtype)) std::memcpy(place + size, &value.imag.bits, size);
}

}  // namespace kiln::detail::ir
