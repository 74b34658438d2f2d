#include <seine/http/aggregator.hpp>
#include <seine/http/client_codec.hpp>
#include <seine/http/server_codec.hpp>
#include <seine/websocket/client.hpp>
#include <seine/websocket/server.hpp>

#include "websocket/crypto.hpp"
#include "websocket/rig.hpp"

namespace seine::test {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::Not;

/// The request of RFC 6455, with `extra` lines.
std::string upgrade(const std::string& extra = "") {
  return "GET /ws HTTP/1.1\r\nHost: example.com\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
         "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n" +
         extra + "\r\n";
}

std::string with(std::string text, std::string_view old_part, std::string_view new_part) {
  return text.replace(text.find(old_part), old_part.size(), new_part);
}

/// Answers with the request's target and body.
struct Website : InboundHandler<http::Request> {
  void channel_read(Context& ctx, http::Request request) override {
    ctx.write(http::Response{
        .body = Buffer().write(request.head.target.view()).write(request.body).freeze()});
  }
};

Initializer server(ws::ServerOptions options = {}, const Initializer& initializer = {}) {
  options.path = "/ws";
  return [=](Pipeline& p) {
    p.add_last<http::ServerCodec>(http::ServerCodecOptions{.add_date = false});
    p.add_last<ws::ServerHandler>(options, initializer);
    p.add_last<http::RequestAggregator>();
    p.add_last<Website>();
  };
}

std::string answer_to(const std::string& request, const ws::ServerOptions& options = {}) {
  Rig rig(server(options));
  rig.receive(request);
  std::string answer = rig.sent();
  EXPECT_EQ(rig.opened.has_value(), answer.starts_with("HTTP/1.1 101")) << request;
  return answer;
}

TEST(ServerHandshake, AnswersTheKeyAndDeliversAFrameOfTheSameRead) {
  Rig rig(server());
  rig.receive(with(upgrade(), "/ws", "/ws?room=1") + masked(fin | text_frame, "early"));
  EXPECT_EQ(rig.sent(),
            "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n");
  EXPECT_THAT(rig.events, ElementsAre("opened", "text early"));
  EXPECT_EQ(rig.opened.value().request.query(), "room=1");
  rig.channel.advance(1h);
  EXPECT_TRUE(rig.is_open());
}

TEST(ServerHandshake, ServesHttpFirstAndRunsTheInitializerOnlyForAnUpgrade) {
  Rig rig(server({}, [](Pipeline& p) { p.add_before<Echo>(p.context<Recorder>()); }));
  rig.receive("POST /ws HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nbody");
  EXPECT_THAT(rig.sent(), EndsWith("/wsbody"));
  EXPECT_EQ(rig.channel.pipeline().find<Echo>(), nullptr);
  rig.receive(upgrade() + masked(fin | text_frame, "hi"));
  EXPECT_THAT(rig.sent(), EndsWith("\r\n\r\n" + plain(fin | text_frame, "hi")));
}

TEST(ServerHandshake, TakesOnlyWebSocketUpgradesOfItsPath) {
  for (const char* target : {"/", "/ws2", "/ws/", "http://example.com/other"}) {
    EXPECT_THAT(answer_to(with(upgrade(), "/ws", target)), EndsWith(target));
  }
  EXPECT_THAT(answer_to(with(upgrade(), "websocket", "h2c")), StartsWith("HTTP/1.1 200"));
  for (const std::string& request :
       {with(upgrade(), "/ws", "http://example.com/ws"), with(upgrade(), "websocket", "WebSocket"),
        with(upgrade(), ": Upgrade", ": keep-alive, upgrade"), upgrade("Content-Length: 0\r\n")}) {
    EXPECT_THAT(answer_to(request), StartsWith("HTTP/1.1 101"));
  }
}

TEST(ServerHandshake, WorksBehindAnAggregatorAndAHandlerThatTakesItsTime) {
  struct Gate : InboundHandler<http::Request> {
    void channel_read(Context& ctx, http::Request request) override {
      (void)ctx.schedule(1s, [&ctx, request] { ctx.fire_channel_read(request); });
    }
  };
  Rig rig([](Pipeline& p) {
    p.add_last<http::ServerCodec>();
    p.add_last<http::RequestAggregator>();
    p.add_last<Gate>();
    p.add_last<ws::ServerHandler>();
  });
  rig.receive(upgrade() + masked(fin | text_frame, "early"));
  rig.channel.advance(1s);
  EXPECT_THAT(rig.events, ElementsAre("opened", "text early"));
}

TEST(ServerHandshake, BadOneGetsItsStatusAndTheCause) {
  const auto refused = [](const std::string& status, const char* text) {
    return AllOf(StartsWith("HTTP/1.1 " + status), HasSubstr(text));
  };
  EXPECT_THAT(answer_to(with(upgrade(), "GET", "POST")), refused("405", "Allow: GET"));
  EXPECT_THAT(answer_to(with(upgrade(), "1.1", "1.0")), refused("400", "needs HTTP/1.1"));
  EXPECT_THAT(answer_to(with(upgrade(), ": Upgrade", ": x")), refused("400", "Connection does"));
  EXPECT_THAT(answer_to(with(upgrade(), ": 13", ": 8")), refused("426", "WebSocket-Version: 13"));
  EXPECT_THAT(answer_to(upgrade("Content-Length: 2\r\n") + "ab"), refused("400", "no body"));
  for (const std::string& request :
       {with(upgrade(), "-Key", "-Lock"), with(upgrade(), "==", "="), with(upgrade(), "dG", "d!"),
        upgrade("Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n")}) {
    EXPECT_THAT(answer_to(request), refused("400", "16 bytes in Base64"));
  }
}

TEST(ServerHandshake, OriginMustBeTheHostsOrBeAllowed) {
  const auto status = [](const std::string& origin, std::vector<std::string> allowed = {}) {
    return answer_to(upgrade("Origin: " + origin + "\r\n"), {.allowed_origins = allowed})
        .substr(9, 3);
  };
  for (const char* same :
       {"https://example.com", "http://EXAMPLE.com", "https://example.com:443"}) {
    EXPECT_EQ(status(same), "101") << same;
  }
  for (const char* other :
       {"https://other.example", "https://example.com:8443", "https://example.com.other.example",
        "https://www.example.com", "null", "", "example.com", "file://example.com",
        "https://example.com\r\nOrigin: https://other.example"}) {
    EXPECT_EQ(status(other), "403") << other;
  }
  EXPECT_EQ(status("https://app.example", {"https://App.example"}), "101");
  EXPECT_EQ(status("http://app.example", {"https://app.example"}), "403");
  EXPECT_EQ(status("null", {"*"}), "101");
}

TEST(ServerHandshake, ChoosesItsOwnFavouriteSubprotocol) {
  const ws::ServerOptions options{.subprotocols = {"v3", "v2", "v1"}};
  Rig rig(server(options));
  rig.receive(upgrade("Sec-WebSocket-Protocol: v1, x\r\nSec-WebSocket-Protocol: v2\r\n"));
  EXPECT_THAT(rig.sent(), HasSubstr("Sec-WebSocket-Protocol: v2\r\n"));
  EXPECT_EQ(rig.opened.value().subprotocol, "v2");
  EXPECT_THAT(answer_to(upgrade("Sec-WebSocket-Protocol: V1\r\n"), options),
              AllOf(StartsWith("HTTP/1.1 101"), Not(HasSubstr("-Protocol"))));
}

TEST(ServerHandshake, ApplicationMayRefuseOrAddHeaders) {
  Rig rig(server({.on_handshake = [](const http::RequestHead& request, http::Response& response) {
    if (!request.headers.contains("Authorization")) response = http::status_response(401);
    response.head.headers.add("X-Seen", "yes");
  }}));
  rig.receive(upgrade());
  EXPECT_THAT(rig.sent(), AllOf(StartsWith("HTTP/1.1 401"), Not(HasSubstr("Accept"))));
  EXPECT_FALSE(rig.opened);
  rig.receive(upgrade("Authorization: Bearer x\r\n"));
  EXPECT_THAT(rig.sent(), AllOf(StartsWith("HTTP/1.1 101"), HasSubstr("X-Seen: yes")));
}

TEST(ServerHandshake, ThrowFromTheApplicationUpgradesNothing) {
  Rig rig(server({.on_handshake = [](auto&, auto&) { throw std::runtime_error("no database"); }}));
  rig.receive(upgrade());
  EXPECT_EQ(rig.sent(), "");
  EXPECT_THAT(rig.errors, ElementsAre(Errc::exception));
}

TEST(ServerHandshake, NegotiatesDeflate) {
  const std::string name = "permessage-deflate";
  const auto agreed = [](const std::string& offer,
                         std::optional<ws::DeflateOptions> wanted = ws::DeflateOptions{}) {
    Rig rig(server({.connection = {.deflate = wanted}}));
    rig.receive(upgrade("Sec-WebSocket-Extensions: " + offer + "\r\n"));
    const auto answer = rig.opened.value().response.headers.get("Sec-WebSocket-Extensions");
    EXPECT_EQ(rig.opened->is_compressed, answer.has_value());
    return std::string(answer.value_or("none"));
  };
  EXPECT_EQ(agreed(name, std::nullopt), "none");
  EXPECT_EQ(agreed(name + "; client_max_window_bits"), name);
  for (const char* echoed : {"; server_no_context_takeover", "; client_no_context_takeover",
                             "; server_max_window_bits=15", "; server_max_window_bits=8",
                             "; client_max_window_bits=9"}) {
    EXPECT_EQ(agreed(name + echoed), name + echoed);
  }
  EXPECT_EQ(agreed(name + " ;server_max_window_bits = \"10\""),
            name + "; server_max_window_bits=10");
  for (const char* bad :
       {"x", "; other", ";", "; server_max_window_bits", "; client_max_window_bits=7",
        "; server_max_window_bits=16", "; server_max_window_bits=09",
        "; server_no_context_takeover=1", "; client_max_window_bits; client_max_window_bits"}) {
    EXPECT_EQ(agreed(name + bad), "none") << bad;
    EXPECT_EQ(agreed(name + bad + ", " + name), name) << bad;
  }
  const ws::DeflateOptions frugal{.server_max_window_bits = 11, .client_max_window_bits = 10};
  EXPECT_EQ(agreed(name, frugal), name + "; server_max_window_bits=11");
  EXPECT_EQ(agreed(name + "; server_max_window_bits=12; client_max_window_bits", frugal),
            name + "; server_max_window_bits=11; client_max_window_bits=10");
}

TEST(Handshake, BadOptionIsNamed) {
  const auto why = [](const ws::ServerOptions& options) {
    return error_of([&] { const ws::ServerHandler handler(options); }).message();
  };
  EXPECT_THAT(why({.path = "ws"}), HasSubstr("option path"));
  EXPECT_THAT(why({.subprotocols = {"a, b"}}), HasSubstr("option subprotocols"));
  for (const char* origin : {"example.com", "https://example.com/", "https://*.example.com"}) {
    EXPECT_THAT(why({.allowed_origins = {origin}}), HasSubstr("option allowed_origins"));
  }
  EXPECT_THAT(why({.connection = {.max_message_size = 0}}), HasSubstr("option max_message_size"));
  EXPECT_THAT(why({.connection = {.deflate = ws::DeflateOptions{.client_max_window_bits = 7}}}),
              HasSubstr("option client_max_window_bits"));
  const auto own_key = [] {
    const ws::ClientHandler handler(*http::Url::parse("ws://a"),
                                    {.headers = {{"sec-websocket-key", "x"}}});
  };
  EXPECT_THAT(error_of(own_key).message(), HasSubstr("option headers"));
}

/// A client that has sent its request.
struct ClientRig : Rig {
  explicit ClientRig(const ws::ClientOptions& options = {}, const char* url = "ws://example.com/")
      : Rig([&](Pipeline& p) {
          p.add_last<http::ClientCodec>();
          p.add_last<ws::ClientHandler>(http::Url::parse(url).value(), options);
        }) {}

  [[nodiscard]] std::string key() const { return request.substr(request.find("-Key: ") + 6, 24); }

  [[nodiscard]] std::string reply(const std::string& extra = "") const {
    return "HTTP/1.1 101 OK\r\nUpgrade: WebSocket\r\nConnection: "
           "upgrade\r\nSec-WebSocket-Accept: " +
           ws::detail::accept_for(key()) + "\r\n" + extra + "\r\n";
  }

  void expect_failure(const std::string& wire, const std::string& cause) {
    SCOPED_TRACE(wire);
    const Future<void> held = write(ws::Text{});
    receive(wire + plain(fin | text_frame));
    ASSERT_EQ(errors.size(), 1U);
    EXPECT_THAT(errors[0].message(), HasSubstr(cause));
    EXPECT_EQ(held.result().error().message(), errors[0].message());
    EXPECT_THAT(events, IsEmpty());
    EXPECT_EQ(sent(), "");
    EXPECT_FALSE(is_open());
  }

  std::string request = sent();
};

TEST(ClientHandshake, SendsItsRequestAndDeliversAFrameOfTheSameRead) {
  ClientRig rig({.subprotocols = {"v2", "v1"}, .headers = {{"Cookie", "a=b"}}},
                "ws://me:p%40ss@example.com:81/chat?x=1");
  EXPECT_EQ(with(rig.request, rig.key(), "KEY"),
            "GET /chat?x=1 HTTP/1.1\r\nHost: example.com:81\r\nCookie: a=b\r\n"
            "Authorization: Basic bWU6cEBzcw==\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            "Sec-WebSocket-Key: KEY\r\nSec-WebSocket-Version: 13\r\n"
            "Sec-WebSocket-Protocol: v2, v1\r\n\r\n");
  EXPECT_NE(rig.key(), ClientRig().key());
  rig.receive(rig.reply("Sec-WebSocket-Protocol: v1\r\n") + plain(fin | text_frame, "early"));
  EXPECT_THAT(rig.events, ElementsAre("opened", "text early"));
  EXPECT_EQ(rig.opened.value().subprotocol, "v1");
  rig.channel.advance(1h);
  EXPECT_TRUE(rig.is_open());
}

TEST(ClientHandshake, WritesAndACloseWaitForIt) {
  ClientRig rig;
  const Future<void> written = rig.write(ws::Text{bytes("one")});
  rig.write(ws::Binary{bytes("two")});
  rig.channel.close();
  EXPECT_EQ(rig.refusal_of(ws::Text{}), Errc::closed_channel);
  EXPECT_EQ(rig.sent(), "");
  EXPECT_FALSE(written.is_done());

  rig.receive(rig.reply());
  std::string wire = rig.sent();
  EXPECT_EQ(unmask_next(wire), plain(fin | text_frame, "one"));
  EXPECT_EQ(unmask_next(wire), plain(fin | binary_frame, "two"));
  EXPECT_EQ(unmask_next(wire), plain(close_frame, code(1000)));
  EXPECT_TRUE(written.result());
}

TEST(ClientHandshake, BadHeldWriteFailsAloneAndAGreetingKeepsItsTurn) {
  struct Greeter : Handler {
    void user_event_triggered(Context& ctx, Message event) override {
      if (event.is<ws::Opened>()) ctx.write(ws::Text{bytes("two")});
    }
  };
  ClientRig rig;
  rig.channel.pipeline().add_last<Greeter>();
  rig.channel.write_outbound(ws::Text{bytes("\xff")});
  rig.write(ws::Text{bytes("one")});
  rig.receive(rig.reply());
  EXPECT_THAT(rig.errors, ElementsAre(Errc::invalid_argument));
  EXPECT_THAT(rig.events, ElementsAre("opened"));
  std::string wire = rig.sent();
  EXPECT_EQ(unmask_next(wire), plain(fin | text_frame, "one"));
  EXPECT_EQ(unmask_next(wire), plain(fin | text_frame, "two"));
}

TEST(ClientHandshake, AWriteFromTheCompletionOfAHeldOneIsSent) {
  ClientRig rig;
  const Channel channel = rig.channel.channel();
  channel.write(ws::Text{bytes("one")},
                [&](const Result<void>&) { channel.write(ws::Text{bytes("two")}); });
  rig.receive(rig.reply());
  std::string wire = rig.sent();
  EXPECT_EQ(unmask_next(wire), plain(fin | text_frame, "one"));
  EXPECT_EQ(unmask_next(wire), plain(fin | text_frame, "two"));
}

TEST(ClientHandshake, HeldWritesCountAgainstTheChannelsLimits) {
  ClientRig rig;
  rig.write(ws::Binary{bytes(std::string(100000, 'x'))});
  EXPECT_FALSE(rig.channel.channel().is_writable());
  rig.receive(rig.reply());
  EXPECT_TRUE(rig.channel.channel().is_writable());
}

TEST(ClientHandshake, ChecksTheReplyStrictly) {
  const auto fails = [](std::string_view old_part, std::string_view new_part, const char* cause) {
    ClientRig rig({.subprotocols = {"v1"}});
    rig.expect_failure(with(rig.reply("X: y\r\n"), old_part, new_part), cause);
  };
  fails("101 OK", "403 Go away", "answered 403 \"Go away\"");
  fails("1.1", "1.0", "HTTP/1.0");
  fails("WebSocket\r", "h2c\r", "Upgrade is not websocket");
  fails(": upgrade", ": keep-alive", "Connection does not name Upgrade");
  fails("Accept: ", "Accept: x", "does not answer the key");
  fails("X: y", "Sec-WebSocket-Accept: x", "does not answer the key");
  fails("X: y", "Sec-WebSocket-Protocol: v2", "subprotocols offered");
  fails("X: y", "Sec-WebSocket-Protocol: v1\r\nSec-WebSocket-Protocol: v1", "subprotocols offered");
  fails("X: y", "Sec-WebSocket-Extensions: permessage-deflate", "extension that was not offered");
  fails("HTTP/1.1", "SSH-2.0", "HTTP response");
}

TEST(ClientHandshake, HoldsTheServerToItsOfferOfDeflate) {
  const ws::ClientOptions options{
      .connection = {.deflate = ws::DeflateOptions{.server_max_window_bits = 12,
                                                   .server_no_context_takeover = true}}};
  const std::string fair =
      "permessage-deflate; server_no_context_takeover; server_max_window_bits=12";
  const auto header = [](const std::string& value) {
    return "Sec-WebSocket-Extensions: " + value + "\r\n";
  };

  ClientRig rig(options);
  EXPECT_THAT(rig.request, HasSubstr(header(fair + "; client_max_window_bits")));
  rig.receive(rig.reply(header(with(fair, "12", "9") + "; client_max_window_bits=8")));
  EXPECT_TRUE(rig.opened.value().is_compressed);

  for (const std::string& unfair :
       {with(fair, "12", "13"), with(fair, "; server_max_window_bits=12", ""),
        with(fair, "server_no", "client_no"), fair + "; client_max_window_bits",
        fair + ", " + fair}) {
    ClientRig refusing(options);
    refusing.expect_failure(refusing.reply(header(unfair)), "extension that was not offered");
  }
}

TEST(ClientHandshake, FailsAtItsDeadlineOrAtTheEndOfTheStream) {
  ClientRig slow;
  slow.channel.advance(9s);
  slow.receive("HTTP/1.1 101");
  slow.channel.advance(1s);
  EXPECT_THAT(slow.errors, ElementsAre(Errc::handshake_timeout));
  EXPECT_FALSE(slow.is_open());

  ClientRig dropped;
  dropped.channel.end_inbound();
  EXPECT_THAT(dropped.errors, ElementsAre(Errc::end_of_stream));
}

}  // namespace
}  // namespace seine::test
