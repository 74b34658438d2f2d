#include <optional>

#include "coro/tasks.hpp"

namespace seine::test {
namespace {

Task<> echo_session(Stream<Bytes> peer) {
  while (auto data = co_await peer.read()) co_await peer.write(std::move(*data));
}

class Serving : public TaskTest {
 protected:
  template <class... Args>
  Channel listen_with(Args... arguments) {
    return listen(server([=](Pipeline& pipeline) { serve(pipeline, arguments...); }));
  }

  /// Echoes, and says goodbye after a pause once its reads end.
  auto polite() {
    return [this](Stream<Bytes> peer) -> Task<> {
      const Counted counted(alive);
      Result<Bytes> data = co_await peer.read();
      for (; data; data = co_await peer.read()) co_await peer.write(std::move(*data));
      events.push_back(told(data));
      co_await shielded(sleep_for(2ms));
      co_await peer.write(Bytes::copy_of(farewell));
    };
  }

  const std::string farewell = pattern(std::size_t{4} << 20);
};
SEINE_ON_EVERY_BACKEND(Serving);

TEST_P(Serving, GivesEachConnectionItsOwnTaskAndArguments) {
  const auto count = [](Stream<Bytes> peer, int next) -> Task<> {
    while (co_await peer.read()) co_await peer.write(Bytes::copy_of(std::to_string(next++)));
  };
  const Channel listener = listen_with(count, 3);
  Peer first = join(listener);
  Peer second = join(listener);
  for (Peer* peer : {&first, &first, &second}) {
    peer->send("?");
    received += peer->receive(1);
  }
  EXPECT_EQ(received, "343");
}

TEST_P(Serving, TakesAMemberFunctionAndItsObject) {
  struct Counter {
    Task<> count(Stream<Bytes> peer, const std::string& unit) {
      while (co_await peer.read()) co_await peer.write(Bytes::copy_of(std::to_string(++n) + unit));
    }
    int n = 0;
  };
  const auto shared = std::make_shared<Counter>();
  for (const Channel& listener :
       {listen_with(&Counter::count, shared, "a"), listen_with(&Counter::count, Counter{5}, "b"),
        listen_with(StreamOptions(), &Counter::count, std::ref(*shared), "c")}) {
    Peer peer = join(listener);
    peer.send("?");
    received += peer.receive(2);
  }
  EXPECT_EQ(received, "1a6b2c");
}

TEST_P(Serving, LetsTheServerSpeakFirstAndClosesWhenTheTaskEnds) {
  Peer peer = join(listen_with([&](Stream<Bytes> client) -> Task<> {
    EXPECT_TRUE(client.channel().is_active());
    (void)client.write(Bytes::copy_of(farewell));
    co_return;
  }));
  EXPECT_TRUE(peer.receive_to_end() == farewell);
}

TEST_P(Serving, LetsATaskChangeThePipelineBetweenTwoMessagesOfOneRead) {
  const auto session = [](Stream<Bytes> peer) -> Task<> {
    const Result<Bytes> length = co_await peer.read();
    Pipeline& pipeline = peer.channel().pipeline();
    const FixedLengthDecoderOptions options{.length = std::stoul(std::string(length->view()))};
    pipeline.replace<FixedLengthDecoder>(pipeline.context<LineDecoder>(), options);
    co_await peer.write((co_await peer.read()).value());
  };
  Peer peer = join(listen(server([&](Pipeline& pipeline) {
    pipeline.add_last<LineDecoder>();
    serve(pipeline, session);
  })));
  peer.send("3\na\nb\n");
  EXPECT_EQ(peer.receive_to_end(), "a\nb");
}

TEST_P(Serving, LetsATaskChangeThePipelineAfterReadsWithDeadlines) {
  const auto session = [](Stream<Bytes> peer) -> Task<> {
    while (co_await with_deadline(1h, shielded(peer.read())) != "RAW") continue;
    peer.channel().pipeline().remove<LineDecoder>();
    co_await echo_session(std::move(peer));
  };
  Peer peer = join(listen(server([&](Pipeline& pipeline) {
    pipeline.add_last<LineDecoder>();
    serve(pipeline, session);
  })));
  peer.send("HELLO\nRAW\na\nb\nc");
  peer.shutdown_output();
  EXPECT_EQ(peer.receive_to_end(), "a\nb\nc");
}

/// GCC 12 lays this frame out wrongly, since it has no variable.
Task<> acknowledge(Stream<Bytes> peer) {
  while (co_await peer.read()) co_await peer.write(Bytes::from_static("ping"));
}

TEST_P(Serving, RunsASessionWithoutAVariable) {
  Peer peer = join(listen_with(acknowledge));
  EXPECT_TRUE(echoes(peer));
}

TEST_P(Serving, TakesItsOwnCleanEndThatATaskPassesOnForNoFailure) {
  const auto session = [](Stream<Bytes> peer, bool reads) -> Task<Result<void>> {
    if (reads) co_await peer.read();
    co_return failure(Errc::end_of_stream);
  };
  for (const bool reads : {true, false}) {
    const LogCapture log;
    Peer peer = join(listen_with(session, reads));
    peer.shutdown_output();
    EXPECT_EQ(peer.receive_to_end(), "");
    EXPECT_EQ(log.lines().size(), reads ? 0U : 1U);
  }
}

/// Keeps `channel_active` to itself.
struct Secretive : Handler {
  void channel_active(Context& /*ctx*/) override {}
};

TEST_P(Serving, StartsAtAMessageAndLeavesNoTaskBehindIfItNeverSeesTheChannelActive) {
  const auto session = [](Stream<Bytes> peer, Counted /*argument*/) {
    return echo_session(std::move(peer));
  };
  Peer refused = join(listen(server([&](Pipeline& pipeline) {
    pipeline.channel().close();
    serve(pipeline, session, Counted(alive));
  })));
  until([&] { return alive == 0; });

  PeerListener listener;
  const Bootstrap bootstrap = client([&](Pipeline& pipeline) {
    pipeline.add_last<Secretive>();
    serve(pipeline, [&, counted = Counted(alive)](Stream<Bytes> peer) {
      return echo_session(std::move(peer));
    });
  });
  for (const bool speaks : {true, false}) {
    const Channel channel = await(bootstrap.connect(listener.address()));
    Peer peer = listener.accept(&loop());
    EXPECT_TRUE(!speaks || echoes(peer));
    channel.abort();
    until([&] { return alive == 0; });
  }
}

TEST_P(Serving, StopsListeningWhileAShutdownWaitsForTasks) {
  const Channel listener = listen_with(echo_session);
  const Future<void> task = spawn(loop(), []() -> Task<> { co_await shielded(sleep_for(1h)); });
  loop().shutdown_gracefully({.timeout = 200ms});
  settle();
  EXPECT_FALSE(listener.is_open());
  loop().run();
  EXPECT_EQ(task.result(), failure(Errc::loop_shut_down));
}

TEST_P(Serving, LetsATaskHandItsChannelToAHandlerWithoutLosingAMessage) {
  const auto session = [&](Stream<Bytes> peer) -> Task<> {
    co_await peer.read();
    co_await yield();
    peer.detach();
    add_echo(peer.channel().pipeline());
    EXPECT_FALSE(peer.has_ended());
    events.push_back(told(co_await peer.read()));
    EXPECT_TRUE(peer.has_ended());
    events.push_back(told(co_await peer.read()));
    events.push_back(told(co_await peer.write(Bytes())));
  };
  Peer peer = join(listen(server([&](Pipeline& pipeline) {
    pipeline.add_last<LineDecoder>();
    serve(pipeline, {.cancel_on_close = true}, session);
  })));
  peer.send("switch\nqueued\n");
  until([&] { return events.size() == 3; });
  EXPECT_THAT(events, ElementsAre("queued", HasSubstr("detached"), HasSubstr("detached")));
  peer.send("later\n");
  peer.shutdown_output();
  EXPECT_EQ(peer.receive_to_end(), "later");
}

TEST_P(Serving, ReportsAThrowOnceAndClosesThatConnectionAlone) {
  const LogCapture log;
  const Channel listener = listen_with([](Stream<Bytes> peer) -> Task<> {
    while (auto data = co_await peer.read()) {
      const bool is_fatal = *data == "boom";
      co_await peer.write(std::move(*data));
      if (is_fatal) co_await throw_soon("it went wrong");
    }
  });
  Peer victim = join(listener);
  Peer bystander = join(listener);
  victim.send("boom");
  EXPECT_EQ(victim.receive_to_end(), "boom");
  EXPECT_TRUE(echoes(bystander));
  EXPECT_THAT(log.lines(),
              ElementsAre(::testing::AllOf(HasSubstr("it went wrong"),
                                           HasSubstr(victim.local_address().to_string()))));
  EXPECT_THAT(told(*children[0].close_reason()), HasSubstr("it went wrong"));
}

TEST_P(Serving, ReportsAFailedResult) {
  const LogCapture log;
  Peer peer = join(listen_with([](Stream<Bytes> /*peer*/) -> Task<Result<void>> {
    const Error error(Errc::rejected, "not today");
    co_return failure(error);
  }));
  EXPECT_EQ(peer.receive_to_end(), "");
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("not today")));
}

TEST_P(Serving, ReportsAThrowAfterTheConnectionHasGone) {
  const LogCapture log;
  Peer peer = join(listen_with([](Stream<Bytes> client) -> Task<> {
    co_await client.channel().close();
    co_await throw_soon("too late");
  }));
  until([&] { return !log.lines().empty(); });
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("too late")));
}

TEST_P(Serving, CancelsOnCloseOnlyIfAsked) {
  const auto session = [&](Stream<Bytes> /*peer*/, std::string name) -> Task<> {
    co_await linger(name);
  };
  Peer plain = join(listen_with(session, std::string("plain")));
  Peer asked = join(listen_with(StreamOptions{.cancel_on_close = true}, session, "asked"));
  plain.reset();
  asked.reset();
  until([&] { return !events.empty() && !children[0].is_open(); });
  settle();
  EXPECT_THAT(events, ElementsAre("asked"));
}

TEST_P(Serving, NeverStartsTheTaskOfAChannelThatDoesNotOpen) {
  const PeerListener refusing(std::nullopt);
  const auto session = [&](Stream<Bytes> /*peer*/, Counted /*argument*/) -> Task<> {
    events.emplace_back("started");
    co_return;
  };
  const Bootstrap bootstrap = client([&](Pipeline& p) { serve(p, session, Counted(alive)); });
  EXPECT_EQ(failure_of(bootstrap.connect(refusing.address())), std::errc::connection_refused);
  until([&] { return alive == 0; });
  EXPECT_THAT(events, IsEmpty());
}

TEST_P(Serving, EndsReadsAtADrainAndWaitsForTheTasksLastWrite) {
  const Channel listener = listen_with(polite());
  Peer peer = join(listener);
  ASSERT_TRUE(echoes(peer));
  const Future<void> drained = listener.drain(patience);
  EXPECT_TRUE(peer.receive_to_end() == farewell);
  await(drained);
  EXPECT_THAT(events, ElementsAre(told(Errc::draining)));
}

TEST_P(Serving, CancelsAtAShutdownAndLosesNoWrite) {
  const LogCapture log;
  EventLoopGroup group(group_options());
  const Channel listener = listen(
      ServerBootstrap{}.group(group).child_handler([&](Pipeline& p) { serve(p, polite()); }));
  Peer peer = Peer::connect(listener.local_address());
  ASSERT_TRUE(echoes(peer));
  const Future<void> ended = group.shutdown_gracefully();
  EXPECT_TRUE(peer.receive_to_end() == farewell);
  peer.close();
  await(ended);
  EXPECT_EQ(alive, 0);
  EXPECT_THAT(events, ElementsAre(told(Errc::cancelled)));
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(Serving, SendsWhatWasWrittenThoughATaskIgnoresTheShutdown) {
  Peer peer = join(listen_with([&](Stream<Bytes> client) -> Task<> {
    const Counted counted(alive);
    co_await client.read();
    co_await client.write(Bytes::from_static("last"));
    co_await shielded(forever());
  }));
  loop().shutdown_gracefully({.timeout = 100ms});
  loop().run();
  EXPECT_EQ(alive, 0);
  EXPECT_EQ(peer.receive_to_end(), "last");
}

TEST_P(Serving, ATaskThatStartsDuringAShutdownIsCancelledAndOneAfterItFails) {
  std::optional<Future<void>> late;
  loop().add_shutdown_hook([&] { late = spawn(loop(), [&] { return linger("late"); }); });
  loop().shutdown_gracefully();
  loop().run();
  EXPECT_THAT(events, ElementsAre("late"));
  EXPECT_EQ(late->result(), failure(Errc::cancelled));
  const auto never = [counted = Counted(alive)] { return forever(); };
  EXPECT_EQ(spawn(loop(), never).result(), failure(Errc::loop_shut_down));
  EXPECT_EQ(alive, 1);
}

TEST_P(Serving, ASessionThatAlwaysHasInputCannotStarveAnother) {
  const Channel listener = listen_with(echo_session);
  const auto flood = [&]() -> Task<> {
    const Counted counted(alive);
    const Bootstrap plain;
    Stream<Bytes> self = (co_await connect_stream<Bytes>(plain, "local:flood")).value();
    for (int i = 0; i < 64; ++i) co_await self.write(Bytes::from_static("x"));
    co_await echo_session(std::move(self));
  };
  await(server([](Pipeline& p) { serve(p, echo_session); }).bind("local:flood"));
  const Future<void> flooding = spawn(loop(), flood);
  settle();
  Peer peer = join(listener);
  EXPECT_TRUE(echoes(peer));
  EXPECT_TRUE(flooding.cancel());
  until([&] { return alive == 0; });
}

TEST_P(Serving, AClientConnectsToAStreamBehindItsHandlersAndMissesNothing) {
  const Channel listener = listen_with([](Stream<Bytes> peer) -> Task<> {
    co_await peer.write(Bytes::from_static("hello\nagain\n"));
  });
  const Bootstrap lines = Bootstrap{}.handler([](Pipeline& p) { p.add_last<LineDecoder>(); });
  run([&]() -> Task<> {
    auto peer = co_await connect_stream<Bytes>(lines, "127.0.0.1", listener.local_address().port());
    EXPECT_EQ(peer.value().channel().loop(), loop());
    co_await sleep_for(5ms);
    for (int i = 0; i < 3; ++i) events.push_back(told(co_await peer->read()));
  });
  EXPECT_THAT(events, ElementsAre("hello", "again", told(Errc::end_of_stream)));
}

TEST_P(Serving, AClientGetsTheCauseOfAFailedConnect) {
  const PeerListener refusing(std::nullopt);
  const Error error = failure_of(
      spawn(loop(), [&] { return connect_stream<Bytes>(Bootstrap(), refusing.address()); }));
  EXPECT_EQ(error, std::errc::connection_refused);
  EXPECT_THAT(told(error), HasSubstr(refusing.address().to_string()));
}

TEST_P(Serving, OpeningAStreamOnAnotherLoopIsRefused) {
  EventLoopGroup other(group_options());
  const PeerListener listener;
  const auto open = [&](const EventLoop& /*loop*/, Initializer tail) {
    return Bootstrap{}.group(other).handler(std::move(tail)).connect(listener.address());
  };
  EXPECT_THAT(told(failure_of(spawn(loop(), [&] { return open_stream<Bytes>(open); }))),
              HasSubstr("must be on its task's loop"));
}

/// A client that connects, then writes and reads side by side, stopped after each number of turns
/// in turn until it gets to finish.
TEST_P(Serving, AClientThatIsStoppedAtAnyTurnLeavesNothingBehind) {
  const LogCapture log(LogLevel::warning);
  const Channel listener = listen_with(echo_session);
  const std::string chunk = pattern(std::size_t{100} << 10);
  const auto talk = [&]() -> Task<Result<void>> {
    const Counted counted(alive);
    const Bootstrap bootstrap = client();
    auto peer = co_await with_deadline(patience,
                                       connect_stream<Bytes>(bootstrap, listener.local_address()));
    if (!peer) co_return failure(peer.error());
    TaskGroup group;
    group.spawn([&]() -> Task<> {
      for (int i = 0; i < 3; ++i) co_await peer->write(Bytes::copy_of(chunk));
      co_await peer->channel().shutdown_output();
    });
    group.spawn([&]() -> Task<> {
      while (const auto data = co_await peer->read()) received += data->view();
    });
    co_return co_await group.join();
  };
  const auto is_closed = [](const Channel& channel) { return !channel.is_open(); };

  for (const bool joins : {true, false}) {
    int turns = 0;
    for (bool finished = false; !finished; turns += 1 + (turns / 32)) {
      received.clear();
      run([&]() -> Task<> {
        TaskGroup group;
        const Future<void> talking = group.spawn(talk);
        co_await take_turns(turns);
        finished = talking.is_done();
        if (!joins) co_return;
        group.cancel();
        EXPECT_TRUE(co_await group.join());
      });
      ASSERT_EQ(alive, 0);
      ASSERT_TRUE((chunk + chunk + chunk).starts_with(received));
      until([&] {
        return std::ranges::all_of(clients, is_closed) && std::ranges::all_of(children, is_closed);
      });
    }
    EXPECT_GT(turns, 3);
    EXPECT_EQ(received.size(), 3 * chunk.size());
  }
  EXPECT_THAT(log.lines(), IsEmpty());
}

}  // namespace
}  // namespace seine::test
