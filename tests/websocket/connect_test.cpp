#include <seine/http/server_codec.hpp>
#include <seine/websocket/connect.hpp>
#include <seine/websocket/server.hpp>

#include "support/certificates.hpp"
#include "support/socket_test.hpp"
#include "websocket/rig.hpp"

namespace seine::test {
namespace {

class Connect : public SocketTest {
 protected:
  Channel serve(const ws::ServerOptions& options = {},
                const std::optional<tls::ServerContext>& secure = {}) {
    return listen(server([=, this](Pipeline& p) {
      if (secure) p.add_last<tls::ServerHandler>(*secure);
      p.add_last<http::ServerCodec>();
      p.add_last<ws::ServerHandler>(options);
      p.add_last<Echo>();
      p.add_last<Recorder>(at_server);
    }));
  }

  Future<Channel> open(const std::string& url, const ws::ConnectOptions& options = {}) {
    return ws::connect(
        loop(), url, [this](Pipeline& p) { p.add_last<Recorder>(at_client); }, options);
  }

  static std::string url_of(const Address& server, const std::string& scheme = "ws") {
    return scheme + "://" + server.to_string() + '/';
  }

  Seen at_server;
  Seen at_client;
};
SEINE_ON_EVERY_BACKEND(Connect);

TEST_P(Connect, GetsEveryReplyBeforeItsCloseEnds) {
  const Certificates files;
  const tls::ServerContext identity({.certificate_file = files.certificate, .key_file = files.key});
  const std::string large = pattern(1 << 20);
  for (const bool secure : {false, true}) {
    ws::ConnectionOptions connection;
    if (secure) connection.deflate = ws::DeflateOptions{.level = 1};
    const Channel listener =
        serve({.connection = connection}, secure ? std::optional(identity) : std::nullopt);
    at_server = at_client = {};
    const Channel channel = await(open(url_of(listener.local_address(), secure ? "wss" : "ws"),
                                       {.websocket = {.connection = connection},
                                        .tls = tls::ClientContext({.ca_file = files.ca})}));
    EXPECT_EQ(at_client.opened.value().is_compressed, secure);
    channel.write(ws::Binary{bytes(large)});
    channel.write(ws::Text{bytes("last")});
    await(channel.close());
    EXPECT_TRUE(at_client.events == (std::vector<std::string>{"opened", "binary " + large,
                                                              "text last", "closed 1000"}));
    EXPECT_THAT(at_server.events, ElementsAre("opened", "closed 1000"));
    EXPECT_THAT(at_client.errors, IsEmpty());
    EXPECT_THAT(at_server.errors, IsEmpty());
  }
}

TEST_P(Connect, HearsGoingAwayFromAServerThatDrains) {
  const Channel listener = serve();
  const Channel channel = await(open(url_of(listener.local_address())));
  await(listener.drain(1h));
  await(channel.close_future());
  EXPECT_EQ(at_client.closed, (ws::Closed{.code = 1001, .is_clean = true}));
}

TEST_P(Connect, FailsItsFutureAloneAndNamesTheCause) {
  const auto why = [&](const std::string& url, const ws::ConnectOptions& options = {}) {
    return failure_of(open(url, options)).message();
  };
  const std::string url = url_of(serve().local_address());
  EXPECT_THAT(why("ftp://127.0.0.1/"), HasSubstr("ftp"));
  EXPECT_THAT(why(url, {.websocket = {.subprotocols = {""}}}), HasSubstr("option subprotocols"));
  EXPECT_THAT(why(url, {.websocket = {.headers = {{"Sec-WebSocket-Key", "x"}}}}),
              StartsWith("option headers"));
  EXPECT_THAT(why(url, {.websocket = {.headers = {{"Origin", "null"}}}}), HasSubstr("403"));
  const PeerListener deaf(std::nullopt);
  EXPECT_THAT(why(url_of(deaf.address())), HasSubstr("connection refused"));

  const Certificates files;
  const Channel stranger =
      serve({}, tls::ServerContext({.certificate_file = files.certificate, .key_file = files.key}));
  EXPECT_THAT(why(url_of(stranger.local_address(), "wss")), HasSubstr("certificate"));
  settle();
  EXPECT_THAT(at_client.errors, IsEmpty());
}

TEST_P(Connect, ShowsARefusalToTheHandlers) {
  struct OnRefusal : Handler {
    explicit OnRefusal(std::string& out) : challenge(out) {}
    void user_event_triggered(Context&, Message event) override {
      challenge = event.get<ws::Refused>().response.headers.get("WWW-Authenticate").value();
    }
    std::string& challenge;
  };
  const Channel listener = serve({.on_handshake = [](auto&, http::Response& response) {
    response.head = {.status = 401, .headers = {{"WWW-Authenticate", "Bearer"}}};
  }});
  const auto watch = [this](Pipeline& p) { p.add_last<OnRefusal>(received); };
  EXPECT_EQ(failure_of(ws::connect(loop(), url_of(listener.local_address()), watch)),
            Errc::handshake_failed);
  EXPECT_EQ(received, "Bearer");
}

TEST_P(Connect, CancelledDuringTheHandshakeCloses) {
  PeerListener silent;
  const Future<Channel> opening =
      open(url_of(silent.address()), {.websocket = {.handshake_timeout = {}}});
  Peer peer = silent.accept(&loop());
  EXPECT_EQ(peer.receive(4), "GET ");
  EXPECT_TRUE(opening.cancel());
  EXPECT_THAT(peer.receive_to_end(), HasSubstr("Upgrade: websocket"));
}

}  // namespace
}  // namespace seine::test
