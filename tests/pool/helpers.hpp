#pragma once

#include <deque>
#include <thread>

#include <seine/bootstrap/connection_pool.hpp>
#include <seine/testing/embedded_channel.hpp>

#include "support/log_capture.hpp"
#include "support/socket_test.hpp"

namespace seine::test {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

template <class T>
Future<T> ready(const EventLoop& loop, Result<T> result = {}) {
  Promise<T> promise(loop);
  promise.set(std::move(result));
  return promise.future();
}

/// The error of a future that must have failed by now.
template <class T>
Error error_in(const Future<T>& future) {
  const Result<T> result = future.result();
  if (result) throw std::runtime_error("error_in: the future succeeded");
  return result.error();
}

/// A pool of connections to an echo server on the same loop. What they read goes to `received`.
class PoolTest : public SocketTest {
 protected:
  void SetUp() override {
    SocketTest::SetUp();
    if (!IsSkipped()) key = {listen(server()).local_address()};
  }

  void add_collector(Pipeline& pipeline) {
    pipeline.add_last<OnBytes>([this](Context&, Bytes data) {
      received.append(data.view());
      if (on_read) on_read();
    });
  }

  Bootstrap collector() {
    return client([this](Pipeline& pipeline) { add_collector(pipeline); });
  }

  ConnectionPool make_pool(PoolOptions options = {}) {
    return {loop(), collector(), std::move(options)};
  }

  /// A pool whose connect steps wait in `steps` for the test to end them.
  ConnectionPool make_gated_pool(PoolOptions options = {}) {
    return {loop(),
            [this](const EventLoop& on, const PoolKey&) { return steps.emplace_back(on).future(); },
            std::move(options)};
  }

  Channel connect() { return await(collector().connect(key.endpoint)); }

  /// Sends a request and reads its echo.
  void use(const Lease& lease) {
    received.clear();
    lease.channel().write(Bytes::from_static("ping"));
    until([&] { return received.size() >= 4; });
    EXPECT_EQ(std::exchange(received, {}), "ping");
  }

  /// Leaves `count` connections idle that have been used.
  void fill(const ConnectionPool& pool, std::size_t count = 1) {
    std::vector<Lease> leases;
    while (leases.size() < count) use(leases.emplace_back(await(pool.acquire(key))));
    for (Lease& lease : leases) lease.release();
  }

  void until_empty(const ConnectionPool& pool) {
    until([&] { return pool.stats().keys == 0; });
    const PoolStats counts = pool.stats();
    EXPECT_EQ(counts, (PoolStats{.opened = counts.opened, .reused = counts.reused}));
  }

  PoolKey key;
  std::function<void()> on_read;
  std::deque<Promise<Channel>> steps;
};

}  // namespace seine::test
