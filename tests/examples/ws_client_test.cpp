#include <unistd.h>

#include "support/program.hpp"
#include "support/websocket_echo.hpp"

namespace seine::test {
namespace {

class WsClient : public BackendTest {
 protected:
  static Program start(const Words& arguments, int input = -1, int output = -1) {
    return {"ws_client",
            arguments,
            {.environment = {"SEINE_TRANSPORT=" + std::string(to_string(GetParam()))},
             .input = input,
             .output = output}};
  }

  static void type(const Pipe& input, std::string_view text) {
    ASSERT_EQ(::write(input.write_end.get(), text.data(), text.size()), std::ssize(text));
  }
};
SEINE_ON_EVERY_BACKEND(WsClient);

TEST_P(WsClient, PrintsTheReplyToEveryLineOfAFile) {
  const WebSocketEcho server;
  std::string lines = std::string(300000, 'x') + '\n';
  for (int i = 0; i < 20000; ++i) lines += "line " + std::to_string(i) + '\n';
  for (const auto& [input, output] : std::vector<std::pair<std::string, std::string>>{
           {"", ""}, {"one\r\n\r\n\ncaf\xc3\xa9", "one\n\n\ncaf\xc3\xa9\n"}, {lines, lines}}) {
    Program client = start({server.url()}, temporary_file(input).get());
    EXPECT_EQ(client.wait(), 0);
    EXPECT_TRUE(client.output() == output);
    EXPECT_EQ(client.errors(), "");
  }
}

TEST_P(WsClient, AnswersAPipeAsItIsWrittenOverTls) {
  const Certificates files;
  const WebSocketEcho server({.connection = {.deflate = websocket::DeflateOptions{}}}, &files);
  Pipe input;
  Program client = start({server.url(), "--ca", files.ca}, input.read_end.get());
  type(input, "one\ntwo\r");
  client.await_output("one\n");
  type(input, "\n");
  input.write_end = {};
  EXPECT_EQ(client.wait(), 0);
  EXPECT_EQ(client.output(), "one\ntwo\n");
  start({server.url()}).expect_failure("certificate");
}

TEST_P(WsClient, ClosesAtTheEndOfItsInputThoughTheServerKeepsTalking) {
  struct Ticker : Handler {
    void handler_added(Context& ctx) override {
      timer = ctx.timer([this, &ctx] {
        ctx.write(websocket::Text{Bytes::from_static("tick")});
        timer.arm(std::chrono::milliseconds(1));
      });
      timer.arm({});
    }
    Timer timer;
  };
  const EventLoopGroup loops{1};
  const auto set_up = [](Pipeline& p) {
    p.add_last<http::ServerCodec>();
    p.add_last<websocket::ServerHandler>(websocket::ServerOptions{},
                                         [](Pipeline& ws) { ws.add_last<Ticker>(); });
  };
  const Channel server =
      ServerBootstrap{}.group(loops).child_handler(set_up).bind(loopback()).get();
  EXPECT_EQ(start({"ws://" + server.local_address().to_string()}).wait(), 0);
}

TEST_P(WsClient, FailsWithOneLineIfItCannotOpen) {
  const PeerListener deaf(std::nullopt);
  const std::string url = "ws://" + deaf.address().to_string();
  start({url}).expect_failure("connection refused");
  start({url, "--ca", "/nowhere.pem"}).expect_failure("/nowhere.pem");
  start({"ftp://127.0.0.1"}).expect_failure("ftp");
  start({}).expect_failure("URL");
  const WebSocketEcho closed({.on_handshake = [](auto&, auto& reply) { reply.head.status = 404; }});
  start({closed.url()}).expect_failure("404");
}

TEST_P(WsClient, FailsWithOneLineOnBadInputOrOutput) {
  const WebSocketEcho server;
  start({server.url()}, temporary_file("caf\xe9\nmore\n").get()).expect_failure("not UTF-8");
  Pipe output;
  output.read_end = {};
  start({server.url()}, temporary_file("hello\n").get(), output.write_end.get())
      .expect_failure("standard output: broken pipe");
}

TEST_P(WsClient, FailsWithOneLineIfTheServerGoesAway) {
  const WebSocketEcho server;
  const Pipe input;
  Program client = start({server.url()}, input.read_end.get());
  type(input, "hello\n");
  client.await_output("hello\n");
  server.drain();
  client.expect_failure("closed with code 1001");
}

}  // namespace
}  // namespace seine::test
