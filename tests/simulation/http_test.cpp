#include <gtest/gtest.h>

#include "simulation/web.hpp"

namespace seine::test {
namespace {

void browse(bool uses_http2) {
  prepare_tls();
  run_trials(500, [&](Trial& trial) {
    const bool uses_client = trial.chance(0.5);
    Web& web = trial.make<Web>(trial, uses_client || !trial.is_calm);
    (uses_client ? use_client : use_connection)(web, uses_http2);
  });
}

TEST(Trials, Http1) { browse(false); }
TEST(Trials, Http2) { browse(true); }

}  // namespace
}  // namespace seine::test
