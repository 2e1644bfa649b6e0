#include <fstream>
#include <iostream>
#include <kiln/kiln.hpp>
#include <string>

#include "cube.hpp"

namespace {

bool gpu_library_is_loaded() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    for (const char* name : {"/libcuda.", "/libnvrtc.", "/libOpenCL."}) {
      if (line.find(name) != std::string::npos) return true;
    }
  }
  return false;
}

// Both outlive `main`, and the second is still being computed when it returns.
const kiln::Tensor<float> numbers = kiln::tensor<float>({0, 1, 2});
kiln::Tensor<float> in_flight;

}  // namespace

int main() {
  std::cout << "sum " << kiln::sum(cube(numbers + 1)).item();
  if (!gpu_library_is_loaded()) std::cout << ", no GPU library";

  std::cout << ", on every device";
  for (const kiln::Device& device : kiln::devices()) {
    const kiln::DeviceScope scope(device);
    if (cube(kiln::tensor<float>({3})).item() != 27) return 1;
    in_flight = kiln::arange<float>(1 << 20) * 2;
    kiln::eval(in_flight);
  }
  std::cout << ", compiled " << kiln::stats().kernels_compiled;
}
