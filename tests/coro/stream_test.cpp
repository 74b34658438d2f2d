#include <optional>
#include <thread>
#include <variant>

#include <seine/testing/embedded_channel.hpp>

#include "coro/tasks.hpp"

namespace seine::test {
namespace {

/// The test owns the stream of a server's one child.
class Streams : public TaskTest {
 protected:
  void TearDown() override {
    stream.reset();
    TaskTest::TearDown();
  }

  Peer open(const StreamOptions& options = {}, ChannelOptions channel = {}) {
    channel.socket.send_buffer = 4096;
    const auto tail = [this, options](Pipeline& pipeline) {
      pipeline.add_last<LineDecoder>();
      stream.emplace(pipeline, options);
    };
    return join(listen(server(tail).child_options(channel)), 4096);
  }

  Future<Bytes> start_read() {
    return spawn(loop(), [this] { return stream->read(); });
  }

  Future<void> start_write(const std::string& text) {
    return spawn(loop(), [this, text] { return stream->write(Bytes::copy_of(text)); });
  }

  std::optional<Stream<Bytes>> stream;
  const std::string large = pattern(std::size_t{512} << 10);
};
SEINE_ON_EVERY_BACKEND(Streams);

TEST_P(Streams, GiveWhatCameBeforeTheFirstReadAndThenACleanEndAgainAndAgain) {
  Peer peer = open();
  peer.send("a\nb\n");
  peer.shutdown_output();
  settle();
  EXPECT_EQ(await(start_read()), "a");
  EXPECT_EQ(await(start_read()), "b");
  EXPECT_EQ(failure_of(start_read()), Errc::end_of_stream);
  EXPECT_EQ(failure_of(start_read()), Errc::end_of_stream);
}

TEST_P(Streams, GiveTheCauseOfAResetAfterTheMessagesBeforeIt) {
  Peer peer = open();
  peer.send("a\nb\n");
  EXPECT_EQ(await(start_read()), "a");
  peer.reset();
  until([&] { return !children[0].is_open(); });
  EXPECT_EQ(await(start_read()), "b");
  EXPECT_EQ(failure_of(start_read()), std::errc::connection_reset);
  EXPECT_EQ(failure_of(start_write("x")), std::errc::connection_reset);
}

TEST_P(Streams, DoNotTakeAnEndInsideAFrameForACleanOne) {
  const LogCapture log;
  Peer peer = open();
  peer.send("whole\nhal");
  peer.shutdown_output();
  EXPECT_EQ(await(start_read()), "whole");
  EXPECT_EQ(failure_of(start_read()), Errc::truncated_frame);
}

TEST_P(Streams, GiveADecodersErrorAndClose) {
  const LogCapture log;
  Peer peer = open();
  peer.send(std::string(9000, 'x') + "\nnext\n");
  EXPECT_EQ(failure_of(start_read()), Errc::frame_too_long);
  EXPECT_EQ(peer.receive_to_end(), "");
  EXPECT_EQ(failure_of(start_read()), Errc::frame_too_long);
}

TEST_P(Streams, DoNotTakeACloseOnThisSideForThePeersEnd) {
  Peer peer = open();
  const Future<Bytes> read = start_read();
  settle();
  stream->channel().close();
  EXPECT_EQ(failure_of(read), Errc::closed_channel);
  EXPECT_EQ(failure_of(start_write("x")), Errc::closed_channel);
}

TEST_P(Streams, StayOpenForAReplyAfterThePeersEnd) {
  Peer peer = open();
  peer.shutdown_output();
  EXPECT_EQ(failure_of(start_read()), Errc::end_of_stream);
  EXPECT_TRUE(sleeps());
  await(start_write("reply"));
  stream.reset();
  EXPECT_EQ(peer.receive_to_end(), "reply");
}

TEST_P(Streams, ReadOnAfterTheirOutputIsShutDown) {
  Peer peer = open();
  run([&]() -> Task<> {
    co_await stream->write(Bytes::from_static("ask"));
    EXPECT_TRUE(co_await stream->channel().shutdown_output());
    EXPECT_EQ(co_await stream->write(Bytes::from_static("more")), failure(Errc::closed_channel));
  });
  EXPECT_EQ(peer.receive_to_end(), "ask");
  peer.send("answer\n");
  EXPECT_EQ(await(start_read()), "answer");
}

TEST_P(Streams, LoseNothingToAReadThatIsCancelled) {
  Peer peer = open();
  const Future<Bytes> waiting = start_read();
  settle();
  // The message and the cancel reach it in one turn.
  peer.send("kept\n");
  waiting.cancel();
  settle();
  start_read().cancel();
  settle();
  EXPECT_EQ(await(start_read()), "kept");
}

TEST_P(Streams, LoseNothingToDeadlinesThatRaceWithMessages) {
  Peer peer = open();
  const Future<std::string> all = spawn(loop(), [&]() -> Task<std::string> {
    std::string text;
    while (true) {
      const Result<Bytes> line = co_await with_deadline(0s, stream->read());
      if (line) text += line->view();
      if (line == failure(Errc::end_of_stream)) co_return text;
    }
  });
  std::string sent;
  for (int i = 0; i < 300; ++i) {
    sent += std::to_string(i);
    peer.send(std::to_string(i) + "\n");
    for (int turn = 0; turn < i % 4; ++turn) loop().poll();
  }
  peer.shutdown_output();
  EXPECT_EQ(await(all), sent);
}

TEST_P(Streams, RefuseASecondReader) {
  Peer peer = open();
  const Future<Bytes> first = start_read();
  EXPECT_THAT(told(failure_of(start_read())), HasSubstr("already reading"));
  peer.send("a\n");
  EXPECT_EQ(await(first), "a");
}

TEST_P(Streams, WriteWithoutSuspendingWhileTheChannelIsWritable) {
  Peer peer = open();
  run([&]() -> Task<> {
    TaskGroup group;
    const Future<void> other = group.spawn(take_turns, 0);
    for (int i = 0; i < 100; ++i) EXPECT_TRUE(co_await stream->write(Bytes::from_static("x")));
    EXPECT_FALSE(other.is_done());
  });
  EXPECT_EQ(peer.receive(100), std::string(100, 'x'));
}

TEST_P(Streams, SuspendEveryWriterUntilThePeerHasRead) {
  for (const bool auto_flush : {true, false}) {
    Peer peer = open({}, {.auto_flush = auto_flush});
    const Future<void> first = start_write(large);
    const Future<void> second = start_write("end");
    EXPECT_TRUE(sleeps());
    EXPECT_FALSE(first.is_done() || second.is_done());
    EXPECT_TRUE(peer.receive(large.size() + 3) == large + "end");
    await(first);
    await(second);
  }
}

TEST_P(Streams, StillSendTheMessageOfACancelledWrite) {
  Peer peer = open();
  const Future<void> waiting = start_write(large);
  settle();
  waiting.cancel();
  start_write("end").cancel();
  EXPECT_TRUE(peer.receive(large.size() + 3) == large + "end");
}

TEST_P(Streams, FailAWaitingWriteWhenThePeerGoes) {
  Peer peer = open();
  const Future<void> waiting = start_write(large);
  settle();
  peer.reset();
  const Error error = failure_of(waiting);
  EXPECT_TRUE(error == std::errc::connection_reset || error == std::errc::broken_pipe)
      << error.message();
}

TEST_P(Streams, FailAWritePastTheCapAndNameTheOption) {
  const LogCapture log;
  Peer peer = open({}, {.max_pending_bytes = std::size_t{100} << 10});
  const Future<void> first = start_write(large);
  EXPECT_THAT(told(failure_of(start_write(large))), HasSubstr("max_pending_bytes"));
  EXPECT_THAT(told(failure_of(first)), HasSubstr("max_pending_bytes"));
}

TEST_P(Streams, DrainAndCloseWhenTheyGoThoughInputIsUnread) {
  Peer peer = open({.max_queued_messages = 2});
  for (int i = 0; i < 200; ++i) peer.send("unread\n");
  (void)stream->write(Bytes::copy_of(large));
  settle();
  stream.reset();
  EXPECT_TRUE(peer.receive_to_end() == large);
}

TEST_P(Streams, EndTheWaitsOfOtherTasksWhenTheyGo) {
  Peer peer = open();
  const Future<Bytes> read = start_read();
  const Future<void> write = start_write(large);
  settle();
  children[0].abort();
  stream.reset();
  EXPECT_EQ(failure_of(read), Errc::closed_channel);
  EXPECT_EQ(failure_of(write), Errc::closed_channel);
}

TEST_P(Streams, ThatTakeAnothersPlaceAreNotHeldByItsPause) {
  Peer peer = open({.max_queued_messages = 1});
  peer.send("a\nb\nc\n");
  settle();
  Stream<Bytes> old = std::move(*stream);
  old.detach();
  stream.emplace(old.channel().pipeline());
  EXPECT_EQ(await(start_read()), "b");
  EXPECT_EQ(run([&] { return old.read(); }), "a");
}

TEST_P(Streams, ThatTakeAnothersPlaceKnowOfAnEndThatItHasMet) {
  for (const Errc end : {Errc::end_of_stream, Errc::draining}) {
    Peer peer = open();
    end == Errc::draining ? (void)children.back().drain(1h) : peer.shutdown_output();
    EXPECT_EQ(failure_of(start_read()), end);
    stream->detach();
    stream.emplace(children.back().pipeline());
    settle();
    EXPECT_EQ(failure_of(start_read()), end);
    await(start_write("reply"));
    stream.reset();
    EXPECT_EQ(peer.receive_to_end(), "reply");
  }
}

TEST_P(Streams, RefuseUseAfterAMove) {
  Peer peer = open();
  const Stream<Bytes> taken = std::move(*stream);
  EXPECT_THAT(told(failure_of(start_read())), HasSubstr("moved from"));
  EXPECT_TRUE(taken.channel().is_open());
}

TEST_P(Streams, StopTheProgramWhenUsedOffTheirLoop) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Peer peer = open();
  EXPECT_DEATH(std::thread([&] { (void)stream->write(Bytes()); }).join(),
               "Stream::write was called off its event loop");
}

TEST_P(Streams, PushBackOnAPeerWhileNobodyReads) {
  Peer peer = open();
  std::string lines;
  for (int i = 0; i < 64; ++i) lines += std::string(3999, 'x') + "\n";
  std::size_t sent = 0;
  for (int refusals = 0; refusals < 20; loop().poll(1ms)) {
    const std::size_t count = peer.send_some(std::string_view(lines).substr(sent % lines.size()));
    refusals = count == 0 ? refusals + 1 : 0;
    sent += count;
    ASSERT_LT(sent, std::size_t{64} << 20);
  }
  run([&]() -> Task<> {
    for (; sent >= 4000; sent -= 4000) EXPECT_EQ((co_await stream->read()).value().size(), 3999U);
  });
}

TEST_P(Streams, FailAtAMessageOfAnotherType) {
  const LogCapture log;
  std::optional<Stream<int>> numbers;
  Peer peer = join(listen(server([&](Pipeline& pipeline) {
    pipeline.add_last<OnBytes>([](Context& ctx, Bytes data) { ctx.fire_channel_read(data); });
    numbers.emplace(pipeline);
  })));
  peer.send("x");
  EXPECT_THAT(told(failure_of(spawn(loop(), [&] { return numbers->read(); }))),
              HasSubstr("reached the tail"));
}

/// Counts the messages that pass it.
struct Tally : InboundHandler<Message> {
  explicit Tally(int& total) : count(total) {}

  void channel_read(Context& ctx, Message message) override {
    ++count;
    ctx.fire_channel_read(std::move(message));
  }

  int& count;
};

/// How many of 100 ten-byte lines a stream has been given after each of its first reads.
std::vector<int> lines_decoded(const StreamOptions& options, int reads) {
  int count = 0;
  std::optional<EmbeddedChannel> channel;
  std::optional<Stream<Bytes>> stream;
  channel.emplace([&](Pipeline& pipeline) {
    pipeline.add_last<LineDecoder>();
    pipeline.add_last<Tally>(count);
    stream.emplace(pipeline, options);
  });
  std::string lines;
  for (int i = 0; i < 100; ++i) lines += "0123456789\n";
  channel->write_inbound(Bytes::copy_of(lines));
  std::vector<int> counts{count};
  for (int i = 0; i < reads; ++i) {
    spawn(channel->loop(), [&] { return stream->read(); });
    channel->run_pending_tasks();
    counts.push_back(count);
  }
  return counts;
}

TEST(StreamQueue, PausesAtItsCountAndResumesAtHalf) {
  EXPECT_THAT(lines_decoded({.max_queued_messages = 4}, 4), ElementsAre(4, 4, 6, 6, 8));
}

TEST(StreamQueue, PausesAtItsBytesAndResumesAtHalf) {
  EXPECT_THAT(lines_decoded({.max_queued_bytes = 55}, 4), ElementsAre(6, 6, 6, 6, 10));
}

TEST(StreamQueue, TakesAMessageThatIsLargerThanItsLimit) {
  EXPECT_THAT(lines_decoded({.max_queued_bytes = 1}, 2), ElementsAre(1, 2, 3));
}

TEST(StreamQueue, RefusesALimitOfZero) {
  EXPECT_THAT(told(error_of([] { lines_decoded({.max_queued_messages = 0}, 0); })),
              HasSubstr("max_queued_messages must be at least 1"));
  EXPECT_THAT(told(error_of([] { lines_decoded({.max_queued_bytes = 0}, 0); })),
              HasSubstr("max_queued_bytes must be at least 1"));
}

TEST(StreamQueue, DoesNotKeepALargeBlockForASmallMessage) {
  EmbeddedChannel channel;
  Stream<Bytes> stream(channel.pipeline());
  channel.write_inbound(Bytes::copy_of(std::string(65536, 'x')).slice(0, 10));
  const Future<Bytes> read = spawn(channel.loop(), [&] { return stream.read(); });
  channel.run_pending_tasks();
  EXPECT_LT(read.get().footprint(), 1024U);
}

struct Tick {};

TEST(StreamTypes, AVariantCarriesSeveralMessagesAndEventsInOrder) {
  using In = std::variant<int, std::string, Tick>;
  EmbeddedChannel channel([](Pipeline& pipeline) {
    serve(pipeline, [](Stream<In, std::variant<int, std::string>> peer) -> Task<> {
      while (const Result<In> message = co_await peer.read()) {
        co_await peer.write(static_cast<int>(message->index()));
        co_await yield();
      }
      co_await peer.write(std::string("bye"));
    });
  });
  channel.pipeline().fire_channel_read(std::string("text"));
  channel.pipeline().fire_user_event_triggered(Tick());
  channel.pipeline().fire_channel_read(5);
  channel.end_inbound();
  for (const int index : {1, 2, 0}) EXPECT_EQ(channel.read_outbound<int>(), index);
  EXPECT_EQ(channel.read_outbound<std::string>(), "bye");
}

TEST(StreamTypes, MessageCarriesAny) {
  EmbeddedChannel channel([](Pipeline& pipeline) {
    serve(pipeline, [](Stream<Message> peer) -> Task<> {
      while (auto message = co_await peer.read()) co_await peer.write(std::move(*message));
    });
  });
  channel.write_inbound(5);
  channel.write_inbound(std::string("text"));
  EXPECT_EQ(channel.read_outbound<int>(), 5);
  EXPECT_EQ(channel.read_outbound<std::string>(), "text");
}

/// An aggregate that owns something: what GCC 12 would destroy twice as a temporary.
struct Parcel {
  std::shared_ptr<int> contents;
};

TEST(StreamTypes, AnAggregateWithANameIsWrittenOnce) {
  const auto contents = std::make_shared<int>(1);
  EmbeddedChannel channel([&](Pipeline& pipeline) {
    serve(pipeline, [&](Stream<Parcel> peer) -> Task<> {
      Parcel parcel{contents};
      co_await peer.write(parcel);
      co_await peer.write(moved(parcel));
      EXPECT_FALSE(parcel.contents);
    });
  });
  channel.run_pending_tasks();
  EXPECT_EQ(contents.use_count(), 3);
  while (channel.read_outbound<Parcel>()) continue;
  EXPECT_EQ(contents.use_count(), 1);
}

}  // namespace
}  // namespace seine::test
