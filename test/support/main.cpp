#include <gtest/gtest.h>

#include "support/devices.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  kiln::test::choose_share_for_slow_devices();
  return RUN_ALL_TESTS();
}
