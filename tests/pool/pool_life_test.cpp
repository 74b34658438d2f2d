// A pool's time limits, its end, and its use from several threads.

#include <future>
#include <mutex>
#include <random>
#include <thread>

#include "pool/helpers.hpp"

namespace seine::test {
namespace {

const PoolKey somewhere{loopback(1)};

/// A pool on virtual time, whose one connection is `embedded`. Further connect steps never end.
struct PoolTime : ::testing::Test {
  ConnectionPool make_pool(PoolOptions options, bool connects = true) {
    const auto connector = [this, connects](const EventLoop& loop, const PoolKey&) {
      Promise<Channel>& step = steps.emplace_back(loop);
      if (connects && steps.size() == 1) step.set(embedded.channel());
      return step.future();
    };
    return {embedded.loop(), connector, std::move(options)};
  }

  Future<Lease> acquire(const ConnectionPool& pool) {
    Future<Lease> future = pool.acquire(somewhere);
    embedded.run_pending_tasks();
    return future;
  }

  void use_once(const ConnectionPool& pool) {
    Lease lease = acquire(pool).get();
    lease.channel().write(Bytes::from_static("request"));
    lease.release();
  }

  template <class T>
  void expect_done_after(Duration span, const Future<T>& future) {
    embedded.advance(span - 1ms);
    EXPECT_FALSE(future.is_done());
    embedded.advance(1ms);
    EXPECT_TRUE(future.is_done());
  }

  std::deque<Promise<Channel>> steps;
  EmbeddedChannel embedded;
};

// Pitfall: acquire timed out; waiters advance.
TEST_F(PoolTime, TimesEachAcquireOutByItself) {
  const ConnectionPool pool = make_pool({.max_connections = 1, .acquire_timeout = 3s});
  Lease held = acquire(pool).get();
  const Future<Lease> first = acquire(pool);
  embedded.advance(1s);
  const Future<Lease> second = acquire(pool);
  expect_done_after(2s, first);
  EXPECT_EQ(error_in(first), Errc::acquire_timeout);
  EXPECT_THAT(error_in(first).message(),
              HasSubstr("acquire_timeout is 3 s; of max_connections (1), 1 leased"));
  held.release();
  embedded.run_pending_tasks();
  EXPECT_TRUE(second.get().is_reused());
}

TEST_F(PoolTime, GivesUpAConnectStepAndAbortsItsLateChannel) {
  const ConnectionPool pool = make_pool({.max_connections = 1, .connect_timeout = 2s}, false);
  const Future<Lease> first = acquire(pool);
  const Future<Lease> second = acquire(pool);
  expect_done_after(2s, first);
  EXPECT_EQ(error_in(first), Errc::connect_timeout);
  EXPECT_THAT(error_in(first).message(), HasSubstr("connect_timeout is 2 s"));
  ASSERT_EQ(steps.size(), 2U);
  steps[0].set(embedded.channel());
  EXPECT_EQ(embedded.channel().close_reason(), Errc::aborted);
  EXPECT_FALSE(second.is_done());
}

TEST_F(PoolTime, DoesNotCountOnAConnectThatAWaiterGaveUpOn) {
  const ConnectionPool pool = make_pool({.acquire_timeout = 1s}, false);
  expect_done_after(1s, acquire(pool));
  acquire(pool).cancel();
  const Future<Lease> patient = acquire(pool);
  ASSERT_EQ(steps.size(), 3U);
  EXPECT_EQ(pool.stats().connecting, 3U);
  steps[0].set(embedded.channel());
  EXPECT_FALSE(patient.get().is_reused()) << "it still serves whoever waits";
}

TEST_F(PoolTime, FailsNoWaiterForAStepThatBeganBeforeIt) {
  const ConnectionPool pool = make_pool({.max_connections = 1, .connect_timeout = 2s}, false);
  acquire(pool).cancel();
  embedded.advance(1999ms);
  const Future<Lease> late = acquire(pool);
  embedded.advance(1ms);
  ASSERT_EQ(steps.size(), 2U);
  expect_done_after(2s, late);
  EXPECT_EQ(error_in(late), Errc::connect_timeout);
}

TEST_F(PoolTime, ClosesAnIdleConnectionAndForgetsItsKey) {
  const ConnectionPool pool = make_pool({.idle_timeout = 10s});
  use_once(pool);
  embedded.advance(9s);
  use_once(pool);
  embedded.advance(4s);
  EXPECT_TRUE(pool.try_acquire(somewhere)) << "which is not a use";
  expect_done_after(6s, embedded.channel().close_future());
  EXPECT_EQ(pool.stats(), (PoolStats{.opened = 1, .reused = 2}));
}

TEST_F(PoolTime, ClosesAnIdleConnectionAtItsLifetime) {
  const ConnectionPool pool = make_pool({.max_lifetime = 10s});
  use_once(pool);
  embedded.advance(9s);
  use_once(pool);
  expect_done_after(1s, embedded.channel().close_future());
}

TEST_F(PoolTime, LetsALeaseOutlastTheLifetime) {
  const ConnectionPool pool = make_pool({.max_lifetime = 10s});
  Lease lease = acquire(pool).get();
  embedded.advance(1h);
  EXPECT_TRUE(lease.channel().is_open());
  lease.release();
  EXPECT_FALSE(embedded.channel().is_open());
}

TEST_F(PoolTime, ALeaseIsCurrentUntilTheLifetime) {
  const ConnectionPool pool = make_pool({.max_lifetime = 10s});
  Lease lease = acquire(pool).get();
  embedded.advance(10s - 1ms);
  EXPECT_TRUE(lease.is_current());
  embedded.advance(1ms);
  EXPECT_FALSE(lease.is_current());
  lease.release();
  EXPECT_EQ(error_of([&] { (void)lease.is_current(); }), Errc::illegal_state);
}

TEST_F(PoolTime, TakesZeroAsNoLimit) {
  const ConnectionPool pool =
      make_pool({.acquire_timeout = {}, .connect_timeout = {}, .idle_timeout = {}});
  use_once(pool);
  const Future<Lease> other = pool.acquire({loopback(2)});
  embedded.advance(1000h);
  EXPECT_EQ(pool.stats(),
            (PoolStats{.keys = 2, .waiters = 1, .connecting = 1, .idle = 1, .opened = 1}));
}

TEST_F(PoolTime, ChecksOnlyAfterARestAndUnderADeadline) {
  Promise<void> check(embedded.loop());
  const ConnectionPool pool =
      make_pool({.health_check = [&](const Channel&) { return check.future(); },
                 .health_check_after = 5s,
                 .health_check_timeout = 2s});
  use_once(pool);
  embedded.advance(4s);
  use_once(pool);
  embedded.advance(5s);
  const Future<Lease> future = acquire(pool);
  expect_done_after(2s, embedded.channel().close_future());
  EXPECT_EQ(error_in(check.future()), Errc::cancelled);
  EXPECT_EQ(steps.size(), 2U);
}

TEST_F(PoolTime, CountsAConnectionThatIsStillSendingAgainstTheCap) {
  const ConnectionPool pool = make_pool({.max_connections = 1});
  embedded.block_outbound(true);
  acquire(pool).get().channel().write(Bytes::from_static("last words"));
  const Future<Lease> next = acquire(pool);
  EXPECT_EQ(pool.stats(), (PoolStats{.keys = 1, .waiters = 1, .closing = 1, .opened = 1}));
  embedded.block_outbound(false);
  EXPECT_EQ(embedded.read_outbound_bytes(), "last words");
  EXPECT_EQ(pool.stats().connecting, 1U);
}

TEST_F(PoolTime, DrainServesWaitersAndAbortsWhatIsLeftAtTheEarliestDeadline) {
  const ConnectionPool pool = make_pool({.max_connections = 1});
  Lease lease = acquire(pool).get();
  const Future<Lease> served = acquire(pool);
  const Future<Lease> late = acquire(pool);
  const Future<void> drained = pool.drain(5s);
  pool.drain(1min);
  EXPECT_EQ(error_in(acquire(pool)), Errc::rejected);
  lease.release();
  expect_done_after(5s, drained);
  EXPECT_EQ(served.get().channel().close_reason(), Errc::aborted);
  EXPECT_EQ(error_in(late), Errc::rejected);
}

TEST_F(PoolTime, LetsTheLoopWorkWhileCallersRetryWithoutEnd) {
  const ConnectionPool pool(embedded.loop(), [](const EventLoop& loop, const PoolKey&) {
    return ready<Channel>(loop, failure(std::errc::connection_refused));
  });
  bool others_ran = false;
  std::function<void()> retry = [&] {
    pool.acquire(somewhere).add_listener([&](const Result<Lease>&) {
      embedded.loop().execute([&] { others_ran = true; });
      if (!others_ran) retry();
    });
  };
  retry();
  embedded.run_pending_tasks();
  EXPECT_TRUE(others_ran);
  EXPECT_EQ(pool.stats(), PoolStats{});
}

TEST_F(PoolTime, NamesAnInvalidOption) {
  const std::pair<const char*, PoolOptions> cases[] = {
      {"max_connections", {.max_connections = 0}},
      {"max_idle", {.max_idle = 0}},
      {"acquire_timeout", {.acquire_timeout = -1s}},
      {"connect_timeout", {.connect_timeout = -1s}},
      {"idle_timeout", {.idle_timeout = -1s}},
      {"max_lifetime", {.max_lifetime = -1s}},
      {"health_check_after", {.health_check_after = -1s}},
      {"health_check_timeout", {.health_check_timeout = -1s}}};
  for (const auto& invalid : cases) {
    const Error error = error_of([&] { make_pool(invalid.second); });
    EXPECT_EQ(error, Errc::invalid_option);
    EXPECT_THAT(error.message(), HasSubstr(invalid.first));
  }
  EXPECT_EQ(error_of([&] { ConnectionPool(embedded.loop(), ConnectionPool::Connector()); }),
            Errc::invalid_argument);
}

using PoolEnd = PoolTest;
SEINE_ON_EVERY_BACKEND(PoolEnd);

TEST_P(PoolEnd, ALeaseIsNotCurrentOnceItsConnectionOrItsPoolIsEnding) {
  const std::vector<std::function<void(const ConnectionPool&, const Channel&)>> endings{
      [](auto&, auto& channel) { channel.abort(); },
      [](auto&, auto& channel) { channel.shutdown_output(); },
      [](auto& pool, auto&) { (void)pool.close(); },
      [](auto& pool, auto&) { (void)pool.drain(1h); },
      [&](auto&, auto&) {
        loop().shutdown_gracefully();
        until([&] { return loop().is_terminated(); });
      }};
  for (const auto& end : endings) {
    const ConnectionPool pool = make_pool();
    const Lease lease = await(pool.acquire(key));
    EXPECT_TRUE(lease.is_current());
    end(pool, lease.channel());
    EXPECT_FALSE(lease.is_current());
  }
}

TEST_P(PoolEnd, CloseFailsWaitersClosesIdleOnesAndWaitsForLeases) {
  const ConnectionPool pool = make_pool({.max_connections = 1});
  await(pool.acquire({key.endpoint, "other"})).release();
  Lease lease = await(pool.acquire(key));
  const Future<Lease> waiter = pool.acquire(key);
  const Future<void> closed = pool.close();
  EXPECT_FALSE(pool.try_acquire({key.endpoint, "other"}));
  EXPECT_THAT(error_in(pool.acquire(key)).message(), HasSubstr("the pool is closed"));
  EXPECT_EQ(failure_of(waiter), Errc::rejected);
  await(clients[0].close_future());
  use(lease);
  EXPECT_FALSE(closed.is_done());
  lease.release();
  await(closed);
  EXPECT_FALSE(clients[1].is_open());
  EXPECT_TRUE(pool.close().is_done());
}

TEST_P(PoolEnd, CloseEndsAConnectAndACheck) {
  Promise<std::vector<Address>> answer(loop());
  Promise<void> check(loop());
  const ConnectionPool pool(loop(),
                            collector().resolver([&](auto&&...) { return answer.future(); }),
                            {.health_check = [&](const Channel&) { return check.future(); }});
  fill(pool);
  const Future<Lease> futures[] = {pool.acquire(key),
                                   pool.acquire({Endpoint::parse("slow.test:1").value()})};
  until([&] { return pool.stats().checking == 1 && pool.stats().connecting == 1; });
  await(pool.close());
  for (const auto& future : futures) EXPECT_EQ(error_in(future), Errc::rejected);
  for (const Channel& channel : clients) await(channel.close_future());
  EXPECT_TRUE(check.is_done());
}

TEST_P(PoolEnd, ALeaseOutlivesItsPoolWhichThenLetsGoOfEverything) {
  auto token = std::make_shared<int>();
  const std::weak_ptr<int> alive = token;
  std::optional<ConnectionPool> pool(
      std::in_place, loop(), [this, kept = std::move(token)](const EventLoop&, const PoolKey&) {
        return collector().connect(key.endpoint);
      });
  fill(*pool, 2);
  Lease lease = pool->try_acquire(key);
  std::thread([&] { pool.reset(); }).join();
  await(clients[0].close_future());
  use(lease);
  lease.release();
  await(clients[1].close_future());
  until([&] { return alive.expired(); });
}

TEST_P(PoolEnd, AListenerMayDropThePool) {
  std::optional<ConnectionPool> pool = make_pool({.max_connections = 1});
  const Future<void> first = pool->acquire(key).then([&](Lease) { pool.reset(); });
  EXPECT_EQ(failure_of(pool->acquire(key)), Errc::rejected);
  await(first);
  await(clients[0].close_future());
}

TEST_P(PoolEnd, LoopShutdownFailsWaitersAndLeavesLeasesSafe) {
  const ConnectionPool pool = make_gated_pool();
  const Future<Lease> futures[] = {pool.acquire(key), pool.acquire(key), pool.acquire(key)};
  settle();
  steps.at(0).set(connect());
  steps.at(1).set(connect());
  Lease released = futures[0].get();
  const Lease dropped = futures[1].get();
  use(dropped);
  const Future<void> drained = pool.drain(1h);
  await(loop().shutdown_gracefully());
  EXPECT_EQ(error_in(futures[2]), Errc::loop_shut_down);
  EXPECT_TRUE(drained.is_done());
  EXPECT_EQ(released.channel().close_reason(), Errc::loop_shut_down);
  released.release();
  EXPECT_EQ(pool.stats(), PoolStats{.opened = 2});
}

TEST_P(PoolEnd, RefusesAcquiresDuringAndAfterLoopShutdown) {
  const ConnectionPool pool = make_gated_pool();
  const Future<Lease> connecting = pool.acquire(key);
  settle();
  const Future<void> terminated = loop().shutdown_gracefully();
  EXPECT_EQ(error_in(pool.acquire(key)), Errc::loop_shut_down);
  await(terminated);
  EXPECT_EQ(error_in(connecting), Errc::loop_shut_down);
  EXPECT_EQ(error_in(pool.acquire(key)), Errc::loop_shut_down);
  EXPECT_TRUE(pool.close().is_done());
}

using PoolThreads = PoolTest;
SEINE_ON_EVERY_BACKEND(PoolThreads);

Bootstrap silent() {
  return Bootstrap{}.handler([](Pipeline&) {});
}

TEST_P(PoolThreads, GivesEachLoopItsOwnConnections) {
  EventLoopGroup group(group_options(2));
  const ConnectionPool pool(group, silent(), {.max_connections = 1});
  for (const bool reused : {false, true}) {
    for (const EventLoop& caller : {group[1], group[1], group[0]}) {
      Lease lease = await(caller.submit([&] { return pool.acquire(key); }));
      EXPECT_EQ(lease.channel().loop(), caller);
      EXPECT_TRUE(lease.is_reused() || !reused);
      lease.release();
    }
  }
  EXPECT_FALSE(pool.try_acquire(key)) << "this thread is not one of its loops";
  EXPECT_TRUE(await(pool.acquire(key)).is_reused());
  await(pool.close());
  EXPECT_EQ(pool.stats(), (PoolStats{.opened = 2, .reused = 5}));
}

TEST_P(PoolThreads, DropsInputThatOvertakesAReleaseFromAnotherThread) {
  const ConnectionPool pool = make_pool();
  Lease lease = await(pool.acquire(key));
  use(lease);
  std::thread([&] { lease.release(); }).join();
  clients[0].pipeline().fire_channel_read(Bytes::from_static("junk"));
  until_empty(pool);
  EXPECT_EQ(received, "");
}

TEST_P(PoolThreads, WorksOnALoopWhoseTaskQueueIsFull) {
  ManualLoop full({.transport = GetParam(), .max_pending_tasks = 1});
  const ConnectionPool pool(full, silent());
  Lease lease = full.run_until(pool.acquire(key));
  full.execute([] {});
  std::optional<Future<Lease>> next;
  std::thread([&] {
    lease.release();
    pool.acquire(key).cancel();
    next = pool.acquire(key);
  }).join();
  EXPECT_TRUE(full.run_until(*next).is_reused());
  EXPECT_EQ(pool.stats().reused, 1U);
}

TEST_P(PoolThreads, NeverLendsOneConnectionTwiceWhileThreadsRaceWithShutdown) {
  EventLoopGroup group(group_options(2));
  const ConnectionPool pool(group, silent(), {.max_connections = 2});
  std::mutex mutex;
  std::vector<Channel> in_use;
  std::atomic<int> served = 0;
  const auto work = [&](unsigned seed) {
    std::minstd_rand random(seed);
    for (;;) {
      const Future<Lease> future = pool.acquire(key);
      if (random() % 4 == 0 && future.cancel()) continue;
      Result<Lease> lease = future.result();
      if (!lease) return lease.error();
      const Channel channel = lease->channel();
      std::unique_lock lock(mutex);
      EXPECT_EQ(std::ranges::count(in_use, channel), 0);
      in_use.push_back(channel);
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
      std::erase(in_use, channel);
      lock.unlock();
      if (++served == 300) group.shutdown_gracefully();
      if (random() % 16 != 0) lease->release();
    }
  };
  std::vector<std::future<Error>> workers;
  for (unsigned seed = 1; seed <= 6; ++seed) {
    workers.push_back(std::async(std::launch::async, work, seed));
  }
  await(group.termination_future());
  for (auto& worker : workers) EXPECT_EQ(worker.get(), Errc::loop_shut_down);
  until_empty(pool);
}

}  // namespace
}  // namespace seine::test
