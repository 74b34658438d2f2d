// Both versions on one port.

#include <seine/http/aggregator.hpp>
#include <seine/tls/handler.hpp>
#include <seine/websocket/server.hpp>

#include "http2/serving.hpp"
#include "support/certificates.hpp"
#include "support/socket_test.hpp"

namespace seine::test::h2 {
namespace {

using namespace std::chrono_literals;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

const http2::ServerOptions undated{.http = {.add_date = false}};

/// Answers with the request's body, or `hi`.
struct Site : InboundHandler<http::Request> {
  void channel_read(Context& ctx, http::Request whole) override {
    whole.body.empty() ? say_hi(ctx) : ctx.write(http::Response{.body = std::move(whole.body)});
  }
};

void add_site(Pipeline& p) {
  p.add_last<http::RequestAggregator>();
  p.add_last<Site>();
}

void add_negotiator(Pipeline& p) { p.add_last<http2::Negotiator>(add_site, undated); }

std::string first_request(FramePeer& client) {
  return preface + settings() + client.headers(1, request("GET", "/"), end_stream);
}

std::string output_of(EmbeddedChannel& channel) {
  return std::string(channel.read_outbound_bytes().view());
}

TEST(Http2Negotiator, GoesByTheFirstBytesWhereverTheyAreSplit) {
  for (std::size_t cut = 1; cut <= preface.size(); ++cut) {
    for (const bool is_new : {true, false}) {
      FramePeer client;
      EmbeddedChannel channel(add_negotiator);
      const std::string input =
          is_new ? first_request(client) : "PRI / HTTP/1.1\r\nHost: h\r\n\r\n";
      channel.write_inbound(bytes_of(input.substr(0, cut)));
      channel.write_inbound(bytes_of(input.substr(cut)));
      const std::string output = output_of(channel);
      EXPECT_THAT(is_new ? text_of(client.parse(output)) : output,
                  EndsWith(is_new ? hi(1) : ok("hi")));
      EXPECT_EQ(channel.pipeline().find<http2::Negotiator>(), nullptr);
    }
  }
}

TEST(Http2Negotiator, ReadsByItselfUntilItHasChosen) {
  EmbeddedChannel channel(add_negotiator, {.auto_read = false});
  for (const char byte : preface + settings()) channel.write_inbound(bytes_of({&byte, 1}));
  EXPECT_THAT(text_of(FramePeer().parse(output_of(channel))), EndsWith("SETTINGS ack"));
}

TEST(Http2Negotiator, ClosesOnAClientThatIsSilentOrSlow) {
  for (const auto& [input, limit] : {std::pair("", 60s), std::pair("PRI", 30s)}) {
    EmbeddedChannel channel(add_negotiator);
    if (*input != '\0') channel.write_inbound(bytes_of(input));
    channel.advance(limit - 1s);
    EXPECT_TRUE(channel.channel().is_open());
    channel.advance(1s);
    EXPECT_FALSE(channel.channel().is_open());
  }
}

TEST(Http2Negotiator, ClosesAtOnceIfTheInputEndsBeforeItHasChosen) {
  EmbeddedChannel channel(add_negotiator, {.allow_half_closure = true});
  channel.end_inbound();
  channel.run_pending_tasks();
  EXPECT_FALSE(channel.channel().is_open());
  EXPECT_EQ(output_of(channel), "");
}

TEST(Http2Negotiator, InADrainClosesOnAClientThatIsSilentForTheGrace) {
  EmbeddedChannel channel(add_negotiator);
  channel.channel().drain(1min);
  channel.advance(999ms);
  EXPECT_TRUE(channel.channel().is_open());
  channel.advance(1ms);
  EXPECT_FALSE(channel.channel().is_open());
  EXPECT_EQ(output_of(channel), "");
}

TEST(Http2Negotiator, InADrainServesAClientThatHadNotBegunItsHandshakeAndSendsItAway) {
  const Certificates files;
  const tls::ServerContext context(
      {.certificate_file = files.certificate, .key_file = files.key, .alpn = {"h2", "http/1.1"}});
  for (const bool is_new : {true, false}) {
    EmbeddedChannel server([&](Pipeline& p) {
      p.add_last<tls::ServerHandler>(context);
      add_negotiator(p);
    });
    server.channel().drain(1min);
    server.advance(999ms);
    EmbeddedChannel client([&](Pipeline& p) {
      p.add_last<tls::ClientHandler>(
          tls::ClientContext({.ca_file = files.ca, .alpn = {is_new ? "h2" : "http/1.1"}}),
          "localhost");
    });
    FramePeer peer;
    client.write_outbound(bytes_of(is_new ? first_request(peer) : get("/")));
    for (Bytes flight; server.channel().is_open() && client.channel().is_open() &&
                       !(flight = client.read_outbound_bytes()).empty();) {
      server.write_inbound(flight);
      client.write_inbound(server.read_outbound_bytes());
    }
    std::string reply;
    while (const auto piece = client.read_inbound<Bytes>()) reply += piece->view();
    if (is_new) {
      EXPECT_THAT(text_of(peer.parse(reply)),
                  ::testing::AllOf(::testing::HasSubstr("GOAWAY 2147483647"), EndsWith(hi(1))));
    } else {
      EXPECT_EQ(reply, ok("hi", closing));
    }
    server.advance(1s);
    EXPECT_FALSE(server.channel().is_open());
  }
}

TEST(Http2Negotiator, ClosesIfItsInitializerThrows) {
  EmbeddedChannel channel([](Pipeline& p) {
    p.add_last<http2::Negotiator>([](Pipeline&) { throw std::runtime_error("no handlers"); });
  });
  EXPECT_THROW(channel.write_inbound(bytes_of(get("/"))), std::runtime_error);
  EXPECT_FALSE(channel.channel().is_open());
}

TEST(Http2Negotiator, LetsAWebSocketUpgradeThrough) {
  struct Echo : InboundHandler<websocket::Text> {
    void channel_read(Context& ctx, websocket::Text text) override { ctx.write(std::move(text)); }
  };
  const Initializer handlers = [](Pipeline& p) {
    p.add_last<websocket::ServerHandler>();
    p.add_last<Echo>();
  };
  EmbeddedChannel channel([&](Pipeline& p) { p.add_last<http2::Negotiator>(handlers); });
  channel.write_inbound(bytes_of(get("/",
                                     "Connection: Upgrade\r\nUpgrade: websocket\r\n"
                                     "Sec-WebSocket-Version: 13\r\n"
                                     "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n")));
  EXPECT_THAT(output_of(channel), StartsWith("HTTP/1.1 101 "));
  channel.write_inbound(bytes_of({"\x81\x82\0\0\0\0hi", 8}));
  EXPECT_EQ(output_of(channel), "\x81\x02hi");
}

TEST(Http2Negotiator, GoesByAlpnBehindTlsAndTellsTheHandlersOfOneStart) {
  const Certificates files;
  const tls::ServerContext context(
      {.certificate_file = files.certificate, .key_file = files.key, .alpn = {"h2", "http/1.1"}});
  for (const std::vector<std::string>& offer :
       std::vector<std::vector<std::string>>{{"http/1.1", "h2"}, {"http/1.1"}, {}}) {
    Journal journal({"active"});
    EmbeddedChannel server([&](Pipeline& p) {
      p.add_last<tls::ServerHandler>(context);
      p.add_last<http2::Negotiator>(
          [&](Pipeline& later) {
            add_probe(later, journal, "site");
            add_site(later);
          },
          undated);
    });
    EmbeddedChannel client([&](Pipeline& p) {
      p.add_last<tls::ClientHandler>(tls::ClientContext({.ca_file = files.ca, .alpn = offer}),
                                     "localhost");
    });
    FramePeer peer;
    const bool is_new = offer.size() == 2;
    client.write_outbound(bytes_of(is_new ? first_request(peer) : get("/")));
    for (Bytes flight; !(flight = client.read_outbound_bytes()).empty();) {
      server.write_inbound(flight);
      client.write_inbound(server.read_outbound_bytes());
    }
    std::string reply;
    while (const auto piece = client.read_inbound<Bytes>()) reply += piece->view();
    EXPECT_THAT(is_new ? text_of(peer.parse(reply)) : reply, EndsWith(is_new ? hi(1) : ok("hi")));
    EXPECT_EQ(journal.take(), "site active");
  }
}

class Http2Socket : public SocketTest {
 protected:
  /// Up to the first frame that ends a stream.
  Frames response_from(Peer& peer) {
    Frames all;
    until([&] {
      std::ranges::move(scripted.parse(peer.receive_some()), std::back_inserter(all));
      return std::ranges::any_of(
          all, [](const Frame& it) { return it.type == Type::data && it.has(end_stream); });
    });
    return all;
  }

  /// A connection with two requests, whose bodies have yet to come.
  Peer with_two_streams() {
    const Initializer handlers = [this](Pipeline& stream) {
      streams.push_back(stream.channel());
      add_site(stream);
    };
    const auto speak = [handlers](Pipeline& p) { p.add_last<http2::ServerHandler>(handlers); };
    Peer peer = join(listen(server(speak)), 64 << 10);
    peer.send(with_windows(1 << 30));
    for (const std::uint32_t id : {1U, 3U}) peer.send(scripted.headers(id, request("POST", "/")));
    until([&] { return streams.size() == 2; });
    return peer;
  }

  std::vector<Channel> streams;
  FramePeer scripted;
  LogCapture logged;
};
SEINE_ON_EVERY_BACKEND(Http2Socket);

TEST_P(Http2Socket, ProtocolErrorLeavesOtherConnectionsOfEitherVersionAlone) {
  const Channel listener = listen(server(add_negotiator));
  Peer old = join(listener);
  Peer good = join(listener);
  Peer bad = join(listener);
  good.send(preface + settings() + scripted.headers(1, request("POST", "/")));
  // It is still sending when the server closes, and can read why all the same.
  bad.send(preface + settings() + data(0, pattern(100'000)));
  EXPECT_THAT(text_of(FramePeer().parse(bad.receive_to_end())),
              EndsWith("GOAWAY 0 PROTOCOL_ERROR"));
  good.send(data(1, "", end_stream));
  EXPECT_THAT(text_of(response_from(good)), EndsWith(hi(1)));
  old.send(get("/"));
  EXPECT_EQ(old.receive(ok("hi").size()), ok("hi"));
}

TEST_P(Http2Socket, SlowReaderGetsAllOfALongBodyThroughADrain) {
  const std::string body = pattern(6 << 20);
  Peer peer = with_two_streams();
  streams[0].write(response_of(body, {{"Connection", "close"}}));
  streams[1].abort();
  until([&] { return !children[0].is_writable(); });
  settle();
  EXPECT_LT(children[0].pending_bytes(), 128 << 10);

  const Future<void> drained = children[0].drain(patience);
  const Frames frames = response_from(peer);
  EXPECT_TRUE(body_of(frames, 1) == body);
  EXPECT_THAT(text_of(frames), HasSubstr("GOAWAY 2147483647 NO_ERROR, PING"));
  peer.send(ping("shutdown", ack));
  await(drained);
}

TEST_P(Http2Socket, LoopShutdownSendsWhatWasWrittenAndSaysGoodbye) {
  Peer peer = with_two_streams();
  streams[1].write(response_of("hi"));
  loop().shutdown_gracefully({.quiet_period = {}});
  const Frames frames = scripted.parse(peer.receive_to_end());
  EXPECT_EQ(body_of(frames, 3), "hi");
  EXPECT_THAT(text_of(frames), HasSubstr("RST 1 CANCEL"));
  EXPECT_THAT(text_of(frames), EndsWith("GOAWAY 3 NO_ERROR"));
}

TEST_P(Http2Socket, ResetOfTheConnectionClosesEveryStream) {
  Peer peer = with_two_streams();
  const ReadPause pause = streams[1].pause_reading();
  peer.reset();
  for (const Channel& stream : streams) {
    await(stream.close_future());
    EXPECT_EQ(stream.close_reason(), std::errc::connection_reset);
  }
  EXPECT_THAT(logged.lines(), ::testing::IsEmpty());
}

}  // namespace
}  // namespace seine::test::h2
