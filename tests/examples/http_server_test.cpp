#include <csignal>

#include "support/certificates.hpp"
#include "support/program.hpp"

namespace seine::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

/// Sends `requests`, and gives all that comes back before the server closes.
std::string replies_to(const Server& server, std::string_view requests) {
  Peer peer = server.connect();
  peer.send(requests);
  peer.shutdown_output();
  return peer.receive_to_end();
}

std::string get(const std::string& target, const std::string& lines = {}) {
  return "GET " + target + " HTTP/1.1\r\nHost: h\r\n" + lines + "\r\n";
}

struct Frame {
  enum Type : std::uint8_t { data = 0, headers = 1, settings = 4, ping = 6, goaway = 7 };
  static constexpr std::uint8_t end_stream = 1;
  static constexpr std::uint8_t ack = 1;
  static constexpr std::uint8_t end_headers = 4;

  Type type;
  std::uint8_t flags = 0;
  std::uint32_t stream = 0;
  std::string payload = {};
};

void send_frame(Peer& peer, const Frame& frame) {
  Buffer wire;
  wire.write<std::uint32_t>(static_cast<std::uint32_t>(frame.payload.size() << 8 | frame.type));
  wire.write<std::uint8_t>(frame.flags).write<std::uint32_t>(frame.stream).write(frame.payload);
  peer.send(wire.view());
}

/// Skips the frames of other types, but answers a PING.
Frame next_frame(Peer& peer, Frame::Type type) {
  for (;;) {
    const Bytes head = Bytes::copy_of(peer.receive(9));
    Frame frame{.type = Frame::Type{head.peek<std::uint8_t>(3)},
                .flags = head.peek<std::uint8_t>(4),
                .stream = head.peek<std::uint32_t>(5),
                .payload = peer.receive(head.peek<std::uint32_t>() >> 8)};
    if (frame.type == type) return frame;
    if (frame.type == Frame::ping) send_frame(peer, {Frame::ping, Frame::ack, 0, frame.payload});
  }
}

using HttpServer = BackendTest;
SEINE_ON_EVERY_BACKEND(HttpServer);

TEST_P(HttpServer, AnswersPipelinedRequestsInOrder) {
  Server server("http_server", GetParam());
  const std::string replies = replies_to(
      server, get("/plaintext") + "POST /x HTTP/1.1\r\nHost: h\r\nContent-Length: 4\r\n\r\nbody" +
                  get("/files/none") + "CONNECT h:1 HTTP/1.1\r\nHost: h:1\r\n\r\n");
  EXPECT_THAT(
      replies.substr(0, replies.find("Hello, World!")),
      AllOf(StartsWith("HTTP/1.1 200 OK\r\n"), HasSubstr("\r\nContent-Type: text/plain\r\n"),
            HasSubstr("\r\nServer: Seine\r\n"), HasSubstr("\r\nContent-Length: 13\r\n"),
            ContainsRegex("\r\nDate: [^\r]+ GMT\r\n")));
  EXPECT_THAT(replies,
              ContainsRegex("World!HTTP/1.1 200 .*\r\n4\r\nbody\r\n0\r\n\r\nHTTP/1.1 200 .*"
                            "Hello from Seine.\nHTTP/1.1 501 "));
  server.stop();
  EXPECT_EQ(server.errors(), "");
}

TEST_P(HttpServer, LetsAPeerThatIsStillSendingReadItsRefusal) {
  Server server("http_server", GetParam());
  Peer peer = server.connect();
  peer.send("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: +5\r\n\r\n" + pattern(200'000));
  EXPECT_THAT(peer.receive_to_end(), StartsWith("HTTP/1.1 400 "));
  peer.close();
  server.stop();
}

TEST_P(HttpServer, ServesRangesOfTheFilesInItsRootAlone) {
  const TemporaryFolder folder;
  std::filesystem::create_directory(folder.path("root"));
  (void)folder.write("root/a b.txt", "0123456789");
  (void)folder.write("secret", "secret");
  Server server("http_server", GetParam(), {"--root", folder.path("root")});
  EXPECT_THAT(replies_to(server, get("/files/a%20b.txt", "Range: bytes=2-4\r\n")),
              AllOf(StartsWith("HTTP/1.1 206 "), EndsWith("\r\n\r\n234")));
  EXPECT_THAT(replies_to(server, get("/files/%2e%2e/secret")), StartsWith("HTTP/1.1 40"));
  server.stop();
}

TEST_P(HttpServer, GivesEachLoopsCounters) {
  Server server("http_server", GetParam(), {"--threads", "2"});
  const std::string request = get("/metrics");
  EXPECT_THAT(replies_to(server, request),
              AllOf(HasSubstr("\n# TYPE seine_connections_total counter\n"),
                    HasSubstr("\nseine_connections_total{loop=\"0\"} 1\n"),
                    HasSubstr("\nseine_connections_total{loop=\"1\"} 0\n")));
  server.stop();
}

TEST_P(HttpServer, FinishesAnExchangeUnderWayAtASignal) {
  Server server("http_server", GetParam());
  Peer idle = server.connect();
  Peer busy = server.connect();
  busy.send("PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 6\r\n\r\none");
  std::string reply;
  while (!reply.ends_with("one")) reply += busy.receive(1);
  server.signal(SIGTERM);
  EXPECT_EQ(idle.receive_to_end(), "");
  busy.send("two");
  EXPECT_THAT(busy.receive_to_end(), EndsWith("two\r\n0\r\n\r\n"));
  idle.close();
  busy.close();
  EXPECT_EQ(server.wait(), 0);
}

TEST_P(HttpServer, SendsGoawayAtASignalAndFinishesAStreamUnderWay) {
  Server server("http_server", GetParam());
  Peer peer = server.connect();
  peer.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
  send_frame(peer, {Frame::settings});
  // In HPACK: POST, http, / and the authority h.
  send_frame(peer, {Frame::headers, Frame::end_headers, 1, "\x83\x86\x84\x01\x01h"});
  send_frame(peer, {Frame::data, 0, 1, "one"});
  EXPECT_EQ(next_frame(peer, Frame::data).payload, "one");

  server.signal(SIGTERM);
  // A notice without a limit comes first, since requests may be on their way.
  Bytes goaway;
  do {
    goaway = Bytes::copy_of(next_frame(peer, Frame::goaway).payload);
    EXPECT_EQ(goaway.peek<std::uint32_t>(4), 0U) << "the error code";
  } while (goaway.peek<std::uint32_t>() == INT32_MAX);
  EXPECT_EQ(goaway.peek<std::uint32_t>(), 1U) << "the last stream";

  send_frame(peer, {Frame::data, Frame::end_stream, 1, "two"});
  Frame last = next_frame(peer, Frame::data);
  EXPECT_EQ(last.payload, "two");
  if (last.flags != Frame::end_stream) last = next_frame(peer, Frame::data);
  EXPECT_EQ(last.flags, Frame::end_stream);
  peer.receive_to_end();
  peer.close();
  EXPECT_EQ(server.wait(), 0);
  EXPECT_EQ(server.errors(), "");
}

TEST(HttpServerFlags, ABadOneGivesOneLineThatNamesTheCause) {
  Certificates files;
  Program("http_server", {"--root", "/nowhere"}).expect_failure("/nowhere");
  Program("http_server", {"--cert", "/nowhere.pem"}).expect_failure("/nowhere.pem");
  Program("http_server", {"--key", files.key}).expect_failure("--cert");
  Program("http_server", {"--cert", files.certificate, "--key", files.issue({}).key})
      .expect_failure("does not match");
}

}  // namespace
}  // namespace seine::test
