// When the watchdog reports, and how it starts and ends.

#include "observe/watched.hpp"

namespace seine::test {
namespace {

using ::testing::AllOf;
using ::testing::StartsWith;

using Stalls = BackendTest;
SEINE_ON_EVERY_BACKEND(Stalls);

TEST_P(Stalls, AreReportedOnceAndAgainAtTheirEnd) {
  Watched watched(300ms, loop_options());
  Peer peer = watched.connect(
      [](Pipeline& pipeline) { pipeline.add_last<OnBytes>([](Context&, Bytes) { hold(); }); });
  peer.send("x");
  const Stall first = watched.stall();
  EXPECT_EQ(first.loop, "io-0");
  EXPECT_EQ(first.duration, 300ms);
  EXPECT_FALSE(first.has_recovered);
  EXPECT_EQ(first.handler, "seine::test::OnBytes");
  EXPECT_EQ(first.local_address, watched.server->local_address());
  EXPECT_EQ(first.remote_address, peer.local_address());
  EXPECT_EQ(first.callback, "");

  const Duration lag = watched.loop().stats().lag;
  await([&] { return watched.loop().stats().lag > lag + 400ms; });
  released = true;
  await([&] { return watched.reports().size() > 1; });
  const Stall second = watched.reports()[1];
  EXPECT_TRUE(second.has_recovered);
  EXPECT_GT(second.duration, first.duration);
  EXPECT_LE(second.duration, watched.loop().stats().peak_lag + 75ms);
  EXPECT_THAT(second.to_string(),
              AllOf(StartsWith("loop io-0 runs again after "),
                    HasSubstr("OnBytes of " + peer.local_address().to_string())));
  EXPECT_EQ(watched.loop().stats().stalls, 1U);
}

TEST_P(Stalls, AreNotSeenInLoopsThatSleepBusyWaitOrAreMerelyBusy) {
  constexpr auto threshold = 500ms;
  constexpr auto slice = 20ms;
  constexpr int slices = 40;
  std::atomic<int> done = 0;
  const auto work = [&] {
    std::this_thread::sleep_for(slice);
    ++done;
  };
  const Watched sleeping(threshold, loop_options());
  const Watched spinning(threshold, {.transport = GetParam(), .select_strategy = busy_wait});
  const Watched with_tasks(threshold, {.transport = GetParam(), .io_ratio = 100});
  Watched with_reads(threshold, loop_options());

  std::vector<Peer> peers;
  peers.push_back(with_reads.connect(
      [&](Pipeline& pipeline) { pipeline.add_last<OnBytes>([&](Context&, Bytes) { work(); }); }));
  while (peers.size() < slices) peers.push_back(Peer::connect(with_reads.server->local_address()));
  await([&] { return with_reads.loop().stats().open_connections == slices; });
  for (Peer& peer : peers) peer.send("x");
  sleeping.loop().execute([] {});
  spinning.loop().execute([] {});
  with_tasks.loop().execute([&] {
    for (int i = 0; i < slices; ++i) with_tasks.loop().execute(work);
  });

  await([&] { return done == 2 * slices; });
  EXPECT_GE(with_tasks.loop().stats().peak_lag, slice * slices);
  for (const Watched* watched : {&sleeping, &spinning, &with_tasks, &std::as_const(with_reads)}) {
    EXPECT_EQ(watched->loop().stats().stalls, 0U);
  }
}

TEST_P(Stalls, AreNotSeenInALoopThatWorksThroughLocalMessages) {
  struct Worker : InboundHandler<int> {
    explicit Worker(std::atomic<int>& tally) : done(tally) {}
    void channel_read(Context& /*ctx*/, int /*job*/) override {
      std::this_thread::sleep_for(20ms);
      ++done;
    }
    std::atomic<int>& done;
  };
  constexpr int jobs = 40;
  std::atomic<int> done = 0;
  const Watched watched(500ms, loop_options());
  const Channel server = ServerBootstrap{}
                             .group(watched.loop())
                             .child_handler([&](Pipeline& p) { p.add_last<Worker>(done); })
                             .bind(Address::local(""))
                             .get();
  const Channel client = Bootstrap{}
                             .group(watched.loop())
                             .handler([](Pipeline&) {})
                             .connect(server.local_address())
                             .get();
  client.write(0);
  await([&] { return done == 1; });
  watched.loop().execute([client] {
    for (int job = 0; job < jobs; ++job) client.write(job);
  });
  await([&] { return done == jobs + 1; });
  EXPECT_EQ(watched.loop().stats().stalls, 0U);
}

// For the sanitizers: handlers and channels are freed just as the watchdog looks at them.
TEST_P(Stalls, ComeInPairsWhileTheirCulpritsComeAndGo) {
  Watched watched(1ms, loop_options());
  std::atomic<int> served = 0;
  watched.connect([&](Pipeline& pipeline) {
    pipeline.add_last<OnBytes>([&](Context& ctx, Bytes) {
      std::this_thread::sleep_for(1ms + 25us * served++);
      ctx.abort();
      if (served == 60) hold();
    });
  });
  for (int i = 0; i < 60; ++i) {
    Peer peer = Peer::connect(watched.server->local_address());
    peer.send("x");
    await([&] { return served > i; });
  }
  (void)watched.stall();
  released = true;
  watched.group.reset();

  const std::vector<Stall> reports = watched.reports();
  EXPECT_EQ(reports.size() % 2, 0U);
  for (std::size_t i = 0; i < reports.size(); ++i) EXPECT_EQ(reports[i].has_recovered, i % 2 == 1);
}

TEST(Watchdog, LogsByDefaultAndAlsoDuringShutdown) {
  const LogCapture log(LogLevel::warning);
  const auto stuck = Contains(StartsWith("loop seine-1 has been stuck for 4 ms in "));
  {
    const EventLoopGroup group({.size = 2, .watchdog = {.threshold = 4ms}});
    group[1].add_shutdown_hook(
        [&] { await([&] { return ::testing::Value(log.lines(), stuck); }); });
  }
  EXPECT_THAT(log.lines(), stuck);
  EXPECT_THAT(log.lines(), Contains(StartsWith("loop seine-1 runs again after ")));
}

TEST(Watchdog, GoesOnAfterItsCallbackThrows) {
  const LogCapture log;
  {
    const EventLoopGroup group(
        {.size = 1,
         // Where io_uring is denied, `automatic` adds a line to the log.
         .loop = {.transport = transports().back()},
         .watchdog = {.threshold = 4ms, .on_stall = [](const Stall&) { throw_boom(); }}});
    group[0].submit([&] { await([&] { return !log.lines().empty(); }); }).get();
  }
  EXPECT_GE(log.lines().size(), 2U);
  EXPECT_THAT(log.lines(), ::testing::Each("the watchdog's on_stall threw: boom"));
}

TEST(Watchdog, LetsItsCallbackOrATerminationListenerDestroyTheGroup) {
  /// Shared, since the last report may come after the test has ended.
  struct State {
    std::optional<EventLoopGroup> group;
    std::atomic<bool> destroying = false;
    std::atomic<bool> destroyed = false;
  };
  for (const bool by_callback : {true, false}) {
    const auto state = std::make_shared<State>();
    const auto destroy = [state](const auto&) {
      if (state->destroying.exchange(true)) return;
      state->group.reset();
      state->destroyed = true;
    };
    LoopGroupOptions options{.size = 1};
    if (by_callback) options.watchdog = {.threshold = 4ms, .on_stall = destroy};
    const EventLoop loop = state->group.emplace(options)[0];
    if (by_callback) {
      loop.execute([state] { await([&] { return state->destroying.load(); }); });
    } else {
      state->group->termination_future().add_listener(destroy);
      loop.shutdown_gracefully();
    }
    EXPECT_NO_THROW(await([&] { return state->destroyed.load(); }));
  }
}

TEST(Watchdog, RefusesAThresholdThatIsTooShort) {
  for (const Duration threshold : {Duration(-1s), Duration(999us)}) {
    const Error error = error_of([&] { EventLoopGroup({.watchdog = {.threshold = threshold}}); });
    EXPECT_EQ(error, Errc::invalid_option);
    EXPECT_THAT(error.message(), HasSubstr("watchdog.threshold"));
  }
}

TEST(Stall, SaysWhatItKnowsInOneLine) {
  Stall stall{.loop = "a\nb", .duration = 2s, .handler = "Acceptor"};
  EXPECT_EQ(stall.to_string(),
            "loop a\\x0ab has been stuck for 2 s in handler Acceptor of an unconnected channel");
  stall.local_address = loopback(80);
  EXPECT_THAT(stall.to_string(), ::testing::EndsWith(" in handler Acceptor of 127.0.0.1:80"));
}

}  // namespace
}  // namespace seine::test
