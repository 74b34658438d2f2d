#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "budgets/budgets.hpp"
#include "faults/injector.hpp"
#include "support/socket_test.hpp"

namespace seine::test {

/// What taking a lock is called in a `Call`.
constexpr std::string_view locking = "lock";

/// A fixture with a loop on the test's thread, which counts what the loop does and not what its
/// peers do.
///
///     Peer peer = join(listen(add_echo));
///     expect_within(budget::echo, [&] { exchange(peer, "ping", "ping"); });
///
/// The loop takes turns only in `serve`, so all that the peers have sent by then is one batch. Its
/// clock moves only in `pass`.
class Metered : public BackendTest {
 protected:
  using Operation = std::function<void()>;

  struct Reading {
    Cost cost;
    /// Words of the program's static data that have changed. All loops share those.
    std::size_t changed_globals = 0;
    /// Such as `1 epoll_wait, 16 recv`.
    std::string calls;
  };

  void SetUp() override;
  void TearDown() override;

  ManualLoop& loop() { return *loop_; }

  Channel await(const Future<Channel>& binding);
  Channel listen(const Initializer& initializer, const ChannelOptions& options = {});
  Peer join(const Channel& listener, std::optional<int> receive_buffer = {});
  std::vector<Peer> join_many(const Channel& listener, std::size_t count);

  /// Takes turns until the loop has nothing to do and `is_done` holds. With `may_sleep`, they
  /// block until then, so another thread must wake it. Throws when `patience` runs out.
  void serve(const std::function<bool()>& is_done, bool may_sleep = false);
  void serve();

  /// Serves until `peer` has got `count` bytes, and gives all that it has.
  std::string receive(Peer& peer, std::size_t count);
  void exchange(Peer& peer, std::string_view request, std::string_view reply);

  /// Counts what `action` does on the loop's thread, between two turns.
  void count(const Operation& action);

  /// Moves the clock on by `span`, in `steps`, and serves after each.
  void pass(Duration span, int steps);

  /// What `operation` costs in the mean of so many `times`, rounded up.
  Reading measure_once(const Operation& operation, unsigned times = 1);

  /// The same, once it is warm.
  Reading measure(const Operation& operation);

  /// The first also expects that `operation` changes no global.
  void expect_within(const Budget& budget, const Operation& operation);
  static void expect_within(const Budget& budget, const Reading& reading);

  /// Frees the record of the calls so far.
  void forget_calls() { calls_ = std::vector<Call>(); }

 private:
  std::vector<Call> calls_;
  bool sleeps_ = false;
  std::optional<ManualLoop> loop_;
};

std::vector<Transport> budgeted_transports();

#define SEINE_ON_EPOLL_AND_IO_URING(suite)                                                     \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::ValuesIn(::seine::test::budgeted_transports()), \
                           [](const auto& test) { return std::string(to_string(test.param)); })

}  // namespace seine::test
