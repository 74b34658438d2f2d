// Tasks on top of WebSocket.

#include <seine/http/aggregator.hpp>
#include <seine/http/serve.hpp>
#include <seine/http/server_codec.hpp>
#include <seine/websocket/server.hpp>
#include <seine/websocket/stream.hpp>

#include "support/certificates.hpp"
#include "support/log_capture.hpp"
#include "support/probe.hpp"
#include "support/socket_test.hpp"
#include "websocket/crypto.hpp"
#include "websocket/rig.hpp"

namespace seine::test {
namespace {

const std::string upgrade_request =
    "GET / HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n";

std::string head_from(Peer& peer) {
  std::string head;
  while (!head.ends_with("\r\n\r\n")) head += peer.receive(1);
  return head;
}

struct Describe {
  std::string operator()(const ws::Text& text) const { return "text " + text_of(text); }
  std::string operator()(const ws::Binary& data) const { return "binary " + text_of(data); }
  std::string operator()(const ws::Pong& pong) const { return "pong " + text_of(pong); }
  std::string operator()(const ws::Opened& opened) const {
    return "opened " + std::string(opened.request.target);
  }
  std::string operator()(const ws::Closed& closed) const {
    return "closed " + std::to_string(closed.code) + ' ' + closed.reason;
  }
  static std::string text_of(const auto& message) { return std::string(message.data.view()); }
};

template <class S>
Task<Result<void>> say(S& peer, std::string words) {
  const ws::Text text{bytes(words)};
  co_return co_await peer.write(text);
}

Task<> echo(ws::Stream peer) {
  while (auto message = co_await peer.read()) co_await peer.write(std::move(*message));
}

Task<http::Response> show_page(http::Request /*request*/) {
  co_return http::Response{.body = bytes("page")};
}

class WebSocketTask : public SocketTest {
 protected:
  template <class F>
  Channel start(F session, const StreamOptions& options = {}) {
    return listen(server([=, this](Pipeline& p) {
      if (identity) p.add_last<tls::ServerHandler>(*identity);
      p.add_last<http::ServerCodec>();
      if (has_site) p.add_last<http::RequestAggregator>();
      p.add_last<ws::ServerHandler>(server_options,
                                    [=](Pipeline& opened) { serve(opened, options, session); });
      if (has_site) http::serve(p, show_page);
    }));
  }

  Channel start_sink(const StreamOptions& options = {}) {
    const auto session = [this](ws::Stream peer) -> Task<> {
      co_await gate.pop();
      co_await read_all(peer);
    };
    return start(session, options);
  }

  /// Notes each message in `events`.
  template <class S>
  Task<> read_all(S& peer) {
    auto message = co_await peer.read();
    for (; message; message = co_await peer.read()) {
      events.push_back(std::visit(Describe(), *message));
    }
    ending = message.error();
  }

  Error await_ending() {
    until([&] { return ending.has_value(); });
    return *std::exchange(ending, {});
  }

  /// A scripted client, which sends `first` along with its handshake.
  Peer upgraded(const Channel& listener, const std::string& first = "") {
    Peer peer = join(listener);
    peer.send(upgrade_request + first);
    EXPECT_THAT(head_from(peer), StartsWith("HTTP/1.1 101"));
    return peer;
  }

  /// A scripted server, which sends `first` along with its handshake.
  Peer accepted(PeerListener& listener, const std::string& first = "") {
    Peer peer = listener.accept(&loop());
    const std::string head = head_from(peer);
    const std::string key = head.substr(head.find("Sec-WebSocket-Key: ") + 19, 24);
    peer.send(
        "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Accept: " +
        std::string(ws::detail::accept_for(key)) + "\r\n\r\n" + first);
    return peer;
  }

  [[nodiscard]] std::string url_of(const Address& server) const {
    return (identity ? "wss://" : "ws://") + server.to_string() + '/';
  }

  Task<ws::Stream> dial(Address server) {
    Result<ws::Stream> peer = co_await ws::connect_stream(url_of(server), client_options);
    co_return std::move(peer).value();
  }

  /// Connects, and reads to the end.
  Future<void> overhear(const Address& server) {
    return spawn(loop(), [this, server]() -> Task<Result<void>> {
      Result<ws::Stream> peer = co_await ws::connect_stream(url_of(server));
      if (!peer) co_return failure(peer.error());
      co_await read_all(*peer);
      co_return Result<void>();
    });
  }

  std::optional<tls::ServerContext> identity;
  ws::ServerOptions server_options;
  ws::ConnectOptions client_options;
  bool has_site = false;
  /// Closing it lets the sessions that wait go on.
  Queue<int> gate{1};
  std::optional<Error> ending;
  Journal journal{{"event"}};
  LogCapture log;
};
SEINE_ON_EVERY_BACKEND(WebSocketTask);

TEST_P(WebSocketTask, EchoesTextAndBinaryInTheClearAndOverTls) {
  const Certificates files;
  const std::string large = pattern(300'000);
  for (const bool secure : {false, true}) {
    if (secure) {
      identity.emplace(
          tls::ServerContextOptions{.certificate_file = files.certificate, .key_file = files.key});
      client_options.tls = tls::ClientContext({.ca_file = files.ca});
    }
    const Address address = start(echo).local_address();
    await(spawn(loop(), [&]() -> Task<> {
      ws::Stream peer = co_await dial(address);
      const ws::Binary binary{bytes(large)};
      const ws::Close close;
      co_await say(peer, "hello");
      co_await peer.write(binary);
      co_await peer.write(close);
      co_await read_all(peer);
    }));
    EXPECT_TRUE(std::exchange(events, {}) == (std::vector{"text hello"s, "binary " + large}));
    EXPECT_EQ(await_ending(), Errc::end_of_stream);
    await(children.back().close_future());
  }
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(WebSocketTask, ASessionGetsAMessageRightBehindTheHandshake) {
  Peer peer = upgraded(start(echo), masked(fin | text_frame, "early"));
  EXPECT_EQ(peer.receive(7), plain(fin | text_frame, "early"));
}

TEST_P(WebSocketTask, AClientGetsAMessageAndACloseRightBehindTheHandshake) {
  PeerListener listener;
  const Future<void> task = overhear(listener.address());
  accepted(listener, plain(fin | text_frame, "early") + plain(close_frame, code(1000))).close();
  await(task);
  EXPECT_THAT(events, ElementsAre("text early"));
  EXPECT_EQ(ending, Errc::end_of_stream);
}

TEST_P(WebSocketTask, OnlyACloseFrameReadsAsTheEndOfTheStream) {
  const std::vector<std::pair<std::function<void(Peer&)>, std::error_code>> cases{
      {[](Peer& peer) { peer.send(masked(close_frame, code(4000))); }, Errc::end_of_stream},
      {[](Peer& peer) { peer.shutdown_output(); }, Errc::truncated_stream},
      {[](Peer& peer) { peer.reset(); }, std::make_error_code(std::errc::connection_reset)},
      {[](Peer& peer) { peer.send(plain(fin | text_frame, "unmasked")); }, Errc::malformed_input},
  };
  gate.close();
  const Channel listener = start_sink();
  for (const auto& [end, cause] : cases) {
    Peer peer = upgraded(listener, masked(fin | text_frame, "last"));
    end(peer);
    const Error error = await_ending();
    EXPECT_EQ(error.code().default_error_condition(), cause.default_error_condition())
        << error.message();
    EXPECT_THAT(std::exchange(events, {}), ElementsAre("text last"));
  }
}

TEST_P(WebSocketTask, AClientReadsALostConnectionAsAnError) {
  PeerListener listener;
  const Future<void> task = overhear(listener.address());
  accepted(listener, plain(fin | binary_frame, "last")).close();
  await(task);
  EXPECT_THAT(events, ElementsAre("binary last"));
  EXPECT_EQ(ending, Errc::truncated_stream);
}

TEST_P(WebSocketTask, ASessionThatEndsSendsItsWritesAndThenAwaitsTheClosingHandshake) {
  const std::string large = pattern(1 << 20);
  Peer peer = upgraded(start([&](ws::Stream client) -> Task<> {
    const ws::Binary binary{bytes(large)};
    (void)client.write(binary);
    co_return;
  }));
  const std::string expected = plain(fin | binary_frame, large) + plain(close_frame, code(1000));
  EXPECT_TRUE(peer.receive(expected.size()) == expected);
  settle();
  EXPECT_FALSE(children.at(0).pipeline().context<ws::detail::Connection>().is_closing());
  peer.send(masked(fin | text_frame, "crossing") + masked(close_frame, code(1000)));
  EXPECT_EQ(peer.receive_to_end(), "");
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(WebSocketTask, AClientThatLeavesItsScopeClosesInGoodOrder) {
  gate.close();
  const Address address = start_sink().local_address();
  await(spawn(loop(), [&]() -> Task<> {
    ws::Stream peer = co_await dial(address);
    clients.push_back(peer.channel());
    co_await say(peer, "bye");
  }));
  EXPECT_EQ(await_ending(), Errc::end_of_stream);
  EXPECT_THAT(events, ElementsAre("text bye"));
  await(clients.at(0).close_future());
}

TEST_P(WebSocketTask, ASessionThatThrowsClosesWithAnInternalError) {
  Peer peer = upgraded(start([](ws::Stream client) -> Task<> {
    co_await say(client, "hi");
    throw std::runtime_error("out of cheese");
  }));
  EXPECT_EQ(peer.receive_to_end(), plain(fin | text_frame, "hi") + plain(close_frame, code(1011)));
}

TEST_P(WebSocketTask, AWriteFailsOnceACloseFrameHasBeenSent) {
  gate.close();
  Peer peer = upgraded(start([this](ws::Stream client) -> Task<> {
    const ws::Close close{.code = 4000};
    co_await client.write(close);
    const Result<void> late = co_await say(client, "late");
    ending = late ? Error(Errc::illegal_state) : late.error();
  }));
  EXPECT_EQ(peer.receive(4), plain(close_frame, code(4000)));
  peer.send(masked(close_frame, code(4000)));
  EXPECT_EQ(await_ending(), Errc::closed_channel);
  EXPECT_EQ(peer.receive_to_end(), "");
}

TEST_P(WebSocketTask, EventsThatTheStreamNamesAreReadInOrder) {
  using Input = std::variant<ws::Opened, ws::Text, ws::Pong, ws::Closed>;
  const Channel listener = start([this](Stream<Input, ws::Sent> peer) -> Task<> {
    co_await gate.pop();
    co_await read_all(peer);
  });
  for (const bool waits_in_read : {false, true}) {
    Peer peer = upgraded(listener);
    peer.send(masked(fin | text_frame, "a") + masked(pong_frame, "b") + masked(ping_frame) +
              masked(fin | text_frame, "c") + masked(close_frame, code(4000) + "bye"));
    peer.receive_to_end();
    if (!waits_in_read) gate.close();
    EXPECT_EQ(await_ending(), Errc::end_of_stream);
    EXPECT_THAT(std::exchange(events, {}),
                ElementsAre("opened /", "text a", "pong b", "text c", "closed 4000 bye"));
  }
}

TEST_P(WebSocketTask, MessagesEndedFollowsClosedOnce) {
  const Channel listener = listen(server([this](Pipeline& p) {
    p.add_last<http::ServerCodec>();
    p.add_last<ws::ServerHandler>();
    add_probe(p, journal, "app").keep("error");
  }));
  for (const std::string& last : {masked(close_frame), plain(fin | text_frame), ""s}) {
    Peer peer = upgraded(listener);
    journal.take();
    peer.send(last);
    peer.shutdown_output();
    await(children.back().close_future());
    settle();
    EXPECT_THAT(journal.take(), ::testing::MatchesRegex("[^,]*Closed, [^,]*MessagesEnded"));
  }
}

TEST_P(WebSocketTask, ASlowSessionPausesTheChannelAndLosesNothing) {
  std::string frames;
  std::vector<std::string> expected;
  for (int i = 0; i < 50; ++i) {
    frames += masked(fin | text_frame, std::to_string(i));
    expected.push_back("text " + std::to_string(i));
  }
  Peer peer = upgraded(start_sink({.max_queued_messages = 4}), frames + masked(close_frame));
  until([&] { return children.at(0).pipeline().is_reading_paused(); });
  settle();
  EXPECT_EQ(peer.receive_some(), "");
  gate.close();
  EXPECT_EQ(await_ending(), Errc::end_of_stream);
  EXPECT_EQ(events, expected);
}

TEST_P(WebSocketTask, ARefusedUpgradeFailsTheConnectAndStartsNoSession) {
  gate.close();
  server_options.on_handshake = [](auto&, http::Response& response) {
    response = http::status_response(401);
  };
  const Error error = failure_of(overhear(start_sink().local_address()));
  EXPECT_EQ(error, Errc::handshake_failed);
  EXPECT_THAT(error.message(), HasSubstr("401"));
  await(children.at(0).close_future());
  settle();
  EXPECT_EQ(ending, std::nullopt);
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(WebSocketTask, ACancelDuringTheHandshakeLeavesNoChannelOpen) {
  client_options.websocket.handshake_timeout = {};
  PeerListener silent;
  const Future<void> task = spawn(loop(), [&]() -> Task<> {
    const Result<ws::Stream> peer =
        co_await ws::connect_stream(url_of(silent.address()), client_options);
    if (!peer) ending = peer.error();
  });
  Peer peer = silent.accept(&loop());
  head_from(peer);
  task.cancel();
  EXPECT_EQ(await_ending(), Errc::cancelled);
  EXPECT_EQ(peer.receive_to_end(), "");
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(WebSocketTask, OnePortServesPagesAndSessions) {
  has_site = true;
  Peer peer = join(start(echo));
  peer.send("GET / HTTP/1.1\r\nHost: h\r\n\r\n" + upgrade_request + masked(fin | text_frame, "hi"));
  head_from(peer);
  EXPECT_EQ(peer.receive(4), "page");
  EXPECT_THAT(head_from(peer), StartsWith("HTTP/1.1 101"));
  EXPECT_EQ(peer.receive(4), plain(fin | text_frame, "hi"));
  peer.send(masked(close_frame, code(1000)));
  EXPECT_EQ(peer.receive_to_end(), plain(close_frame, code(1000)));
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(WebSocketTask, ADrainWaitsForTheSessionsLastWords) {
  for (const bool with_site : {false, true}) {
    SCOPED_TRACE(with_site);
    has_site = with_site;
    gate = Queue<int>(1);
    const Channel listener = start([this](ws::Stream client) -> Task<> {
      co_await read_all(client);
      co_await gate.pop();
      co_await say(client, "bye");
    });
    Peer peer = upgraded(listener);
    const Future<void> drained = listener.drain(1h);
    EXPECT_EQ(await_ending(), Errc::draining);
    settle();
    gate.close();
    EXPECT_EQ(peer.receive_to_end(),
              plain(fin | text_frame, "bye") + plain(close_frame, code(1001)));
    peer.close();
    await(drained);
  }
}

TEST_P(WebSocketTask, AShutdownWaitsForTheSessionsLastWordsAndSaysGoingAway) {
  has_site = true;
  Peer peer = upgraded(start([this](ws::Stream client) -> Task<> {
    co_await read_all(client);
    co_await shielded(gate.pop());
    co_await say(client, "bye");
  }));
  loop().shutdown_gracefully({.timeout = 1h});
  EXPECT_EQ(await_ending(), Errc::cancelled);
  settle();
  gate.close();
  EXPECT_EQ(peer.receive_to_end(), plain(fin | text_frame, "bye") + plain(close_frame, code(1001)));
}

}  // namespace
}  // namespace seine::test
