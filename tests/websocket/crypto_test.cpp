#include "websocket/crypto.hpp"

#include <gtest/gtest.h>

#include <cstdlib>

namespace seine::test {
namespace {

using websocket::detail::accept_for;
using websocket::detail::random_key;

[[noreturn]] void shake_hands_late_in_an_exit() {
  // It runs after whatever OpenSSL registers, as does the destructor of an earlier static.
  (void)std::atexit([] { std::_Exit(accept_for(random_key()).size() == 28 ? 0 : 2); });
  (void)accept_for(random_key());
  std::exit(1);
}

TEST(CryptoDeathTest, TheLoopsOfAStaticGroupCanUseItWhileTheProgramExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(shake_hands_late_in_an_exit(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace seine::test
