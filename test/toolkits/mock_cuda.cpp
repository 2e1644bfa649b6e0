// A stand-in for NVIDIA's driver and for cuBLASLt 12.4, which can be listed but run nothing.
// MOCK_CUDA holds the driver's version and then each GPU's compute capability: "13000 70 90".

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <sstream>
#include <vector>

namespace {

std::vector<int> settings() {
  const char* variable = std::getenv("MOCK_CUDA");
  std::istringstream text(variable != nullptr ? variable : "13000");
  return {std::istream_iterator<int>(text), {}};
}

template <class T>
CUresult answer(T* place, T value) {
  *place = value;
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuInit(unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return answer(version, settings()[0]); }
CUresult cuDeviceGetCount(int* count) {
  return answer(count, static_cast<int>(settings().size()) - 1);
}
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return answer(device, ordinal); }
CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice /*device*/) {
  return answer(bytes, std::size_t{16} << 30);
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  std::snprintf(name, length, "Mock sm_%d", settings()[device + 1]);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const int architecture = settings()[device + 1];
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
    return answer(value, architecture / 10);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
    return answer(value, architecture % 10);
  return answer(value, 32);
}

std::size_t cublasLtGetVersion() { return 120'400; }
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
