#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // A fixed seed makes every run check the same cases. Set RC_PARAMS to explore others.
  ::setenv("RC_PARAMS", "seed=1", /*replace=*/0);
  ::testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
