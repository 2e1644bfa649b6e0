#include <dlfcn.h>
#include <gtest/gtest.h>

#include "kiln/kiln.hpp"

namespace kiln::test {
namespace {

float open_run_and_close(float factor, bool derivative) {
  void* plugin = dlopen(KILN_TEST_PLUGIN, RTLD_NOW | RTLD_LOCAL);
  if (plugin == nullptr) throw IoError("cannot open " KILN_TEST_PLUGIN);
  const auto run = reinterpret_cast<float (*)(float, bool)>(dlsym(plugin, "run_plugin"));
  const float result = run(factor, derivative);
  dlclose(plugin);
  return result;
}

TEST(Plugin, ThatDefinesAnOperationMayBeClosed) {
  const DeviceScope scope(device("cpu"));
  // Each definition may well have the address of the one before it.
  EXPECT_EQ(open_run_and_close(1, /*derivative=*/false), 14);
  EXPECT_EQ(open_run_and_close(10, /*derivative=*/false), 140);
  EXPECT_EQ(open_run_and_close(1, /*derivative=*/true), 12);
  EXPECT_EQ(open_run_and_close(10, /*derivative=*/true), 120);
  ASSERT_EQ(dlopen(KILN_TEST_PLUGIN, RTLD_NOW | RTLD_NOLOAD), nullptr) << "it is still loaded";

  // Each length has a plan of its own, and so many push the plugin's out of the cache.
  for (std::int64_t n = 100; n < 6100; ++n) {
    ASSERT_EQ((arange<int>(n) + 1).to_vector().back(), n);
  }
}

}  // namespace
}  // namespace kiln::test
