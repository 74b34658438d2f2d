#include <gtest/gtest.h>

#include "simulation/secure.hpp"

namespace seine::test {
namespace {

TEST(Trials, Tls) {
  prepare_tls();
  run_trials(300, [](Trial& trial) { converse(trial, {.protocol = over_tls(trial, frames())}); });
}

}  // namespace
}  // namespace seine::test
