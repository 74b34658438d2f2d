#include <gmock/gmock.h>
#include <malloc.h>

#include <seine/compress/handlers.hpp>
#include <seine/handler/chunked_write.hpp>
#include <seine/testing/embedded_channel.hpp>

#include "compress/reference.hpp"
#include "support/log_capture.hpp"
#include "support/probe.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace compress;
using ::testing::HasSubstr;

/// A compressor, and behind it a probe that takes errors.
struct Rig {
  explicit Rig(Format format = Format::gzip, const ChannelOptions& options = {})
      : channel([&](Pipeline& p) { p.add_last<CompressHandler>(CompressOptions{format}); },
                options),
        probe(add_probe(channel.pipeline(), journal, "A").keep("error")) {}

  void write(std::string_view text, const std::string& name = {}) {
    pipeline().write(bytes_of(text), name.empty() ? Completion() : journal.completion(name));
  }

  Pipeline& pipeline() const { return channel.pipeline(); }

  /// All that has been sent, after the automatic flush.
  const std::string& wire() {
    channel.run_pending_tasks();
    return sent += channel.read_outbound_bytes().view();
  }

  Journal journal{{"error"}};
  std::string sent;
  EmbeddedChannel channel;
  Probe& probe;
};

void expect_unfinished(Format format, const std::string& stream, const std::string& text) {
  const Expanded expanded = expand_all({.format = format}, stream);
  EXPECT_TRUE(expanded.text == text) << expanded.text.size() << " bytes, of " << text.size();
  EXPECT_EQ(expanded.error, Errc::truncated_frame);
}

struct Compressing : ::testing::TestWithParam<Format> {
  const Format format = GetParam();
};
SEINE_IN_EVERY_FORMAT(Compressing);

TEST_P(Compressing, SyncsOncePerFlush) {
  Rig rig(format);
  Compressor expected({.format = format});
  for (const char* word : {"one ", "two ", "", "three"}) rig.write(word);
  const std::string first = squeeze(expected, "one two three", Flush::sync);
  EXPECT_EQ(rig.wire(), first);
  rig.pipeline().flush();
  EXPECT_EQ(rig.wire(), first);
}

TEST_P(Compressing, FinishesOnCloseShutdownAndRemoval) {
  const std::vector<std::function<void(Pipeline&)>> endings{
      [](Pipeline& p) { p.close(); }, [](Pipeline& p) { p.shutdown_output(); },
      [](Pipeline& p) { p.remove<CompressHandler>(); },
      [](Pipeline& p) { p.shutdown_output(), p.close(); }};
  const std::vector<std::string> parts{"a", prose(2000), "b", prose(300'000), "c", pattern(5000)};
  for (const auto& end : endings) {
    for (const std::size_t count : {std::size_t{0}, parts.size()}) {
      Rig rig(format);
      std::string text;
      for (const std::string& part : std::span(parts).first(count)) text += part, rig.write(part);
      end(rig.pipeline());
      EXPECT_TRUE(unpack(format, rig.wire()) == text) << &end - endings.data() << ' ' << count;
      EXPECT_EQ(rig.journal.take(), "");
    }
  }
}

TEST_P(Compressing, LeavesTheStreamUnfinishedOnAbort) {
  Rig rig(format);
  rig.write("sent", "first");
  rig.wire();
  rig.write("lost", "second");
  rig.pipeline().abort();
  expect_unfinished(format, rig.wire(), "sent");
  EXPECT_EQ(rig.journal.take(), "first ok, second " + Error(Errc::closed_channel).message());
}

TEST(CompressHandler, FinishesWhenThePeersStreamEnds) {
  Rig rig(Format::gzip, {.auto_flush = false});
  rig.write("reply");
  EXPECT_EQ(rig.wire(), "");
  rig.channel.end_inbound();
  EXPECT_EQ(unpack(Format::gzip, rig.wire()), "reply");
}

TEST(CompressHandler, LeavesTheStreamUnfinishedAfterAnUnhandledError) {
  EmbeddedChannel channel([](Pipeline& p) { p.add_last<CompressHandler>(); });
  channel.pipeline().write(bytes_of("part"));
  channel.pipeline().fire_exception_caught(Errc::illegal_state);
  EXPECT_EQ(error_of([&] { channel.run_pending_tasks(); }), Errc::illegal_state);
  expect_unfinished(Format::gzip, std::string(channel.read_outbound_bytes().view()), "part");
}

TEST(CompressHandler, CompletesWritesInOrderOnceTheyCanBeRestored) {
  Rig rig;
  rig.channel.block_outbound(true);
  rig.write("one", "1");
  rig.write(prose(300'000), "2");
  rig.write("three");
  rig.wire();
  rig.write("", "3");
  rig.wire();
  EXPECT_EQ(rig.journal.take(), "");
  rig.channel.block_outbound(false);
  expect_unfinished(Format::gzip, rig.wire(), "one" + prose(300'000) + "three");
  EXPECT_EQ(rig.journal.take(), "1 ok, 2 ok, 3 ok");
}

TEST(CompressHandler, FailsWritesAfterTheEndOfTheStream) {
  Rig rig;
  rig.write("watched", "1");
  rig.write("unwatched");
  rig.pipeline().flush();
  rig.pipeline().shutdown_output();
  rig.write("late");
  rig.write("late", "2");
  const std::string closed = Error(Errc::closed_channel).message();
  EXPECT_EQ(rig.journal.take(), "1 ok, A error " + closed + ", 2 " + closed);
}

TEST(CompressHandler, RaisesTheLossOfAHeldWriteThatNobodyWatches) {
  Rig rig;
  rig.write("watched", "1");
  rig.write("unwatched");
  rig.pipeline().abort();
  rig.wire();
  const std::string closed = Error(Errc::closed_channel).message();
  EXPECT_EQ(rig.journal.take(), "1 " + closed + ", A error " + closed);

  Rig flushed;
  flushed.write("unwatched");
  flushed.wire();
  flushed.pipeline().abort();
  flushed.wire();
  EXPECT_EQ(flushed.journal.take(), "");
}

TEST(CompressHandler, CountsWhatItHoldsAgainstTheMarks) {
  // Above the size at which it compresses without waiting for a flush.
  Rig rig(Format::zstd, {.high_water_mark = 1 << 20});
  const Channel& channel = rig.channel.channel();
  rig.write("12345");
  EXPECT_EQ(channel.pending_bytes(), 5U);
  int writes = 0;
  for (; channel.is_writable() && writes < 100; ++writes) rig.write(std::string(1 << 16, '\0'));
  EXPECT_EQ(writes, 16);
  rig.wire();
  EXPECT_EQ(channel.pending_bytes(), 0U);
  EXPECT_TRUE(channel.is_writable());
}

TEST(CompressHandler, ObeysTheCapButForTheLargestMessage) {
  const LogCapture quiet;
  Rig rig(Format::gzip, {.max_pending_bytes = 1 << 16});
  rig.write(pattern(400'000), "large");
  rig.wire();
  EXPECT_EQ(rig.journal.take(), "large ok");
  for (int i = 0; i < 1000; ++i) rig.write("", "empty");
  rig.wire();
  EXPECT_EQ(rig.channel.channel().close_reason(), Errc::write_queue_full);
  EXPECT_FALSE(rig.journal.has("ok"));
  EXPECT_TRUE(rig.journal.has("empty " + Error(Errc::closed_channel).message()));
}

TEST(CompressHandler, KeepsARefusedWriteOutOfTheStream) {
  Rig rig(Format::gzip, {.low_water_mark = 500,
                         .high_water_mark = 1000,
                         .max_pending_bytes = 1000,
                         .close_on_overflow = false});
  rig.write(prose(900));
  rig.write(prose(900));
  rig.write(prose(900));
  rig.write(prose(900), "fourth");
  EXPECT_THAT(rig.journal.take(), HasSubstr("max_pending_bytes"));
  // Without a completion, the refusal is raised.
  rig.write(prose(900));
  EXPECT_THAT(rig.journal.take(), HasSubstr("max_pending_bytes"));
  rig.pipeline().close();
  EXPECT_EQ(unpack(Format::gzip, rig.wire()), prose(900) + prose(900) + prose(900));
}

TEST(CompressHandler, LeavesTheStreamUnfinishedAfterASourceFailsWhoeverTakesTheError) {
  Journal journal{{"error"}};
  EmbeddedChannel channel([&](Pipeline& p) {
    p.add_last<CompressHandler>();
    p.add_last<ChunkedWriteHandler>();
    add_probe(p, journal, "A").keep("error");
  });
  channel.write_outbound(ChunkedSource([first = true](std::size_t) mutable -> Result<Chunk> {
    if (std::exchange(first, false)) return Chunk(bytes_of("half"));
    return failure(Errc::file_truncated);
  }));
  EXPECT_FALSE(channel.channel().is_open());
  expect_unfinished(Format::gzip, std::string(channel.read_outbound_bytes().view()), "half");
}

TEST(CompressHandler, SendsNothingAfterAPartWasLost) {
  Rig rig;
  Probe& below = rig.pipeline().add_first<Probe>(rig.journal, "B").keep("write");
  rig.write("one", "1");
  rig.wire();
  below.held.at(0).finish(failure({Errc::rejected, "no"}));
  rig.write("two", "2");
  EXPECT_EQ(rig.journal.take(), "1 no, 2 a part of the compressed stream was lost: no");
  rig.pipeline().shutdown_output();
  EXPECT_EQ(below.held.size(), 1U);
}

TEST(CompressHandler, KeepsTheStreamWholeWhateverHappensInsideItsFlush) {
  for (const int action : {0, 1, 2}) {
    // The header takes the output over a mark that the input stays below.
    Rig rig(Format::gzip, {.low_water_mark = 5, .high_water_mark = 10});
    rig.probe.on("writability", [&](Context& ctx) {
      rig.probe.on("writability", {});
      rig.write("two");
      if (action == 1) ctx.close();
      if (action == 2) ctx.pipeline().remove<CompressHandler>();
    });
    rig.write("one");
    const Expanded expanded = expand_all({}, rig.wire());
    EXPECT_EQ(expanded.text, "onetwo") << action;
    EXPECT_EQ(expanded.error.has_value(), action == 0);
  }
}

TEST(CompressHandler, LetsPlainWritesFollowItsRemoval) {
  Rig rig;
  rig.write("packed", "1");
  rig.pipeline().remove<CompressHandler>();
  rig.write("plain", "2");
  EXPECT_EQ(rig.wire(), pack(Format::gzip, "packed") + "plain");
  EXPECT_EQ(rig.journal.take(), "1 ok, 2 ok");
}

TEST(CompressHandler, RefusesAFileRegion) {
  Rig rig;
  rig.pipeline().write(FileRegion::open(SEINE_TEST_DATA_DIR "/netty/README.md").value());
  EXPECT_THAT(rig.journal.take(), HasSubstr("cannot compress a FileRegion"));
}

TEST_P(Compressing, HasNoLibraryStateWhileIdle) {
  EmbeddedChannel channel;
  const auto allocated = [] { return ::mallinfo2().uordblks + ::mallinfo2().hblkhd; };
  const std::size_t before = allocated();
  if (before == 0) GTEST_SKIP() << "a sanitizer has replaced malloc";
  channel.pipeline().add_last<DecompressHandler>(DecompressOptions{.format = format});
  channel.pipeline().add_last<CompressHandler>(CompressOptions{.format = format});
  channel.pipeline().flush();
  EXPECT_LT(allocated(), before + 2048);
}

struct CompressedSocket : SocketTest {
  static void add_both(Pipeline& pipeline, Format format) {
    pipeline.add_last<DecompressHandler>(DecompressOptions{.format = format});
    pipeline.add_last<CompressHandler>(CompressOptions{.format = format});
  }

  static Initializer echo(Format format) {
    return [format](Pipeline& p) { add_both(p, format), add_echo(p); };
  }

  const LogCapture log;
};
SEINE_ON_EVERY_BACKEND(CompressedSocket);

TEST_P(CompressedSocket, EchoesBetweenTwoPipelines) {
  const std::string text = prose(300'000);
  for (const Format format : formats) {
    received.clear();
    const Channel listener = listen(server(echo(format)));
    const Bootstrap bootstrap = client([&](Pipeline& p) {
      add_both(p, format);
      p.add_last<OnBytes>([this](Context&, Bytes data) { received += data.view(); });
    });
    const Channel channel = await(bootstrap.connect(listener.local_address()));
    channel.write(bytes_of(text));
    until([&] { return received.size() >= text.size(); });
    EXPECT_TRUE(received == text) << to_string(format);
    await(channel.close());
    await(children.back().close_future());
  }
  EXPECT_THAT(log.lines(), ::testing::IsEmpty());
}

TEST_P(CompressedSocket, BadStreamFailsThatChannelAlone) {
  const Channel listener = listen(server(echo(Format::gzip)));
  Peer good = join(listener);
  Peer bad = join(listener);
  bad.send(pack(Format::zstd, "ping"));
  await(children[1].close_future());
  EXPECT_EQ(children[1].close_reason()->message(), "not a gzip stream: it looks like zstd");
  good.send(pack(Format::gzip, "ping"));
  good.shutdown_output();
  EXPECT_EQ(expand_all({}, good.receive_to_end()).text, "ping");
}

TEST_P(CompressedSocket, ThePeersHalfCloseFinishesTheReply) {
  Peer peer = join(listen(server(echo(Format::brotli))));
  peer.send(pack(Format::brotli, "ping"));
  peer.shutdown_output();
  EXPECT_EQ(unpack(Format::brotli, peer.receive_to_end()), "ping");
}

TEST_P(CompressedSocket, DrainFinishesTheStream) {
  Peer peer = join(listen(server(echo(Format::zstd))));
  children[0].write(bytes_of("bye"));
  (void)children[0].drain(patience);
  EXPECT_EQ(unpack(Format::zstd, peer.receive_to_end()), "bye");
}

TEST_P(CompressedSocket, LoopShutdownFinishesTheStream) {
  Peer peer = join(listen(server(echo(Format::zstd)).child_options({.auto_flush = false})));
  children[0].write(bytes_of("bye"));
  loop().shutdown_gracefully();
  EXPECT_EQ(unpack(Format::zstd, peer.receive_to_end()), "bye");
}

TEST_P(CompressedSocket, AbortNeverFinishesTheStreamEvenIfMuchIsHeld) {
  Peer peer = join(
      listen(server(echo(Format::zstd))
                 .child_options({.socket = {.send_buffer = 1 << 20}, .high_water_mark = 1 << 20})));
  children[0].write(bytes_of(pattern(270'000)));
  (void)children[0].abort();
  EXPECT_EQ(unpack(Format::zstd, peer.receive_to_end()), std::nullopt);
}

// Pitfall: decompression
TEST_P(CompressedSocket, BombWaitsForAPeerThatDoesNotRead) {
  std::size_t inflated = 0;
  const auto initializer = [&](Pipeline& p) {
    p.add_last<DecompressHandler>(DecompressOptions{.format = Format::zstd, .max_ratio = 1 << 20});
    p.add_last<CompressHandler>(CompressOptions{.format = Format::gzip, .level = 0});
    p.add_last<OnBytes>([&](Context& ctx, Bytes data) {
      inflated += data.size();
      ctx.write(std::move(data));
    });
  };
  const Channel listener =
      listen(server(initializer).child_options({.socket = {.send_buffer = 1 << 16}}));
  Peer peer = join(listener, 1 << 16);
  const std::string frame = pack(Format::zstd, std::string(1 << 20, '\0'));
  std::string bomb;
  for (int i = 0; i < 64; ++i) bomb += frame;
  peer.send(bomb);
  until([&] { return children[0].pending_bytes() > 1 << 20; });
  settle();
  EXPECT_TRUE(children[0].is_open());
  EXPECT_LT(inflated, 4U << 20);
  EXPECT_EQ(peer.receive(5 << 20).size(), 5U << 20);
  await(children[0].abort());
  settle();
}

TEST_P(CompressedSocket, StartsAgainAfterAFlushBeforeTheConnect) {
  PeerListener listener;
  const Bootstrap bootstrap = client([this](Pipeline& p) {
    p.add_last<CompressHandler>();
    p.write_and_flush(bytes_of("early"), [this](const Result<void>& outcome) {
      events.emplace_back(outcome ? "sent" : "failed");
    });
    p.write(bytes_of("queued"));
  });
  const Channel channel = await(bootstrap.connect(listener.address()));
  Peer peer = listener.accept(&loop());
  (void)channel.close();
  EXPECT_EQ(unpack(Format::gzip, peer.receive_to_end()), "queued");
  EXPECT_THAT(events, ::testing::ElementsAre("failed"));
}

}  // namespace
}  // namespace seine::test
