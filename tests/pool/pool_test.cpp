// Leases, keys, caps and eviction, on one loop with real sockets.

#include <seine/bootstrap/pool_guard.hpp>

#include "pool/helpers.hpp"

namespace seine::test {
namespace {

using Pool = PoolTest;
SEINE_ON_EVERY_BACKEND(Pool);

/// Emits each byte as a message of its own.
struct CharDecoder : Decoder {
  void decode(Context& ctx, Bytes& input) override {
    emit(ctx, static_cast<char>(input.read<std::uint8_t>()));
  }
};

struct CharToBytes : InboundHandler<char> {
  void channel_read(Context& ctx, char c) override {
    ctx.fire_channel_read(Bytes::copy_of(std::string_view(&c, 1)));
  }
};

TEST_P(Pool, ReusesTheConnectionThatWasReleasedLast) {
  const ConnectionPool pool = make_pool();
  EXPECT_FALSE(pool.try_acquire(key));
  Lease first = await(pool.acquire(key));
  Lease second = await(pool.acquire(key));
  EXPECT_FALSE(first.is_reused());
  use(first);
  use(second);
  second.release();
  EXPECT_EQ(pool.stats(), (PoolStats{.keys = 1, .idle = 1, .leased = 1, .opened = 2}));
  first.release();

  const Future<Lease> warm = pool.acquire(key);
  ASSERT_TRUE(warm.is_done());
  first = warm.get();
  second = pool.try_acquire(key);
  EXPECT_EQ(first.channel(), clients[0]);
  EXPECT_EQ(second.channel(), clients[1]);
  EXPECT_TRUE(first.is_reused() && second.is_reused());
  use(second);
  EXPECT_EQ(pool.stats(), (PoolStats{.keys = 1, .leased = 2, .opened = 2, .reused = 2}));
}

// Pitfall: pool key includes TLS identity.
TEST_P(Pool, KeepsEndpointsAndIdentitiesApart) {
  std::vector<std::string> asked;
  const Bootstrap bootstrap = collector().resolver([&](const EventLoop& on, auto&, auto) {
    return ready(on, Result<std::vector<Address>>({key.endpoint.address()}));
  });
  const auto connector = [&](const EventLoop&, const PoolKey& wanted) {
    asked.push_back(wanted.endpoint.host_name() + '/' + wanted.identity);
    return bootstrap.connect(wanted.endpoint);
  };
  const ConnectionPool pool(loop(), connector, {.max_connections = 1});
  for (const auto& [host, identity] : {std::pair("a.test:1", "ada"),
                                       {"a.test:1", "bob"},
                                       {"b.test:1", "ada"},
                                       {"A.Test:1", "ada"}}) {
    await(pool.acquire({Endpoint::parse(host).value(), identity})).release();
  }
  EXPECT_THAT(asked, ElementsAre("a.test/ada", "a.test/bob", "b.test/ada"));
  EXPECT_EQ(pool.stats().keys, 3U);
}

// Pitfall: unread response, never reused.
TEST_P(Pool, ClosesAUsedConnectionWhoseLeaseIsDroppedReplacedOrDiscarded) {
  const ConnectionPool pool = make_pool({.max_connections = 1});
  const std::function<void(Lease&)> endings[] = {[](Lease& lease) { Lease(std::move(lease)); },
                                                 [](Lease& lease) { lease = Lease(); },
                                                 [](Lease& lease) { lease.discard(); }};
  for (const auto& end : endings) {
    Lease lease = await(pool.acquire(key));
    EXPECT_FALSE(lease.is_reused());
    lease.channel().write(Bytes::from_static("request"));
    end(lease);
    await(clients.back().close_future());
  }
  until_empty(pool);
  EXPECT_EQ(received, "");
}

// Pitfall: double release is an error.
TEST_P(Pool, RefusesToUseOrEndALeaseThatHasEnded) {
  const ConnectionPool pool = make_pool();
  Lease lease = await(pool.acquire(key));
  lease.release();
  EXPECT_FALSE(lease);
  EXPECT_THAT(error_of([&] { lease.release(); }).message(), HasSubstr("Lease::release"));
  EXPECT_EQ(error_of([&] { lease.discard(); }), Errc::illegal_state);
  EXPECT_EQ(error_of([&] { (void)lease.channel(); }), Errc::illegal_state);
  EXPECT_EQ(pool.stats().idle, 1U);
}

// Pitfall: waiters are capped.
TEST_P(Pool, ServesWaitersInOrderAndRefusesOneTooMany) {
  const ConnectionPool pool = make_pool({.max_connections = 1, .max_waiting = 2});
  const Future<Lease> futures[] = {pool.acquire(key), pool.acquire(key), pool.acquire(key)};
  const Error full = error_in(pool.acquire(key));
  EXPECT_EQ(full, Errc::rejected);
  EXPECT_THAT(full.message(), HasSubstr("acquire " + key.endpoint.to_string()));
  EXPECT_THAT(full.message(), HasSubstr("max_waiting is 2"));
  std::size_t waiting = 3;
  for (const Future<Lease>& future : futures) {
    Lease lease = await(future);
    use(lease);
    EXPECT_EQ(pool.stats().waiters, --waiting);
    lease.release();
    EXPECT_EQ(static_cast<bool>(pool.try_acquire(key)), waiting == 0) << "nobody jumps the queue";
  }
  EXPECT_EQ(clients.size(), 1U);
}

TEST_P(Pool, WithoutWaitersStillConnectsUpToItsCap) {
  const ConnectionPool pool = make_pool({.max_connections = 1, .max_waiting = 0});
  const Lease lease = await(pool.acquire(key));
  EXPECT_EQ(error_in(pool.acquire(key)), Errc::rejected);
}

// Pitfall: acquire failed; slot returns, waiters advance.
TEST_P(Pool, FailsOneWaiterForEachFailedConnect) {
  const PeerListener deaf(std::nullopt);
  const ConnectionPool pool = make_pool({.max_connections = 1});
  const Future<Lease> futures[] = {pool.acquire({deaf.address()}), pool.acquire({deaf.address()})};
  for (const auto& future : futures) EXPECT_EQ(failure_of(future), std::errc::connection_refused);
  EXPECT_EQ(clients.size(), 2U);
  until_empty(pool);
}

TEST_P(Pool, ReportsAConnectStepThatThrowsOrGivesAnUnusableChannel) {
  const ConnectionPool no_handler(loop(), Bootstrap{});
  EXPECT_THAT(failure_of(no_handler.acquire(key)).message(), HasSubstr("no handler"));

  EventLoopGroup other(group_options());
  const Channel foreign =
      await(Bootstrap{}.group(other).handler([](Pipeline&) {}).connect(key.endpoint));
  const Channel closed = connect();
  await(closed.abort());
  const ConnectionPool pool = make_gated_pool();
  for (const auto& [channel, error] :
       {std::pair(foreign, Errc::invalid_argument), {closed, Errc::aborted}}) {
    const Future<Lease> future = pool.acquire(key);
    settle();
    steps.back().set(channel);
    EXPECT_EQ(failure_of(future), error);
    await(channel.close_future());
  }
  until_empty(pool);
}

// Pitfall: acquire cancelled; slot returns, waiters advance.
TEST_P(Pool, LosesNoConnectionToAnAcquireThatIsCancelledOrDroppedAtAnyStage) {
  enum Stage { queued, connecting, waiting, checking, done };
  for (const bool cancels : {true, false}) {
    for (const Stage stage : {queued, connecting, waiting, checking, done}) {
      SCOPED_TRACE(std::to_string(stage) + (cancels ? " cancelled" : " dropped"));
      const Channel channel = connect();
      Promise<void> check(loop());
      steps.clear();
      const ConnectionPool pool = make_gated_pool(
          {.max_connections = 1, .health_check = [&](const Channel&) { return check.future(); }});
      const auto finish_connect = [&] {
        settle();
        steps.at(0).try_set(channel);
      };
      Lease held;
      if (stage == waiting || stage == checking) {
        const Future<Lease> earlier = pool.acquire(key);
        finish_connect();
        held = earlier.get();
        if (stage == checking) held.release();
      }
      std::optional<Future<Lease>> future = pool.acquire(key);
      if (stage != queued) settle();
      if (stage == done) finish_connect();
      EXPECT_EQ(pool.stats().checking, stage == checking ? 1U : 0U);
      if (cancels) {
        EXPECT_EQ(future->cancel(), stage != done);
        EXPECT_EQ(pool.stats().waiters, 0U);
      }
      future.reset();

      const Future<Lease> next = pool.acquire(key);
      finish_connect();
      check.set();
      held = Lease();
      const Lease lease = await(next);
      EXPECT_EQ(lease.channel(), channel);
      use(lease);
      EXPECT_EQ(steps.size(), 1U);
    }
  }
}

TEST_P(Pool, KeepsAConnectionWhoseAcquireHasGone) {
  const ConnectionPool pool = make_gated_pool();
  const Future<Lease> future = pool.acquire(key);
  settle();
  future.cancel();
  steps.at(0).set(connect());
  const Lease lease = pool.try_acquire(key);
  EXPECT_TRUE(lease.is_reused()) << "it has waited, so it may be stale";
  use(lease);
}

// Pitfall: idle member closed by peer, evicted.
TEST_P(Pool, EvictsAnIdleConnectionThatThePeerEndsOrWritesTo) {
  const std::function<void(Peer&)> acts[] = {&Peer::close, &Peer::reset, &Peer::shutdown_output,
                                             [](Peer& peer) { peer.send("408"); }};
  for (const ChannelOptions& options :
       {ChannelOptions{}, {.auto_read = false}, {.allow_half_closure = true}}) {
    for (const auto& act : acts) {
      PeerListener listener;
      const ConnectionPool pool(loop(), collector().options(options));
      Lease lease = await(pool.acquire({listener.address()}));
      Peer peer = listener.accept(&loop());
      const Channel channel = lease.channel();
      lease.release();
      act(peer);
      until_empty(pool);
      EXPECT_FALSE(channel.is_open());
      EXPECT_EQ(received, "");
    }
  }
}

// Pitfall: member dies; slot returns, waiters advance.
TEST_P(Pool, GivesTheSlotOfALeasedConnectionThatClosesToAWaiter) {
  const ConnectionPool pool = make_pool({.max_connections = 1});
  Lease dead = await(pool.acquire(key));
  use(dead);
  const Future<Lease> next = pool.acquire(key);
  children[0].abort();
  const Lease lease = await(next);
  dead.release();
  use(lease);
  EXPECT_EQ(pool.stats(), (PoolStats{.keys = 1, .leased = 1, .opened = 2}));
}

// Pitfall: retry only idempotent requests, which needs to know that the connection was reused.
TEST_P(Pool, KeepsInputFromALeaseThatHasNotBeenUsedYet) {
  const ConnectionPool pool = make_pool();
  fill(pool);
  children[0].write(Bytes::from_static("stale"));
  const Lease lease = pool.try_acquire(key);
  await(clients[0].close_future());
  EXPECT_EQ(received, "");
  EXPECT_TRUE(lease.is_reused());
  EXPECT_FALSE(lease.channel().is_open());
}

TEST_P(Pool, PassesTheGreetingOfANewConnection) {
  const Channel greeter = listen(server([](Pipeline& p) { p.write(Bytes::from_static("220")); }));
  const ConnectionPool pool = make_pool();
  const Lease lease = await(pool.acquire({greeter.local_address()}));
  until([&] { return received == "220"; });
  EXPECT_TRUE(lease.channel().is_open());
}

TEST_P(Pool, LendsNoConnectionInTheMiddleOfTheReadThatEndedItsLease) {
  const ConnectionPool pool(loop(), client([&](Pipeline& p) {
                              p.add_last<CharDecoder>();
                              p.add_last<PoolGuard>();
                              p.add_last<CharToBytes>();
                              add_collector(p);
                            }));
  for (const std::string_view reply : {"a", "ab"}) {
    Lease lease = await(pool.acquire(key));
    std::optional<Future<Lease>> next;
    on_read = [&] {
      lease.release();
      EXPECT_FALSE(pool.try_acquire(key));
      next = pool.acquire(key);
    };
    lease.channel().write(Bytes::copy_of(reply));
    until([&] { return next.has_value(); });
    EXPECT_EQ(await(*next).is_reused(), reply == "a") << "a reply too many evicts";
    EXPECT_EQ(std::exchange(received, {}), "a");
  }
}

TEST_P(Pool, LetsHandlersBeforeAGuardReadWhileIdle) {
  const ConnectionPool pool(loop(), client([&](Pipeline& p) {
                              p.add_last<OnBytes>([this](Context& ctx, Bytes data) {
                                if (data != "ticket") return ctx.fire_channel_read(data);
                                events.emplace_back("ticket");
                              });
                              p.add_last<PoolGuard>();
                              add_collector(p);
                            }));
  fill(pool);
  children[0].write(Bytes::from_static("ticket"));
  until([&] { return !events.empty(); });
  EXPECT_EQ(pool.stats().idle, 1U);
  children[0].write(Bytes::from_static("junk"));
  until_empty(pool);
  EXPECT_EQ(received, "");

  EmbeddedChannel unpooled([](Pipeline& p) { p.add_last<PoolGuard>(); });
  unpooled.write_inbound(7);
  EXPECT_EQ(unpooled.read_inbound<int>(), 7);
}

TEST_P(Pool, ReusesNoConnectionThatIsPausedHalfClosedOrDraining) {
  const ConnectionPool pool(loop(), collector().options({.allow_half_closure = true}));
  key = {listen(server().child_options({.allow_half_closure = true})).local_address()};
  ReadPause kept;
  const std::pair<std::function<void(const Channel&)>, bool> cases[] = {
      {[&](const Channel& channel) { channel.pause_reading().reset(); }, true},
      {[&](const Channel& channel) { kept = channel.pause_reading(); }, false},
      {[&](const Channel& channel) { await(channel.shutdown_output()); }, false},
      {[&](const Channel& channel) { channel.drain(1h); }, false},
      {[&](const Channel&) {
         await(children.back().shutdown_output());
         until([&] { return !events.empty(); });
       },
       false}};
  struct NoteEnd : Handler {
    explicit NoteEnd(std::vector<std::string>& to) : notes(to) {}
    void user_event_triggered(Context&, Message event) override {
      if (event.is<InputShutdown>()) notes.emplace_back("ended");
    }
    std::vector<std::string>& notes;
  };
  for (const auto& [spoil, is_reused] : cases) {
    Lease lease = await(pool.acquire(key));
    use(lease);
    events.clear();
    lease.channel().pipeline().add_last<NoteEnd>(events);
    spoil(lease.channel());
    lease.release();
    EXPECT_EQ(await(pool.acquire(key)).is_reused(), is_reused);
  }
}

TEST_P(Pool, LendsAChannelWithTheAutoReadThatItHad) {
  const ConnectionPool pool(loop(), collector().options({.auto_read = false}));
  await(pool.acquire(key)).release();
  EXPECT_FALSE(pool.try_acquire(key).channel().auto_read());
}

TEST_P(Pool, ClosesTheLongestIdleOfAnyKeyPastMaxIdle) {
  const ConnectionPool pool = make_pool({.max_idle = 2});
  for (const char* identity : {"a", "b", "a", "c"}) {
    await(pool.acquire({key.endpoint, identity})).release();
  }
  until([&] { return pool.stats().keys == 2; });
  EXPECT_TRUE(clients[0].is_open() && !clients[1].is_open() && clients[2].is_open());
}

TEST_P(Pool, ClosesNothingPastMaxIdleThatAWaiterCanUse) {
  const ConnectionPool pool = make_pool({.max_connections = 5, .max_idle = 1});
  std::vector<Lease> leases;
  while (leases.size() < 5) leases.push_back(await(pool.acquire(key)));
  const std::array waiters{pool.acquire(key), pool.acquire(key), pool.acquire(key)};
  for (Lease& lease : leases) lease.release();
  for (const Future<Lease>& waiter : waiters) leases.push_back(await(waiter));
  until([&] { return pool.stats().closing == 0; });
  EXPECT_EQ(pool.stats(), (PoolStats{.keys = 1, .idle = 1, .leased = 3, .opened = 5, .reused = 3}));
}

TEST_P(Pool, ChecksHealthWithARequestOfItsOwn) {
  std::optional<Promise<void>> pong;
  const ConnectionPool pool = make_pool({.health_check = [&](const Channel& channel) {
    channel.write(Bytes::from_static("?"));
    on_read = [&] { pong->try_set(); };
    return pong.emplace(channel.loop()).future();
  }});
  fill(pool);
  EXPECT_FALSE(pong) << "a new connection needs no check";
  EXPECT_FALSE(pool.try_acquire(key));
  const Lease lease = await(pool.acquire(key));
  EXPECT_EQ(received, "?");
  EXPECT_EQ(lease.channel(), clients[0]);
}

TEST_P(Pool, ReplacesAConnectionThatFailsItsHealthCheck) {
  const LogCapture log;
  std::optional<Promise<void>> never;
  const std::function<Future<void>(const Channel&)> checks[] = {
      [](const Channel& channel) { return ready<void>(channel.loop(), failure(Errc::aborted)); },
      [](const Channel&) -> Future<void> { throw std::runtime_error("no ping"); },
      [&](const Channel& channel) {
        channel.abort();
        return never.emplace(channel.loop()).future();
      }};
  for (const auto& check : checks) {
    const ConnectionPool pool = make_pool({.health_check = check});
    fill(pool);
    const Channel checked = clients.back();
    const Lease lease = await(pool.acquire(key));
    EXPECT_FALSE(checked.is_open());
    EXPECT_EQ(pool.stats(), (PoolStats{.keys = 1, .leased = 1, .opened = 2}));
  }
  EXPECT_TRUE(never->is_done());
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("no ping")));
}

TEST_P(Pool, ConnectsBesideTheNextCheckOnceOneHasFailed) {
  std::deque<Promise<void>> checks;
  const ConnectionPool pool = make_pool(
      {.health_check = [&](const Channel&) { return checks.emplace_back(loop()).future(); }});
  fill(pool, 3);
  const Future<Lease> future = pool.acquire(key);
  settle();
  EXPECT_EQ(pool.stats(),
            (PoolStats{.keys = 1, .waiters = 1, .idle = 2, .checking = 1, .opened = 3}));
  std::thread([&] { checks.at(0).set(failure(Errc::read_timeout)); }).join();
  EXPECT_FALSE(await(future).is_reused());
  ASSERT_EQ(checks.size(), 2U);
  checks[1].set();
  until([&] { return pool.stats().checking == 0; });
  EXPECT_TRUE(clients[1].is_open());
}

}  // namespace
}  // namespace seine::test
