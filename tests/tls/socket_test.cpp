// TLS over real sockets.

#include "support/socket_test.hpp"

#include <malloc.h>

#include "rig.hpp"
#include "support/log_capture.hpp"
#include "support/program.hpp"

namespace seine::test {
namespace {

constexpr std::size_t mib = std::size_t{1} << 20;

/// Zero under a sanitizer, which has an allocator of its own.
std::ptrdiff_t heap_in_use() {
  const auto heap = ::mallinfo2();
  return sanitized ? 0 : static_cast<std::ptrdiff_t>(heap.uordblks + heap.hblkhd);
}

struct TlsSocket : SocketTest {
  Channel start(const Initializer& after_tls) {
    return listen(server([=, secure = serving()](Pipeline& p) {
      secure(p);
      after_tls(p);
    }));
  }

  Future<Channel> dial(const Address& address, const Initializer& after_tls) {
    return client([=, secure = calling(context)](Pipeline& p) {
             secure(p);
             after_tls(p);
           })
        .connect(address);
  }

  static Initializer recording(Seen& seen) {
    return [&seen](Pipeline& p) { p.add_last<Recorder>(seen); };
  }

  tls::ClientContext context = client_context();
  Seen at_server;
  Seen at_client;
  Journal journal{{}};
};
SEINE_ON_EVERY_BACKEND(TlsSocket);

TEST_P(TlsSocket, ALargeWriteBeforeTheHandshakeAndACloseDeliverEverythingFirst) {
  const std::string text = pattern(6 * mib);
  const Channel channel =
      await(dial(start(recording(at_server)).local_address(), recording(at_client)));
  channel.write(bytes_of(text), [&](const Result<void>& outcome) {
    journal.note(outcome && clients[0].bytes_sent() > 6 * mib ? "sent" : "not sent");
  });
  await(channel.close());
  until([&] { return !at_server.events.empty(); });
  EXPECT_EQ(journal.take(), "sent");
  EXPECT_TRUE(at_server.data == text);
  EXPECT_THAT(at_server.events, ElementsAre("finished"));
  EXPECT_EQ(at_server.error() + at_client.error(), "");
}

TEST_P(TlsSocket, AFileToASlowPeerTakesLittleMemoryAndKeepsItsPlace) {
  constexpr std::size_t size = 64 * mib;
  Descriptor file = temporary_file();
  ASSERT_EQ(::ftruncate(file.get(), size), 0);
  const FileRegion region = FileRegion::of(std::move(file)).value();
  std::size_t count = 0;
  ReadPause pause;
  const Channel listener = start([&](Pipeline& p) {
    p.write(bytes_of("<"));
    p.write(region, journal.completion("file"));
    p.write(bytes_of(">"));
    p.write(Bytes(), journal.completion("empty"));
  });
  await(dial(listener.local_address(), [&](Pipeline& p) {
    p.add_last<OnBytes>([&](Context& ctx, Bytes data) {
      if (count == 0) received += data.view().front();
      count += data.size();
      if (count == size + 2) received += data.view().back();
      if (count % (4 * mib) < data.size() && count < size / 2) pause = ctx.pause_reading();
    });
  }));
  until([&] { return count > 0; });
  const std::ptrdiff_t before = heap_in_use();
  while (count < size + 2) {
    until([&] { return pause || count == size + 2; });
    for (int i = 0; i < 8; ++i) settle();
    ASSERT_LT(heap_in_use() - before, std::ptrdiff_t{4} << 20);
    ASSERT_LT(children[0].pending_bytes(), mib / 2);
    ASSERT_FALSE(pause && journal.has("file"));
    pause.reset();
  }
  EXPECT_EQ(received, "<>");
  EXPECT_EQ(journal.take(), "file ok, empty ok");
}

TEST_P(TlsSocket, AnIdleConnectionHoldsNoBuffers) {
  if (sanitized) GTEST_SKIP() << "the heap cannot be measured";
  constexpr std::ptrdiff_t pairs = 32;
  const Address address = start(add_echo).local_address();
  const auto add_pair = [&] {
    at_client.data.clear();
    await(dial(address, recording(at_client))).write(bytes_of("ping"));
    until([&] { return at_client.data == "ping"; });
  };
  add_pair();
  const std::ptrdiff_t before = heap_in_use();
  for (int i = 0; i < pairs; ++i) add_pair();
  // OpenSSL's own state takes most of this. Any one buffer for a record would add 16 KiB.
  EXPECT_LT((heap_in_use() - before) / pairs, 52 * 1024);
}

TEST_P(TlsSocket, PeersThatVanishAreNotLoggedAndOneThatFailsLeavesItsNeighboursAlone) {
  const LogCapture log;
  const Channel listener = start(add_echo);
  const Channel neighbour = await(dial(listener.local_address(), recording(at_client)));
  neighbour.write(bytes_of("a"));
  until([&] { return at_client.data == "a"; });
  join(listener).close();
  until([&] { return !children[1].is_open(); });
  EXPECT_EQ(children[1].close_reason(), Errc::truncated_stream);
  EXPECT_THAT(log.lines(), IsEmpty());

  Peer plain = join(listener);
  plain.send("GET / HTTP/1.1\r\n\r\n");
  EXPECT_EQ(plain.receive_to_end(), "");
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("plain HTTP")));

  neighbour.write(bytes_of("b"));
  until([&] { return at_client.data == "ab"; });
  neighbour.abort();
  until([&] { return !children[0].is_open(); });
  EXPECT_EQ(children[0].close_reason(), Errc::truncated_stream);
  EXPECT_EQ(log.lines().size(), 1);
}

TEST_P(TlsSocket, APeerThatLeavesDuringAFileFailsTheWriteWithoutASignal) {
  const FileRegion region = FileRegion::of(temporary_file(std::string(16 * mib, 'x'))).value();
  at_client.on_read = [](Context& ctx) { ctx.abort(); };
  const Channel listener = start([&](Pipeline& p) { p.write(region, journal.completion("file")); });
  await(dial(listener.local_address(), recording(at_client)));
  until([&] { return journal.has("file"); });
  EXPECT_THAT(journal.take(), ::testing::ContainsRegex("reset|broken pipe"));
}

TEST_P(TlsSocket, SessionsAreKeptByPort) {
  const Initializer secure = serving();
  const Address first = listen(server(secure)).local_address();
  const Address second = listen(server(secure)).local_address();
  const auto resumes = [&](const Address& address) {
    at_client = {};
    await(dial(address, recording(at_client))).shutdown_output();
    until([&] { return at_client.events.size() == 2; });
    return at_client.handshake.value().is_resumed;
  };
  EXPECT_FALSE(resumes(first));
  EXPECT_FALSE(resumes(second));
  EXPECT_TRUE(resumes(first));
}

TEST_P(TlsSocket, AFailedConnectFailsTheWritesThatWait) {
  const PeerListener refusing(std::nullopt);
  const auto write = [&](Pipeline& p) { p.write(bytes_of("x"), journal.completion("write")); };
  EXPECT_EQ(failure_of(dial(refusing.address(), write)), std::errc::connection_refused);
  until([&] { return journal.has("write"); });
  EXPECT_FALSE(journal.has(" ok"));
}

}  // namespace
}  // namespace seine::test
