#include <future>

#include <seine/bootstrap/connection_pool.hpp>

#include "faults/sweep.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

/// With one slot, so that none is left if it is lost.
PoolOptions one_connection() {
  return {.max_connections = 1,
          .acquire_timeout = far_off,
          .connect_timeout = far_off,
          .idle_timeout = far_off,
          .health_check_timeout = far_off};
}

/// Starts a loop and a server, and gives the key for that.
PoolKey start_server(Trial& trial) {
  const Spared set_up;
  trial.start_loop();
  const Channel listener = trial.await(trial.server(add_echo).bind(trial.host()));
  trial.track(listener);
  return {listener.local_address()};
}

ConnectionPool make_pool(Trial& trial, PoolOptions options) {
  return {trial.loop(), Bootstrap().options(Trial::options()).handler([](Pipeline&) {}),
          std::move(options)};
}

/// When the faults have ended, the pool must have its slot back, and be able to close.
void expect_recovery(Trial& trial, const ConnectionPool& pool, const PoolKey& key) {
  const Spared bookkeeping;
  trial.afterwards([&trial, pool, key] {
    trial.settle();
    const Future<Lease> lease = pool.acquire(key);
    trial.until([&] { return lease.is_done(); });
    if (const Result<Lease> outcome = lease.result(); !outcome) {
      // The pool has been closed, or the listener had no timer to rest with.
      trial.require(
          outcome.error() == Errc::rejected || outcome.error() == std::errc::connection_refused,
          "the pool lends no more");
    }
    trial.await(pool.close());
    const PoolStats left = pool.stats();
    trial.require(left == PoolStats{.opened = left.opened, .reused = left.reused},
                  "the closed pool is not empty");
  });
}

/// An acquire that is cancelled if the scenario is cut short.
struct Acquire {
  ~Acquire() {
    if (!future.cancel()) (void)future.result();
  }

  Future<Lease> future;
};

void lend_and_take_back(Trial& trial) {
  const PoolKey key = start_server(trial);
  const ConnectionPool pool = make_pool(trial, one_connection());
  expect_recovery(trial, pool, key);
  trial.fill_timer_heap();
  const Acquire first{pool.acquire(key)};
  const Acquire second{pool.acquire(key)};
  Lease lease = trial.await(first.future);
  trial.fill_timer_heap();
  lease.release();
  trial.await(second.future).discard();

  lease = trial.await(pool.acquire(key));
  trial.settle();
  trial.fill_timer_heap();
  const Future<void> drained = pool.drain(1s);
  trial.await(drained);
  trial.require(!lease.channel().is_open(), "a drain has left a connection open");
}

/// The first check passes, the second fails, and the third times out.
void health_checks(Trial& trial) {
  const PoolKey key = start_server(trial);
  PoolOptions options = one_connection();
  options.health_check_timeout = 10s;
  options.health_check = [checks = std::make_shared<int>()](const Channel& channel) {
    const int number = ++*checks;
    if (number == 3) return channel.loop().schedule(far_off, [] {});
    return channel.loop().submit(
        [number] { return number == 2 ? failure(Errc::read_timeout) : Result<void>(); });
  };
  const ConnectionPool pool = make_pool(trial, std::move(options));
  expect_recovery(trial, pool, key);
  for (int i = 0; i < 4; ++i) {
    const Future<Lease> lease = pool.acquire(key);
    trial.fill_timer_heap();
    trial.await(lease).release();
  }
}

/// Each keeps its code, even without memory for its text.
void refusals(Trial& trial) {
  const PoolKey key = start_server(trial);
  const auto expect = [&](const Future<Lease>& lease, Errc code) {
    trial.until([&] { return lease.is_done(); });
    const Result<Lease> outcome = lease.result();
    trial.require(
        !outcome && (outcome.error() == code || outcome.error() == std::errc::not_enough_memory),
        "an acquire did not fail as it should");
  };
  PoolOptions options = one_connection();
  options.max_waiting = 1;
  options.acquire_timeout = 10s;
  const ConnectionPool pool = make_pool(trial, options);
  expect_recovery(trial, pool, key);
  const Lease held = trial.await(pool.acquire(key));
  const Acquire late{pool.acquire(key)};
  trial.settle();
  // If the server has lost its end, the slot is free again.
  if (!held.channel().is_open()) return;
  if (!late.future.is_done()) expect(pool.acquire(key), Errc::rejected);
  expect(late.future, Errc::acquire_timeout);

  options.connect_timeout = 1s;
  const auto never = [pending = std::make_shared<Promise<Channel>>(trial.loop())](
                         const EventLoop&, const PoolKey&) { return pending->future(); };
  const ConnectionPool stuck(trial.loop(), never, options);
  expect(stuck.acquire(key), Errc::connect_timeout);
  trial.await(stuck.close());
  expect(stuck.acquire(key), Errc::rejected);
}

template <class F>
auto on_another_thread(F function) {
  const Spared start_up;
  return std::async(std::launch::async, std::move(function)).get();
}

void other_threads(Trial& trial) {
  const PoolKey key = start_server(trial);
  std::optional<ConnectionPool> pool = make_pool(trial, one_connection());
  Lease lease = trial.await(on_another_thread([&] { return pool->acquire(key); }));
  const Channel channel = lease.channel();
  on_another_thread([&] { lease.release(); });
  trial.settle();
  on_another_thread([&] { pool.reset(); });
  trial.until([&] { return !channel.is_open(); });
}

std::vector<Scenario> pool_scenarios() {
  return {{"Leases", lend_and_take_back},
          {"HealthChecks", health_checks},
          {"Refusals", refusals},
          {"OtherThreads", other_threads}};
}

using PoolAllocations = ScenarioTest;
SEINE_ON_EVERY_SCENARIO(PoolAllocations, pool_scenarios());

TEST_P(PoolAllocations, MayFail) {
  const auto& [scenario, transport] = GetParam();
  expect_no_complaints(sweep(scenario, transport, allocation_faults(record(scenario, transport))));
}

}  // namespace
}  // namespace seine::test
