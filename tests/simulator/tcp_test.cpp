#include "simulator/fixture.hpp"
#include "support/probe.hpp"
#include "support/temporary_folder.hpp"

namespace seine::test {
namespace {

using ::testing::HasSubstr;

using SimulatedTcp = TwoHosts;
SEINE_IN_BOTH_STYLES(SimulatedTcp);

std::string text_of(std::size_t size) {
  std::string text;
  while (text.size() < size) text += std::to_string(text.size()) + ' ';
  return text.substr(0, size);
}

TEST_P(SimulatedTcp, ConnectsAndEchoesInARoundTripEach) {
  listen(add_echo);
  std::optional<Channel> channel;
  EXPECT_THAT(time_of([&] { channel = connect({}, "10.0.0.1:7").get(); }), is_between(20ms, 21ms));
  channel->write(bytes_of("ping"));
  EXPECT_THAT(time_of([&] { simulation.run_until([&] { return received == "ping"; }); }),
              is_between(20ms, 21ms));
  EXPECT_EQ(channel->remote_address(), server.address(7));
  EXPECT_EQ(children.at(0).remote_address(), channel->local_address());
  EXPECT_EQ(children.at(0).local_address(), server.address(7));
}

TEST_P(SimulatedTcp, TakesAsLongAsTheBandwidthSays) {
  simulation.set_network({.bandwidth = 100'000});
  listen(collect());
  connect().get().write(bytes_of(text_of(1'000'000)));
  EXPECT_THAT(time_of([&] { simulation.run_until([&] { return received.size() == 1'000'000; }); }),
              is_between(10s, 10100ms));
  EXPECT_THAT(timeline, Not(HasSubstr("sends again")));
}

TEST_P(SimulatedTcp, CutsReadsAndWritesShortAndLosesNothing) {
  for (const NetworkOptions& network : {NetworkOptions{.short_reads = 1, .short_writes = 0},
                                        NetworkOptions{.short_reads = 0, .short_writes = 1}}) {
    simulation.set_network(network);
    const Channel listener = listen(collect());
    received.clear();
    reads = 0;
    const Channel channel = connect().get();
    channel.write(bytes_of(text_of(5000)));
    channel.close().get();
    simulation.run_for(1s);
    EXPECT_EQ(children.back().close_reason(), Error(Errc::end_of_stream));
    EXPECT_EQ(received, text_of(5000));
    EXPECT_GT(reads, 1U);
    listener.close().get();
  }
}

TEST_P(SimulatedTcp, HoldsASenderBackWhileItsPeerDoesNotRead) {
  listen(collect(), {.auto_read = false});
  const Channel channel = connect().get();
  Promise<void> written(channel.loop());
  const Future<void> outcome = written.future();
  channel.write(bytes_of(text_of(2'000'000)), std::move(written));
  EXPECT_FALSE(outcome.wait_for(1h));
  // The peer's buffer is full, and more than two thirds of its own.
  EXPECT_THAT(channel.loop().submit([&] { return channel.bytes_sent(); }).get(),
              ::testing::AllOf(::testing::Gt(426U << 10), ::testing::Le(512U << 10)));

  children.at(0).set_auto_read(true);
  simulation.run_until([&] { return received.size() == 2'000'000; });
  EXPECT_EQ(received, text_of(2'000'000));
}

TEST_P(SimulatedTcp, PassesOnAHalfClose) {
  listen(add_echo);
  const Channel channel = connect().get();
  channel.write(bytes_of("last"));
  channel.shutdown_output().get();
  EXPECT_EQ(reason_of(channel), Errc::end_of_stream);
  EXPECT_EQ(received, "last");
  simulation.run_for(1s);
  EXPECT_EQ(client.open_sockets(), 0U);
  EXPECT_EQ(server.open_sockets(), 1U);
}

TEST_P(SimulatedTcp, SendsAFile) {
  const TemporaryFolder folder;
  const std::string path = folder.write("file", text_of(700'000));
  listen(collect());
  connect().get().write(FileRegion::open(path).value());
  simulation.run_until([&] { return received.size() == 700'000; });
  EXPECT_EQ(received, text_of(700'000));
}

TEST_P(SimulatedTcp, RefusesAPortThatNobodyListensOn) {
  EXPECT_EQ(failure_of(connect()), std::errc::connection_refused);
}

TEST_P(SimulatedTcp, HearsNothingFromAnAddressThatNobodyHas) {
  const Future<Channel> attempt = connect({.connect_timeout = {}}, "10.9.9.9:7");
  EXPECT_THAT(time_of([&] { attempt.wait(); }), is_between(127s, 128s));
  EXPECT_EQ(attempt.result().error(), std::errc::timed_out);
}

TEST_P(SimulatedTcp, RefusesToBindAPortInUseOrAnotherHostsAddress) {
  listen(add_echo);
  const auto bind = [&](const Address& address) {
    return failure_of(
        ServerBootstrap{}.group(server.loops()).child_handler(add_echo).bind(address));
  };
  EXPECT_EQ(bind(server.address(7)), std::errc::address_in_use);
  EXPECT_EQ(bind(client.address(8)), std::errc::address_not_available);
  EXPECT_THAT(bind(Address::unix_socket("@a").value()).message(),
              HasSubstr("a simulation has no Unix sockets"));
}

TEST_P(SimulatedTcp, KeepsLoopbackToItsOwnHost) {
  listen(add_echo);
  EXPECT_EQ(failure_of(connect({}, "localhost:7")), std::errc::connection_refused);
  const Channel own =
      Bootstrap{}.group(server.loops()).handler(collect()).connect("localhost", 7).get();
  EXPECT_EQ(own.local_address().host(), "127.0.0.1");
}

TEST_P(SimulatedTcp, ServesBothFamiliesOnOneListener) {
  SimulatedHost& dual = simulation.add_host("dual", {.addresses = {"fd00::9", "10.0.0.9"}});
  ServerBootstrap{}
      .group(dual.loops())
      .child_handler([&](Pipeline& pipeline) { children.push_back(pipeline.channel()); })
      .bind("::", 7)
      .get();
  EXPECT_EQ(connect({}, "dual:7").get().remote_address().to_string(), "10.0.0.9:7");
  simulation.run_for(1s);
  EXPECT_EQ(children.at(0).remote_address().host(), "::ffff:10.0.0.2");
}

TEST_P(SimulatedTcp, SpreadsConnectionsOverListenersThatShareAPort) {
  SimulatedHost& wide = simulation.add_host("wide", {.group = {.size = 2}});
  ServerBootstrap{}
      .group(wide.loops())
      .child_handler(add_echo)
      .bind_per_loop(wide.address(7))
      .get();
  for (int i = 0; i < 4; ++i) connect({}, "wide:7").get();
  simulation.run_for(1s);
  EXPECT_EQ(wide.loops()[0].stats().total_connections, 2U);
  EXPECT_EQ(wide.loops()[1].stats().total_connections, 2U);
}

TEST_P(SimulatedTcp, LetsConnectionsWaitWhileTheBacklogIsFull) {
  const Channel listener = listen(add_echo);
  listener.set_auto_read(false);
  listener.configure([](ChannelOptions& options) { options.socket.backlog = 1; }).get();
  const ReadPause pause = listener.pause_reading();
  const Channel first = connect().get();
  connect().get();
  simulation.run_for(1s);
  const Future<Channel> third = connect();
  EXPECT_FALSE(third.wait_for(5s));
  listener.close().get();
  EXPECT_EQ(reason_of(first), std::errc::connection_reset);
  EXPECT_EQ(failure_of(third), std::errc::connection_refused);
}

TEST_P(SimulatedTcp, ClosesAConnectionThatAListenersHandlerDrops) {
  struct Drop : InboundHandler<IncomingConnection> {
    void channel_read(Context&, IncomingConnection) override {}
  };
  ServerBootstrap{}
      .group(server.loops())
      .handler([](Pipeline& pipeline) { pipeline.add_last<Drop>(); })
      .child_handler(add_echo)
      .bind("0.0.0.0", 7)
      .get();
  EXPECT_EQ(reason_of(connect().get()), Errc::end_of_stream);
  EXPECT_EQ(server.open_sockets(), 1U);
}

TEST_P(SimulatedTcp, ResetsForACloseWithUnreadInput) {
  listen(collect(), {.auto_read = false});
  const Channel channel = connect().get();
  channel.write(bytes_of("unread"));
  simulation.run_for(1s);
  children.at(0).abort();
  EXPECT_EQ(reason_of(channel), std::errc::connection_reset);
}

TEST_P(SimulatedTcp, ResetsBothEndsOnRequest) {
  listen(add_echo);
  const Channel channel = connect().get();
  simulation.run_for(1s);
  simulation.reset_connections(client, server);
  EXPECT_EQ(reason_of(channel), std::errc::connection_reset);
  EXPECT_EQ(reason_of(children.at(0)), std::errc::connection_reset);
}

TEST_P(SimulatedTcp, ResetsAndRefusesByChance) {
  listen(add_echo);
  const Channel channel = connect().get();
  simulation.set_faults({.resets = 1, .refusals = 1});
  channel.write(bytes_of("x"));
  EXPECT_EQ(reason_of(channel), std::errc::connection_reset);
  EXPECT_EQ(reason_of(children.at(0)), std::errc::connection_reset);
  EXPECT_EQ(failure_of(connect()), std::errc::connection_refused);
}

TEST_P(SimulatedTcp, DeliversAfterAPartitionHasHealed) {
  listen(add_echo);
  const Channel channel = connect().get();
  simulation.partition(client, server);
  channel.write(bytes_of(text_of(100'000)));
  simulation.run_for(1min);
  EXPECT_EQ(received, "");
  simulation.heal(server, client);
  simulation.run_until([&] { return received.size() == 100'000; });
  EXPECT_EQ(received, text_of(100'000));
}

TEST_P(SimulatedTcp, AUserTimeoutAlsoBoundsKeepAliveAndAShutWindow) {
  listen(add_echo, {.auto_read = false});
  const Channel blocked = connect({.socket = {.user_timeout = 5s}}).get();
  blocked.write(bytes_of(std::string(1 << 20, 'x')));
  EXPECT_THAT(time_of([&] { EXPECT_EQ(reason_of(blocked), std::errc::timed_out); }),
              is_between(5s, 6s));

  const SocketOptions probing{.keep_alive = true, .keep_alive_idle = 5s, .user_timeout = 10s};
  const Channel idle = connect({.socket = probing}).get();
  simulation.partition(client, server);
  EXPECT_THAT(time_of([&] { EXPECT_EQ(reason_of(idle), std::errc::timed_out); }),
              is_between(79s, 81s));
}

TEST_P(SimulatedTcp, StaysPartedOnRequestBeyondAPartitionByChance) {
  listen(add_echo);
  simulation.set_faults({.partition_every = 1s, .max_partition = 1h});
  simulation.run_for(2s);
  simulation.set_faults({});
  simulation.partition(client, server);
  simulation.run_for(2h);
  EXPECT_EQ(failure_of(connect()), Errc::connect_timeout);
}

TEST_P(SimulatedTcp, GivesUpOnAPartitionThatLasts) {
  listen(add_echo);
  const Channel patient = connect().get();
  const Channel hasty = connect({.socket = {.user_timeout = 10s}}).get();
  const Channel watchful = connect({.socket = {.keep_alive = true,
                                               .keep_alive_idle = 30s,
                                               .keep_alive_interval = 5s,
                                               .keep_alive_probes = 2}})
                               .get();
  simulation.run_for(1h);
  simulation.partition(client, server);
  const Duration start = simulation.elapsed();
  const auto timed_out_after = [&](const Channel& channel) {
    EXPECT_EQ(reason_of(channel), std::errc::timed_out);
    return Duration(simulation.elapsed() - start);
  };
  patient.write(bytes_of("x"));
  hasty.write(bytes_of("x"));
  EXPECT_THAT(timed_out_after(hasty), is_between(10s, 10100ms));
  EXPECT_THAT(timed_out_after(watchful), is_between(10s, 41s));
  EXPECT_THAT(timed_out_after(patient), is_between(924s, 925s));
  // A side that sends nothing never learns.
  EXPECT_TRUE(children.at(0).is_open());
}

TEST_P(SimulatedTcp, SendsInTheTurnOnlyAsAReadinessBackEnd) {
  listen(add_echo);
  const Channel channel = connect().get();
  const auto sent_at_once = channel.loop().submit([&] {
    channel.write_and_flush(bytes_of("ping"));
    return channel.bytes_sent();
  });
  const bool is_readiness = GetParam() == IoStyle::readiness;
  EXPECT_EQ(sent_at_once.get(), is_readiness ? 4U : 0U);
  EXPECT_EQ(channel.loop().transport(), is_readiness ? Transport::epoll : Transport::io_uring);
}

TEST_P(SimulatedTcp, TakesInInputDuringAPauseOnlyAsACompletionBackEnd) {
  listen(collect());
  const Channel channel = connect().get();
  simulation.run_for(1s);
  ReadPause pause = children.at(0).pause_reading();
  channel.write(bytes_of("ping"));
  simulation.run_for(1s);
  EXPECT_EQ(timeline.contains("reads 4 bytes"), GetParam() == IoStyle::completion);
  EXPECT_EQ(received, "");
  pause.reset();
  simulation.run_until([&] { return received == "ping"; });
}

}  // namespace
}  // namespace seine::test
