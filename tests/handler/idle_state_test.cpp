#include <gmock/gmock.h>

#include <seine/testing/embedded_channel.hpp>

#include "support/probe.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

struct IdleStates : ::testing::Test {
  void add(const IdleStateOptions& options) {
    channel.pipeline().add_first<IdleStateHandler>(options);
  }

  std::string after(Duration span) {
    channel.advance(span);
    return journal.take();
  }

  Journal journal{{"event"}};
  EmbeddedChannel channel;
  Probe& probe = add_probe(channel.pipeline(), journal, "A");
};

// T2, T3
TEST_F(IdleStates, FireAfterEachPeriodAndNeverClose) {
  add({.reader_idle = 10s, .writer_idle = 14s, .all_idle = 17s});
  EXPECT_EQ(after(10s - 1ns), "");
  EXPECT_EQ(after(1ns), "A event reader first");
  EXPECT_EQ(
      after(19s),
      "A event writer first, A event all first, A event reader repeat, A event writer repeat");
  EXPECT_TRUE(channel.channel().is_open());
}

// T3
TEST_F(IdleStates, ReadRestartsReaderAndAllButNotWriter) {
  add({.reader_idle = 10s, .writer_idle = 11s, .all_idle = 12s});
  after(13s);
  channel.write_inbound(bytes_of("x"));
  EXPECT_EQ(after(10s - 1ns), "A event writer repeat");
  EXPECT_EQ(after(2s + 1ns), "A event reader first, A event all first");
}

// T3
TEST_F(IdleStates, WriteRestartsWriterAndAllButNotReader) {
  add({.reader_idle = 10s, .writer_idle = 11s, .all_idle = 12s});
  after(13s);
  channel.write_outbound(bytes_of("x"));
  EXPECT_EQ(after(11s - 1ns), "A event reader repeat");
  EXPECT_EQ(after(1s + 1ns), "A event writer first, A event all first");
}

// T3
TEST_F(IdleStates, MessagesOfAnyTypeCountAndPassUnchanged) {
  add({.reader_idle = 10s, .writer_idle = 10s});
  after(9s);
  channel.write_inbound(std::string("in"));
  channel.write_outbound(std::string("out"), journal.completion("write"));
  EXPECT_EQ(after(9s), "write ok");
  EXPECT_EQ(channel.read_inbound<std::string>(), "in");
  EXPECT_EQ(channel.read_outbound<std::string>(), "out");
}

// T3
TEST_F(IdleStates, BurstWithoutDataIsNoActivity) {
  add({.reader_idle = 10s});
  after(9s);
  channel.pipeline().fire_channel_read_complete();
  EXPECT_EQ(after(1s), "A event reader first");
}

// T3
TEST_F(IdleStates, WriteCountsWhenItFinishes) {
  add({.writer_idle = 10s});
  channel.block_outbound(true);
  after(5s);
  channel.write_outbound(bytes_of("x"));
  EXPECT_EQ(after(7s), "A event writer first");
  channel.block_outbound(false);
  EXPECT_EQ(after(10s - 1ns), "");
  EXPECT_EQ(after(1ns), "A event writer first");
}

// T2
TEST_F(IdleStates, PeriodsOfZeroOrLessAreOffAndTheLeastIsAMillisecond) {
  add({.reader_idle = 1ns, .writer_idle = 0s, .all_idle = -1s});
  EXPECT_EQ(after(1ms - 1ns), "");
  EXPECT_EQ(after(1ns), "A event reader first");
}

TEST_F(IdleStates, LongestPeriodDoesNotOverflow) {
  after(1s);
  add({.reader_idle = std::chrono::hours::max()});
  EXPECT_EQ(after(1'000'000h), "");
}

// T2
TEST_F(IdleStates, StartWhenAddedAndStopWhenRemoved) {
  after(7s);
  add({.reader_idle = 10s, .writer_idle = 10s + 1ns, .all_idle = 11s});
  probe.on("event", [](Context& ctx) { ctx.pipeline().remove<IdleStateHandler>(); });
  EXPECT_EQ(after(9s), "");
  EXPECT_EQ(after(1h), "A event reader first");
}

// T2
TEST_F(IdleStates, StopOnInactive) {
  add({.reader_idle = 10s, .writer_idle = 10s, .all_idle = 10s});
  channel.pipeline().fire_channel_inactive();
  EXPECT_EQ(after(1h), "");
}

// T2, X4
TEST_F(IdleStates, StopWhileACloseDrains) {
  add({.reader_idle = 1s, .writer_idle = 1s});
  channel.block_outbound(true);
  channel.write_outbound(bytes_of("x"), journal.completion("write"));
  channel.close();
  EXPECT_EQ(after(10s), "");
}

TEST_F(IdleStates, WriteMayFinishAfterTheHandlerHasGone) {
  add({.writer_idle = 10s});
  Probe& holder = channel.pipeline().add_first<Probe>(journal, "H").keep("write");
  channel.write_outbound(bytes_of("x"), journal.completion("write"));
  channel.pipeline().remove<IdleStateHandler>();
  channel.run_pending_tasks();
  holder.held.at(0).finish();
  EXPECT_EQ(after(1h), "write ok");
}

// Pitfall: encoder error
TEST_F(IdleStates, WatchingAWriteDoesNotHideItsFailure) {
  add({.writer_idle = 10s});
  channel.pipeline().add_first<LengthFieldEncoder>(LengthFieldOptions{.max_length = 1});
  EXPECT_EQ(error_of([&] { channel.write_outbound(bytes_of("xx")); }), Errc::frame_too_long);
}

// X3
TEST_F(IdleStates, ReaderAndAllRestDuringAPauseAndThenStartAfresh) {
  add({.reader_idle = 10s, .writer_idle = 30s, .all_idle = 11s});
  ReadPause pause = channel.channel().pause_reading();
  EXPECT_EQ(after(35s), "A event writer first");
  pause.reset();
  EXPECT_EQ(after(10s - 1ns), "");
  EXPECT_EQ(after(1s + 1ns), "A event reader first, A event all first");
}

struct IdleOutput : IdleStates {
  /// Queues two writes that pass the handler as one.
  void start_long_write(bool observe_output) {
    add({.writer_idle = 10s, .all_idle = 10s + 1ns, .observe_output = observe_output});
    channel.pipeline().add_first<Probe>(Named{"H"}, journal, "H").keep("write");
    channel.write_outbound(bytes_of("whole"), [](const Result<void>&) {});
    after(1s);
  }

  void send_a_part() { channel.pipeline().context("H").write_and_flush(bytes_of("part")); }
};

// T6
TEST_F(IdleOutput, ProgressSuppressesRepeatsButNotTheFirst) {
  start_long_write(true);
  send_a_part();
  EXPECT_EQ(after(10s), "A event writer first, A event all first");
  send_a_part();
  EXPECT_EQ(after(10s), "");
  EXPECT_EQ(after(10s), "A event writer repeat, A event all repeat");
}

// T6
TEST_F(IdleOutput, ProgressIsIgnoredByDefault) {
  start_long_write(false);
  after(10s);
  send_a_part();
  EXPECT_EQ(after(10s), "A event writer repeat, A event all repeat");
}

// T6
TEST_F(IdleOutput, GrowingQueueIsNoProgress) {
  start_long_write(true);
  channel.block_outbound(true);
  after(10s);
  send_a_part();
  EXPECT_EQ(after(10s), "A event writer repeat, A event all repeat");
}

using IdleSocket = BackendTest;
SEINE_ON_EVERY_BACKEND(IdleSocket);

// T2
TEST_P(IdleSocket, ClientStartsOnceConnectedAndSendsHeartbeats) {
  Journal journal({"active", "event"});
  ManualLoop loop(loop_options());
  PeerListener listener;
  const Channel client = loop.run_until(
      Bootstrap{}
          .group(loop)
          .handler([&](Pipeline& p) {
            p.add_last<IdleStateHandler>(IdleStateOptions{.writer_idle = 1ms});
            add_probe(p, journal, "A").on("event", [](Context& ctx) { ctx.write(bytes_of(".")); });
          })
          .connect(listener.address()));
  EXPECT_EQ(listener.accept(&loop).receive(3), "...");
  EXPECT_THAT(journal.take(), ::testing::StartsWith("A active, A event writer first"));
  client.abort();
}

}  // namespace
}  // namespace seine::test
