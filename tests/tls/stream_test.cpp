// What passes through an established connection, and how it ends; in memory.

#include <random>

#include "rig.hpp"
#include "support/program.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kib = 1024;

std::size_t count_records(Bytes wire) {
  std::size_t count = 0;
  for (; !wire.empty(); ++count) wire.skip(std::size_t{5} + wire.peek<std::uint16_t>(3));
  return count;
}

FileRegion region_of(std::string_view contents) {
  return FileRegion::of(temporary_file(contents)).value();
}

TEST(TlsWrite, SmallWritesShareARecordAndEachCompletes) {
  Pair pair;
  Journal journal({});
  pair.server.wire.block_outbound(true);
  for (const char* text : {"a", "b", "c", ""}) {
    pair.server.ctx->write(bytes_of(text), journal.completion(text));
  }
  pair.server.wire.run_pending_tasks();
  EXPECT_EQ(journal.take(), "");
  pair.server.wire.block_outbound(false);
  EXPECT_EQ(journal.take(), "a ok, b ok, c ok,  ok");
  const Bytes wire = pair.server.wire.read_outbound_bytes();
  EXPECT_EQ(count_records(wire), 1);
  pair.client.wire.write_inbound(wire);
  EXPECT_EQ(pair.client.data, "abc");
  EXPECT_EQ(pair.server.wire.channel().pending_bytes(), 0);
}

TEST(TlsWrite, AnyMixArrivesWholeAndCompletesInOrderHoweverItIsCut) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Side server(serving(server_context(
        {.max_version = seed % 2 == 0 ? tls::Version::tls_1_3 : tls::Version::tls_1_2})));
    Side client(calling());
    if (seed % 3 != 0) exchange(client, server);
    std::string expected;
    std::vector<int> asked;
    std::vector<int> completed;
    for (int i = 0; i < 24; ++i) {
      constexpr std::array<std::size_t, 6> bounds{1, 10, 300, 17 * kib, 40 * kib, 400 * kib};
      const std::string text = pattern(random() % bounds[random() % bounds.size()], seed + 1);
      expected += text;
      Completion done;
      if (random() % 2 == 0) {
        asked.push_back(i);
        done = [&, i](const Result<void>& outcome) { completed.push_back(outcome ? i : -1); };
      }
      server.ctx->write(random() % 6 == 0 ? Message(region_of(text)) : Message(bytes_of(text)),
                        std::move(done));
      if (random() % 4 == 0) server.wire.block_outbound(random() % 2 == 0);
    }
    server.wire.close();
    server.wire.block_outbound(false);
    while (client.is_open()) {
      client.send_to(server);
      Bytes wire = server.wire.read_outbound_bytes();
      ASSERT_FALSE(wire.empty());
      while (!wire.empty()) {
        const std::size_t most = random() % 2 == 0 ? 7 : 40 * kib;
        client.wire.write_inbound(wire.take(std::min(wire.size(), 1 + random() % most)));
      }
    }
    EXPECT_TRUE(client.data == expected);
    EXPECT_EQ(completed, asked);
    EXPECT_THAT(client.events, ElementsAre("finished"));
    EXPECT_EQ(server.error() + client.error(), "");
  }
}

TEST(TlsWrite, WritesBeforeTheHandshakeWaitAndCountTowardTheCap) {
  Journal journal({});
  Side client(calling(), {.max_pending_bytes = 256 * kib});
  EXPECT_EQ(count_records(client.wire.read_outbound_bytes()), 1);
  client.write(std::string(100 * kib, 'x'), journal.completion("first"));
  EXPECT_FALSE(client.wire.channel().is_writable());
  EXPECT_GE(client.wire.channel().pending_bytes(), 100 * kib);
  for (int i = 0; i < 3; ++i) client.write(std::string(100 * kib, 'x'));
  EXPECT_EQ(client.wire.channel().close_reason(), Errc::write_queue_full);
  EXPECT_THAT(journal.take(), HasSubstr("max_pending_bytes"));
  EXPECT_EQ(client.wire.read_outbound_bytes(), "");
}

TEST(TlsWrite, AWriteLargerThanTheCapIsEncryptedAsThePeerTakesIt) {
  struct Meter : OutboundHandler<Bytes> {
    void write(Context& ctx, Bytes data, Completion&& done) override {
      count += data.size();
      ctx.write(std::move(data), std::move(done));
    }
    std::size_t count = 0;
  };
  Pair pair(serving(), calling(), {.max_pending_bytes = 512 * kib});
  const Meter& ciphertext = pair.server.wire.pipeline().add_first<Meter>();
  const std::string text = pattern(2048 * kib);
  pair.server.wire.block_outbound(true);
  pair.server.write(text);
  EXPECT_LT(ciphertext.count, 240 * kib);
  pair.server.wire.block_outbound(false);
  pair.run();
  EXPECT_TRUE(pair.client.data == text);
  EXPECT_TRUE(pair.server.wire.channel().is_writable());
}

TEST(TlsWrite, ACapThatLeavesTheChannelOpenRefusesWholeWritesAndNoRecord) {
  for (unsigned seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Pair pair(serving(), calling(), {.max_pending_bytes = 128 * kib, .close_on_overflow = false});
    std::string accepted;
    pair.server.wire.block_outbound(true);
    if (seed % 2 == 0) pair.server.ctx->write(region_of(accepted = pattern(500 * kib)));
    // Ever smaller ones, so that the queue ends up full to the brim.
    for (std::size_t most = 40 * kib; most > 0; most = most * 15 / 16) {
      const std::string text = pattern(1 + random() % most, seed + 1);
      pair.server.ctx->write(bytes_of(text), [&, text](const Result<void>& outcome) {
        if (outcome) accepted += text;
      });
      if (random() % 2 == 0) pair.server.wire.run_pending_tasks();
    }
    pair.server.wire.close();
    pair.server.wire.block_outbound(false);
    pair.run();
    EXPECT_EQ(pair.server.error() + pair.client.error(), "");
    EXPECT_TRUE(pair.client.data == accepted);
    EXPECT_THAT(pair.client.events, ElementsAre("finished"));
  }
}

TEST(TlsWrite, WritesAndACloseWaitForTheRestOfATicketThatSpansRecords) {
  // A ticket holds the client's certificate.
  Certificates own;
  std::string names = "DNS:first";
  while (names.size() < 20 * kib) names += ",DNS:" + std::string(60, 'x');
  const Identity large = own.issue({.names = names});
  for (const std::string text : {"", "hello"}) {
    for (const bool rest_comes : {true, false}) {
      Side server(serving(server_context({.client_ca_file = own.ca})));
      Side client(
          calling(client_context({.certificate_file = large.certificate, .key_file = large.key})));
      client.send_to(server);
      server.send_to(client);
      client.send_to(server);
      Bytes tickets = server.wire.read_outbound_bytes();
      client.wire.write_inbound(tickets.take(std::size_t{5} + tickets.peek<std::uint16_t>(3)));
      if (!text.empty()) client.write(text);
      client.wire.close();
      ASSERT_TRUE(client.is_open()) << client.error();
      rest_comes ? client.wire.write_inbound(tickets) : client.wire.advance(31s);
      exchange(client, server);
      EXPECT_FALSE(client.is_open());
      EXPECT_EQ(client.errors.empty(), rest_comes);
      EXPECT_EQ(server.data, rest_comes ? text : "");
      EXPECT_EQ(server.events.size(), rest_comes ? 1 : 0);
    }
  }
}

TEST(TlsWrite, WithoutAutoFlushWritesWaitForAFlush) {
  Pair pair(serving(), calling(), {.auto_flush = false});
  pair.server.ctx->write(bytes_of("a"));
  pair.server.ctx->write(region_of("b"));
  pair.run();
  EXPECT_EQ(pair.client.data, "");
  pair.server.ctx->flush();
  pair.run();
  EXPECT_EQ(pair.client.data, "ab");
}

TEST(TlsWrite, AFileThatShrinksFailsTheChannelWithoutCloseNotify) {
  Pair pair;
  Journal journal({});
  const FileRegion region = region_of(pattern(600 * kib));
  ASSERT_EQ(::ftruncate(region.file().get(), 300 * kib), 0);
  pair.server.ctx->write(region, journal.completion("file"));
  pair.server.write("after", journal.completion("after"));
  pair.run();
  EXPECT_THAT(pair.server.errors, ElementsAre(Errc::file_truncated));
  EXPECT_THAT(journal.take(), ::testing::Not(HasSubstr(" ok")));
  EXPECT_FALSE(pair.server.is_open());
  pair.client.wire.end_inbound();
  EXPECT_THAT(pair.client.events, ElementsAre("broken"));
}

TEST(TlsWrite, NothingButCiphertextPasses) {
  Pair other_type;
  other_type.server.wire.write_outbound(std::string("secret"));
  EXPECT_THAT(other_type.server.errors, ElementsAre(Errc::unsupported_message));
  EXPECT_FALSE(other_type.server.is_open());
  EXPECT_FALSE(other_type.server.wire.read_outbound());

  Pair removed;
  removed.server.wire.pipeline().remove<tls::ServerHandler>();
  removed.server.write("secret");
  EXPECT_THAT(removed.server.error(), HasSubstr("the TLS handler was removed"));
  EXPECT_FALSE(removed.server.wire.read_outbound());
}

TEST(TlsWrite, APeerThatStopsReadingAFileMeetsTheStallTimeout) {
  Pair pair(serving(), calling(), {.stop_reading_above = 512 * kib});
  pair.server.wire.block_outbound(true);
  pair.server.wire.write_outbound(region_of(pattern(1024 * kib)));
  EXPECT_TRUE(pair.server.ctx->is_reading_paused());
  pair.server.wire.advance(59s);
  EXPECT_TRUE(pair.server.is_open());
  pair.server.wire.advance(2s);
  EXPECT_THAT(pair.server.errors, ::testing::Contains(Errc::write_stalled));
  EXPECT_FALSE(pair.server.is_open());
}

TEST(TlsWrite, ManyTinyWritesStopTheReadingAsALargeOneDoes) {
  Pair pair(serving(), calling(), {.stop_reading_above = 512 * kib});
  pair.server.wire.block_outbound(true);
  pair.server.write(pattern(300 * kib));
  for (int i = 0; i < 6000; ++i) pair.server.ctx->write(bytes_of("x"));
  pair.server.wire.run_pending_tasks();
  EXPECT_TRUE(pair.server.ctx->is_reading_paused());
}

TEST(TlsRead, DeliversEachRecordOfAReadInMemoryOfItsOwnSize) {
  Pair pair;
  pair.server.wire.pipeline().add_after<OnBytes>(
      pair.server.wire.pipeline().context<tls::ServerHandler>(), [](Context& ctx, Bytes data) {
        EXPECT_LT(data.footprint(), std::max(kib, 4 * data.size()));
        ctx.fire_channel_read(std::move(data));
      });
  const std::string full(16 * kib, 'd');
  for (const char* text : {"a", "b", "c", full.c_str()}) pair.client.write(text);
  pair.run();
  EXPECT_TRUE(pair.server.data == "abc" + full);
  EXPECT_EQ(pair.server.reads, 4);
}

TEST(TlsRead, APauseHoldsBackRecordsAndTheEndBehindThem) {
  Pair pair;
  ReadPause pause;
  pair.server.on_read = [&](Context& ctx) { pause = ctx.pause_reading(); };
  for (const char* text : {"a", "b"}) pair.client.write(text);
  pair.client.wire.close();
  pair.run();
  pair.server.wire.end_inbound();
  for (const char* expected : {"a", "ab"}) {
    EXPECT_EQ(pair.server.data, expected);
    EXPECT_TRUE(pair.server.is_open());
    pause.reset();
    pair.server.wire.run_pending_tasks();
  }
  EXPECT_THAT(pair.server.events, ElementsAre("finished"));
}

TEST(TlsRead, WithoutAutoReadTheHandshakeRunsAndDataWaitsForARead) {
  Side server(serving(), {.auto_read = false});
  Side client(calling());
  client.write("with the handshake");
  exchange(client, server);
  EXPECT_TRUE(server.handshake);
  EXPECT_EQ(server.data, "");
  server.ctx->read();
  server.wire.run_pending_tasks();
  EXPECT_EQ(std::exchange(server.data, {}), "with the handshake");

  for (const char* text : {"in halves", "unasked"}) {
    client.write(text);
    Bytes record = client.wire.read_outbound_bytes();
    server.wire.write_inbound(record.take(9));
    server.wire.write_inbound(record);
  }
  EXPECT_EQ(server.data, "");
  server.ctx->read();
  server.wire.run_pending_tasks();
  EXPECT_EQ(server.data, "in halves");
}

TEST(TlsRead, AfterADamagedRecordOnlyTheAlertLeavesAndNothingIsRead) {
  Pair neighbour;
  Pair pair;
  pair.client.write("damaged");
  Buffer wire(pair.client.wire.read_outbound_bytes());
  wire.span().back() ^= std::byte{1};
  pair.client.write("sound");
  pair.server.wire.write_inbound(wire.write(pair.client.wire.read_outbound_bytes()).freeze());
  EXPECT_THAT(pair.server.errors, ElementsAre(Errc::tls_error));
  EXPECT_EQ(pair.server.data, "");
  EXPECT_THAT(pair.server.events, ElementsAre("broken"));
  const Bytes last = pair.server.wire.read_outbound_bytes();
  EXPECT_EQ(count_records(last), 1);
  pair.client.wire.write_inbound(last);
  EXPECT_EQ(pair.client.error(), "TLS: the peer sent the alert: bad record mac");

  neighbour.client.write("alive");
  neighbour.run();
  EXPECT_EQ(neighbour.server.data, "alive");
}

TEST(TlsEnd, CloseNotifyEndsTheInputAndIsAnswered) {
  Pair pair;
  pair.client.wire.pipeline().shutdown_output();
  pair.run();
  EXPECT_THAT(pair.server.events, ElementsAre("finished"));
  EXPECT_EQ(pair.server.wire.channel().close_reason(), Errc::end_of_stream);
  EXPECT_THAT(pair.client.events, ElementsAre("OutputShutdown", "finished"));
  EXPECT_EQ(pair.server.error() + pair.client.error(), "");
}

TEST(TlsEnd, AReplyCanFollowThePeersCloseNotify) {
  for (const auto version : {tls::Version::tls_1_2, tls::Version::tls_1_3}) {
    for (const bool half_closure : {false, true}) {
      Side server(serving(server_context({.max_version = version})),
                  {.allow_half_closure = half_closure});
      OpenHold hold = half_closure ? OpenHold() : server.ctx->hold_open();
      Side client(calling());
      // It has to wait for the handshake.
      client.wire.pipeline().shutdown_output();
      exchange(client, server);
      ASSERT_EQ(server.events.size(), half_closure ? 2 : 1);
      EXPECT_EQ(server.events[0], "InputShutdown");
      EXPECT_TRUE(server.ctx->has_peer_finished());
      server.write("reply");
      half_closure ? server.ctx->shutdown_output() : hold.reset();
      exchange(client, server);
      EXPECT_EQ(client.data, "reply");
      EXPECT_EQ(client.events.back(), "finished");
      EXPECT_EQ(server.events.back(), "finished");
    }
  }
}

TEST(TlsEnd, AnEndWithoutCloseNotifyIsATruncation) {
  Pair pair;
  pair.client.write("some");
  pair.run();
  pair.server.wire.end_inbound();
  EXPECT_EQ(pair.server.data, "some");
  EXPECT_THAT(pair.server.errors, ElementsAre(Errc::truncated_stream));
  EXPECT_THAT(pair.server.events, ElementsAre("broken"));
}

TEST(TlsEnd, NoCloseNotifyFollowsBrokenOutputOrAnAbort) {
  Pair pair;
  pair.server.ctx->break_output();
  pair.server.wire.close();
  EXPECT_EQ(pair.server.wire.read_outbound_bytes(), "");
  pair.client.wire.pipeline().abort();
  EXPECT_FALSE(pair.client.send_to(pair.server));
}

TEST(TlsEnd, AnAbortFailsHeldWritesAndLetsAWaitingCloseSucceed) {
  Journal journal({});
  Side client(calling());
  client.write("early", journal.completion("write"));
  client.ctx->close(journal.completion("close"));
  client.wire.run_pending_tasks();
  EXPECT_EQ(journal.take(), "");
  client.ctx->abort();
  client.wire.run_pending_tasks();
  EXPECT_EQ(journal.take(), "write the channel is closed, close ok");
}

TEST(TlsEnd, APeerThatStallsTheShutdownMeetsTheCloseTimeout) {
  for (const std::size_t size : {std::size_t{0}, 900 * kib}) {
    Journal journal({});
    Pair pair;
    pair.server.wire.block_outbound(true);
    pair.server.write(std::string(size, 'x'));
    pair.server.ctx->close(journal.completion("close"));
    pair.server.wire.advance(29s);
    EXPECT_TRUE(pair.server.is_open());
    pair.server.wire.advance(2s);
    EXPECT_FALSE(pair.server.is_open());
    EXPECT_THAT(journal.take(), HasSubstr("close_timeout"));
  }
}

TEST(TlsEnd, APeerThatFinishesAndTakesNothingCannotKeepTheChannelOpen) {
  Pair pair;
  pair.server.wire.block_outbound(true);
  pair.server.write(pattern(400 * kib));
  pair.client.wire.pipeline().shutdown_output();
  pair.run();
  pair.server.wire.advance(59s);
  EXPECT_TRUE(pair.server.is_open());
  pair.server.wire.advance(2s);
  EXPECT_THAT(pair.server.errors, ::testing::Contains(Errc::write_stalled));
  EXPECT_FALSE(pair.server.is_open());
}

TEST(TlsEnd, TheCloseAtThePeersEndSendsWritesThatWereNeverFlushed) {
  for (const bool written_after_the_end : {false, true}) {
    Pair pair(serving(), calling(), {.auto_flush = false});
    OpenHold hold = pair.server.ctx->hold_open();
    if (!written_after_the_end) pair.server.ctx->write(region_of("reply"));
    pair.client.wire.pipeline().shutdown_output();
    pair.run();
    if (written_after_the_end) pair.server.ctx->write(region_of("reply"));
    hold.reset();
    pair.run();
    EXPECT_EQ(pair.client.data, "reply");
    EXPECT_FALSE(pair.server.is_open());
  }
}

TEST(TlsEnd, ACloseThatBypassesTheHandlerSendsHeldBytesButNeverPassesHalfAFileOffAsWhole) {
  for (const bool as_file : {false, true}) {
    const std::string text = pattern(900 * kib);
    Journal journal({});
    Pair pair([&](Pipeline& p) {
      add_probe(p, journal, "head");
      serving()(p);
    });
    pair.server.wire.block_outbound(true);
    pair.server.wire.write_outbound(as_file ? Message(region_of(text)) : Message(bytes_of(text)));
    pair.server.wire.pipeline().context("head").close();
    pair.server.wire.block_outbound(false);
    pair.run();
    if (pair.client.is_open()) pair.client.wire.end_inbound();
    EXPECT_EQ(pair.client.data == text, !as_file);
    EXPECT_THAT(pair.client.events, ElementsAre(as_file ? "broken" : "finished"));
  }
}

TEST(TlsEnd, OneConnectionCanCarryAnother) {
  const auto twice = [](const Initializer& add) { return [add](Pipeline& p) { add(p), add(p); }; };
  Pair pair(twice(serving()), twice(calling()));
  pair.client.write("inner");
  pair.client.wire.close();
  pair.run();
  EXPECT_EQ(pair.server.data, "inner");
  EXPECT_THAT(pair.server.events, ElementsAre("finished"));
}

}  // namespace
}  // namespace seine::test
