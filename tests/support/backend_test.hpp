#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include <seine/seine.hpp>

#include "support/system.hpp"

namespace seine::test {

/// How long a test waits for something that must happen, before it fails.
constexpr std::chrono::seconds patience{20};

/// The back ends that are built in.
std::vector<Transport> transports();

/// The fixture of a suite that runs on every back end.
///
///     using Close = BackendTest;
///     SEINE_ON_EVERY_BACKEND(Close);
///     TEST_P(Close, DeliversQueuedWritesBeforeFin) { ManualLoop loop(loop_options()); ... }
///
/// It skips io_uring on a machine that denies it, except in CI.
class BackendTest : public ::testing::TestWithParam<Transport> {
 protected:
  void SetUp() override;

  [[nodiscard]] static LoopOptions loop_options() { return {.transport = GetParam()}; }
  [[nodiscard]] static LoopGroupOptions group_options(std::size_t size = 1) {
    return {.size = size, .loop = loop_options()};
  }
};

#define SEINE_ON_EVERY_BACKEND(suite)                                                 \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::ValuesIn(::seine::test::transports()), \
                           [](const auto& test) { return std::string(to_string(test.param)); })

/// Takes turns until `condition` holds, which may also depend on a peer or another thread. Throws
/// when `patience` runs out.
void drive_until(ManualLoop& loop, const std::function<bool()>& condition);

/// Takes turns for `span`, to show that something does not happen.
void drive_for(ManualLoop& loop, Duration span);

/// The error of the `seine::Exception` that `action` must throw.
Error error_of(const std::function<void()>& action);

Address loopback(std::uint16_t port = 0);

}  // namespace seine::test

namespace seine {

// GoogleTest finds these by their name.
// NOLINTBEGIN(readability-identifier-naming)
void PrintTo(const Error& error, std::ostream* out);
void PrintTo(Errc code, std::ostream* out);
void PrintTo(const Bytes& bytes, std::ostream* out);
void PrintTo(const Address& address, std::ostream* out);
void PrintTo(Transport transport, std::ostream* out);
// NOLINTEND(readability-identifier-naming)

}  // namespace seine
