// Pools of connections, the reconnector and its back-off.

#include <chrono>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include <seine/seine.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

static_assert(std::is_class_v<PoolGuard::Emits>);

Endpoint upstream() { return Address::local("upstream"); }

Bootstrap guarded() {
  return Bootstrap{}.handler([](Pipeline& p) { p.add_last<PoolGuard>(); });
}

void check_leases(ManualLoop& loop) {
  int health_checks = 0;
  const auto is_healthy = [&](const Channel& channel) {
    return channel.loop().submit([&] { ++health_checks; });
  };
  const ConnectionPool pool(loop, guarded(),
                            PoolOptions{.max_connections = 2,
                                        .max_waiting = 4,
                                        .max_idle = 4,
                                        .acquire_timeout = 1min,
                                        .connect_timeout = 1min,
                                        .idle_timeout = 1min,
                                        .max_lifetime = 1h,
                                        .health_check = is_healthy,
                                        .health_check_after = 0s,
                                        .health_check_timeout = 1min});
  const PoolKey key{.endpoint = upstream(), .identity = "ada"};
  check(!(key == PoolKey{upstream()}));

  Lease lease;
  check(!static_cast<bool>(lease) && throws(Errc::illegal_state, [&] { lease.release(); }));
  lease = loop.run_until(pool.acquire(key));
  const Channel first = lease.channel();
  check(!lease.is_reused() && lease.is_current());
  lease.release();
  lease = loop.run_until(pool.acquire(key));
  check(lease.is_reused() && lease.channel() == first && health_checks == 1);
  const PoolStats expected{.keys = 1,
                           .waiters = 0,
                           .connecting = 0,
                           .idle = 0,
                           .checking = 0,
                           .leased = 1,
                           .closing = 0,
                           .opened = 1,
                           .reused = 1};
  const PoolStats stats = pool.stats();
  check(stats.leased == expected.leased && stats.opened == expected.opened);
  check(stats.reused == expected.reused && !(stats == PoolStats()));
  lease.discard();
  loop.run_until(first.close_future());
  loop.run_until(pool.close());
  check(throws(Errc::rejected, [&] { return loop.run_until(pool.acquire(key)); }));
}

void check_own_connector(ManualLoop& loop) {
  const ConnectionPool::Connector dial = [](const EventLoop& on, const PoolKey& key) {
    return guarded().group(on).connect(key.endpoint);
  };
  const ConnectionPool pool(loop, dial);
  check(!pool.try_acquire({upstream()}));
  loop.run_until(pool.acquire({upstream()})).release();
  check(pool.try_acquire({upstream()}));
  loop.run_until(pool.drain(1min));
}

void check_backoff() {
  Backoff backoff(BackoffOptions{
      .initial_delay = 1s, .max_delay = 3s, .multiplier = 2, .jitter = 0, .seed = 1});
  check(backoff.next() == 1s && backoff.next() == 2s && backoff.next() == 3s);
  backoff.reset();
  check(backoff.next() == 1s);
}

void check_reconnecting(ManualLoop& loop) {
  std::size_t attempts = 0;
  int connections = 0;
  std::vector<ReconnectFailure> failures;
  const ReconnectOptions options{
      .backoff = {.initial_delay = 1ms},
      .stable_after = 1h,
      .max_attempts = 3,
      .connect_timeout = 1min,
      .on_attempt = [&](std::size_t attempt) { attempts = attempt; },
      .on_connected = [&](const Channel& /*channel*/) { ++connections; },
      .on_failure = [&](const ReconnectFailure& failed) { failures.push_back(failed); }};

  const Reconnector feed(loop, guarded(), upstream(), options);
  const Channel first = loop.run_until(feed.when_connected());
  check(feed.channel() == first);
  first.close();
  check(loop.run_until([&] { return connections == 2; }) && failures.at(0).was_connected);
  loop.run_until(feed.stop());

  const Reconnector::Connector nowhere = [](const EventLoop& on) {
    return on.submit([]() -> Result<Channel> { return failure(Errc::unknown_host); });
  };
  const Reconnector hopeless(loop, nowhere, options);
  check(throws(Errc::unknown_host, [&] { loop.run_until(hopeless.stop_future()); }));
  const ReconnectFailure last{
      .error = Errc::unknown_host, .attempt = 3, .was_connected = false, .retry_in = {}};
  check(failures.back().error == last.error && failures.back().retry_in == last.retry_in);
  check(attempts == last.attempt);
}

void check_all() {
  ManualLoop loop;
  const auto add_nothing = [](Pipeline& /*pipeline*/) {};
  loop.run_until(ServerBootstrap{}.group(loop).child_handler(add_nothing).bind(upstream()));
  check_leases(loop);
  check_own_connector(loop);
  check_backoff();
  check_reconnecting(loop);
}

}  // namespace

int main() { check_all(); }
