// Tasks on HTTP/2 streams.

#include <seine/http/aggregator.hpp>
#include <seine/http/serve.hpp>
#include <seine/http2/client.hpp>

#include "http2/serving.hpp"
#include "support/socket_test.hpp"

namespace seine::test::h2 {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

using RequestPart = std::variant<http::RequestHead, Bytes, http::End>;
using ResponsePart = std::variant<http::ResponseHead, Bytes, http::End>;
using ServerSide = Stream<RequestPart, ResponsePart>;
using ClientSide = Stream<ResponsePart, http::Request>;

const std::string large = pattern(1 << 20);

/// A scripted client on a socket.
class Caller {
 public:
  Caller(Peer peer, ManualLoop& loop, const std::string& greeting)
      : socket(std::move(peer)), loop_(loop) {
    socket.send(greeting);
  }

  void get(std::uint32_t id, const std::string& path) {
    socket.send(fields.headers(id, request("GET", path), end_stream));
  }

  void wait_for(const std::function<bool()>& condition) {
    drive_until(loop_, [&] {
      for (Frame& frame : fields.parse(socket.receive_some())) frames.push_back(std::move(frame));
      return condition();
    });
  }

  /// All that a stream gets, up to its end or its reset.
  std::string reply(std::uint32_t id) {
    Frames own;
    wait_for([&] {
      own.clear();
      std::ranges::copy_if(frames, std::back_inserter(own), [id](const Frame& frame) {
        return frame.id == id && frame.type != Type::window_update;
      });
      return !own.empty() && (own.back().has(end_stream) || own.back().type == Type::rst_stream);
    });
    return text_of(own);
  }

  Peer socket;
  FramePeer fields;
  Frames frames;

 private:
  ManualLoop& loop_;
};

class Http2Task : public SocketTest {
 protected:
  Channel start(const Initializer& for_stream) {
    return listen(server([this, for_stream](Pipeline& p) {
      p.add_last<http2::ServerHandler>(
          [this, for_stream](Pipeline& stream) {
            streams.push_back(stream.channel());
            for_stream(stream);
          },
          options);
    }));
  }

  Channel start() {
    return start([this](Pipeline& p) {
      p.add_last<http::RequestAggregator>();
      http::serve(p, [this](http::Request request) { return respond(std::move(request)); });
    });
  }

  template <class F>
  Channel start_session(F session) {
    return start([session](Pipeline& p) { serve(p, session); });
  }

  Task<http::Response> respond(http::Request request) {
    const std::string target(request.head.target);
    events.push_back(target);
    if (target == "/throw") throw std::runtime_error("out of cheese");
    if (target == "/large") co_return response_of(large);
    if (target == "/slow") co_await gate.pop();
    if (target == "/stubborn") co_await shielded(gate.pop());
    if (this_task::is_cancelled()) events.emplace_back("cancelled");
    co_return response_of("hi");
  }

  Caller call(const Channel& listener, const std::string& greeting = with_windows(65535)) {
    return {join(listener), loop(), greeting};
  }

  void await_events(std::size_t count) {
    until([&] { return events.size() >= count; });
  }

  /// Makes the connection that `ask` uses.
  void connect(const Address& address, const http2::ClientOptions& client_options = {}) {
    await(client([&](Pipeline& p) {
            p.add_last<http2::ClientHandler>(client_options);
          }).connect(address));
  }

  Task<Result<ClientSide>> open() {
    const auto open_on_connection = [this](const EventLoop& /*loop*/, const Initializer& tail) {
      return clients.at(0).pipeline().find<http2::ClientHandler>()->open_stream(tail);
    };
    co_return co_await open_stream<ResponsePart, http::Request>(open_on_connection);
  }

  Task<ClientSide> ask(std::string target) {
    Result<ClientSide> stream = co_await open();
    const http::Request request{.head = {.target = bytes_of(target), .headers = {{"Host", "h"}}}};
    co_await stream.value().write(request);
    co_return std::move(*stream);
  }

  /// The body, once a read has given the end of the stream.
  template <class S>
  static Task<Result<std::string>> body_from(S& stream) {
    std::string body;
    auto part = co_await stream.read();
    for (; part; part = co_await stream.read()) {
      if (const auto* piece = std::get_if<Bytes>(&*part)) body += piece->view();
    }
    if (part.error() != Errc::end_of_stream) co_return failure(part.error());
    co_return body;
  }

  Future<std::string> fetch(const std::string& target) {
    return spawn(loop(), [this, target]() -> Task<Result<std::string>> {
      ClientSide stream = co_await ask(target);
      co_return co_await body_from(stream);
    });
  }

  http2::ServerOptions options = {.http = {.add_date = false}};
  std::vector<Channel> streams;
  /// Closing it lets the tasks that wait go on.
  Queue<int> gate{1};
  LogCapture log;
};
SEINE_ON_EVERY_BACKEND(Http2Task);

TEST_P(Http2Task, ASlowResponderDoesNotHoldUpTheOtherStreams) {
  Caller caller = call(start());
  caller.get(1, "/slow");
  caller.get(3, "/slow");
  caller.get(5, "/");
  EXPECT_EQ(caller.reply(5), hi(5));
  EXPECT_THAT(events, ElementsAre("/slow", "/slow", "/"));
  gate.close();
  EXPECT_EQ(caller.reply(1), hi(1));
  EXPECT_EQ(caller.reply(3), hi(3));
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(Http2Task, AStreamsTaskEndsWithItsExchangeAndFreesItsPlace) {
  options.max_streams = 1;
  const auto token = std::make_shared<int>();
  Caller caller = call(start([&](Pipeline& p) {
    p.add_last<http::RequestAggregator>();
    http::serve(p, [this, token](http::Request request) { return respond(std::move(request)); });
  }));
  for (std::uint32_t id = 1; id < 20; id += 2) {
    caller.get(id, "/");
    EXPECT_EQ(caller.reply(id), hi(id));
  }
  until([&] { return token.use_count() == 1; });
}

TEST_P(Http2Task, EndsAlsoIfItsStreamIsOverBeforeItsWriteReturns) {
  struct Hasty : OutboundHandler<Message> {
    void write(Context& ctx, Message message, Completion&& done) override {
      ctx.write_and_flush(std::move(message), std::move(done));
    }
  };
  Caller caller = call(start([&](Pipeline& p) {
    p.add_last<Hasty>();
    p.add_last<http::RequestAggregator>();
    http::serve(p, [this](http::Request request) { return respond(std::move(request)); });
  }));
  caller.get(1, "/slow");
  await_events(1);
  gate.close();
  EXPECT_EQ(caller.reply(1), hi(1));
  until([&] { return !streams.at(0).is_open(); });
}

TEST_P(Http2Task, AResponseBeyondTheWindowArrivesWholeAfterItsTaskHasEnded) {
  const Channel listener =
      start_session([this](Stream<RequestPart, http::Response> peer) -> Task<> {
        co_await peer.read();
        const http::Response response = response_of(large);
        (void)peer.write(response);
        events.emplace_back("ended");
      });
  Caller caller = call(listener, with_windows(1000));
  caller.get(1, "/");
  await_events(1);
  caller.wait_for([&] { return body_of(caller.frames, 1).size() == 1000; });
  settle();
  caller.socket.send(window_update(1, 1 << 20));
  EXPECT_THAT(caller.reply(1), ::testing::EndsWith(" end"));
  EXPECT_TRUE(body_of(caller.frames, 1) == large);
}

TEST_P(Http2Task, AResponderLeavesATunnelHalfOpen) {
  /// Accepts a CONNECT, and stays open past the end of its input.
  struct Tunnel : InboundHandler<http::RequestHead, Bytes, http::End> {
    void channel_read(Context& ctx, http::RequestHead /*head*/) override {
      hold = ctx.hold_open();
      ctx.write(http::Response{});
    }
    void channel_read(Context& /*ctx*/, Bytes /*data*/) override {}
    void channel_read(Context& /*ctx*/, http::End /*end*/) override {}
    OpenHold hold;
  };
  const auto token = std::make_shared<int>();
  Caller caller = call(start([&](Pipeline& p) {
    p.add_last<Tunnel>();
    p.add_last<http::RequestAggregator>();
    http::serve(p, [this, token](http::Request request) { return respond(std::move(request)); });
  }));
  caller.socket.send(caller.fields.headers(1, {{":method", "CONNECT"}, {":authority", "h:1"}}));
  caller.wait_for([&] { return text_of(caller.frames).contains(":status=200"); });
  caller.socket.send(data(1, "", end_stream));
  until([&] { return token.use_count() == 1; });
  settle();
  streams.at(0).write(bytes_of("late"));
  streams[0].close();
  caller.reply(1);
  EXPECT_EQ(body_of(caller.frames, 1), "late");
}

TEST_P(Http2Task, AResetCancelsThatStreamsTaskAlone) {
  Caller caller = call(start());
  caller.get(1, "/slow");
  caller.get(3, "/slow");
  await_events(2);
  caller.socket.send(rst_stream(1));
  await_events(3);
  gate.close();
  EXPECT_EQ(caller.reply(3), hi(3));
  EXPECT_THAT(events, ElementsAre("/slow", "/slow", "cancelled"));
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(Http2Task, ATaskThatOutlivesItsResetStillCountsAgainstTheLimit) {
  options.max_streams = 1;
  Caller caller = call(start());
  caller.get(1, "/stubborn");
  await_events(1);
  caller.socket.send(rst_stream(1));
  await(streams.at(0).close_future());
  settle();
  caller.get(3, "/");
  EXPECT_EQ(caller.reply(3), "RST 3 REFUSED_STREAM");
  gate.close();
  await_events(2);
  settle();
  caller.get(5, "/");
  EXPECT_EQ(caller.reply(5), hi(5));
}

TEST_P(Http2Task, ALostConnectionCancelsEveryTask) {
  Caller caller = call(start());
  caller.get(1, "/slow");
  caller.get(3, "/slow");
  await_events(2);
  caller.socket.reset();
  await_events(4);
  EXPECT_THAT(events, ElementsAre("/slow", "/slow", "cancelled", "cancelled"));
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(Http2Task, AThrowGivesA500OnThatStreamAlone) {
  Caller caller = call(start());
  caller.get(1, "/slow");
  caller.get(3, "/throw");
  EXPECT_THAT(caller.reply(3), StartsWith("HEADERS 3 :status=500"));
  gate.close();
  EXPECT_EQ(caller.reply(1), hi(1));
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("out of cheese")));
}

TEST_P(Http2Task, ASessionThatStopsInsideItsResponseResetsThatStreamAlone) {
  Caller caller = call(start_session([](ServerSide peer) -> Task<> {
    const Result<RequestPart> first = co_await peer.read();
    const http::ResponseHead head;
    co_await peer.write(head);
    co_await peer.write(bytes_of("half"));
    if (std::get<http::RequestHead>(first.value()).target == "/throw") {
      throw std::runtime_error("out of cheese");
    }
  }));
  caller.get(1, "/throw");
  EXPECT_EQ(caller.reply(1), "HEADERS 1 :status=200, DATA 1 half, RST 1 INTERNAL_ERROR");
  caller.get(3, "/return");
  EXPECT_EQ(caller.reply(3), "HEADERS 3 :status=200, DATA 3 half, RST 3 CANCEL");
}

TEST_P(Http2Task, ADrainLetsRequestsUnderWayFinish) {
  const Channel listener = start();
  Caller caller = call(listener);
  caller.socket.send(caller.fields.headers(1, request("POST", "/")));
  caller.get(3, "/slow");
  await_events(1);
  const Future<void> drained = listener.drain(1h);
  caller.wait_for([&] { return text_of(caller.frames).contains("GOAWAY"); });
  settle();
  caller.socket.send(data(1, "body", end_stream));
  EXPECT_EQ(caller.reply(1), hi(1));
  EXPECT_FALSE(drained.is_done());
  gate.close();
  EXPECT_EQ(caller.reply(3), hi(3));
  caller.socket.close();
  await(drained);
  EXPECT_THAT(events, ElementsAre("/slow", "/"));
}

TEST_P(Http2Task, AShutdownCancelsTheResponderAndSendsWhatItThenGives) {
  Caller caller = call(start());
  caller.get(1, "/slow");
  await_events(1);
  loop().shutdown_gracefully({.timeout = 1h});
  EXPECT_EQ(caller.reply(1), hi(1));
  EXPECT_THAT(events, ElementsAre("/slow", "cancelled"));
}

TEST_P(Http2Task, ASessionThatDoesNotReadHoldsBackOnlyItsOwnUpload) {
  options.stream_window = 64 << 10;
  const Channel listener = start_session([this](ServerSide peer) -> Task<> {
    Result<RequestPart> part = co_await peer.read();
    if (std::get<http::RequestHead>(part.value()).target == "/slow") co_await gate.pop();
    const http::ResponseHead head;
    const http::End end;
    std::string body;
    while (!std::holds_alternative<http::End>(part.value())) {
      if (const auto* piece = std::get_if<Bytes>(&*part)) body += piece->view();
      part = co_await peer.read();
    }
    co_await peer.write(head);
    co_await peer.write(bytes_of(body == large ? "whole" : "damaged"));
    co_await peer.write(end);
  });
  connect(listener.local_address());
  const auto upload = [this](std::string target) -> Task<Result<std::string>> {
    Result<ClientSide> stream = co_await open();
    const http::Request request{
        .head = {.method = bytes_of("PUT"), .target = bytes_of(target), .headers = {{"Host", "h"}}},
        .body = bytes_of(large)};
    co_await stream.value().write(request);
    events.push_back(target);
    co_return co_await body_from(*stream);
  };
  const Future<std::string> slow = spawn(loop(), upload, std::string("/slow"));
  until([&] { return !streams.empty() && streams[0].pipeline().is_reading_paused(); });
  EXPECT_EQ(await(spawn(loop(), upload, std::string("/quick"))), "whole");
  EXPECT_THAT(events, ElementsAre("/quick"));
  gate.close();
  EXPECT_EQ(await(slow), "whole");
}

TEST_P(Http2Task, AClientStreamThatIsNotReadDoesNotStallTheOthersAndLosesNothing) {
  // With the first, most of the body waits at the server. With the second, it has all arrived.
  for (const std::size_t window : {64U << 10, 4U << 20}) {
    clients.clear();
    gate = Queue<int>(1);
    connect(start().local_address(), {.stream_window = window});
    std::optional<Channel> unread;
    const Future<std::string> slow = spawn(loop(), [&]() -> Task<Result<std::string>> {
      ClientSide stream = co_await ask("/large");
      unread = stream.channel();
      co_await gate.pop();
      co_return co_await body_from(stream);
    });
    until([&] { return unread && unread->pipeline().is_reading_paused(); });
    EXPECT_TRUE(await(fetch("/large")) == large);
    gate.close();
    EXPECT_TRUE(await(slow) == large);
  }
}

TEST_P(Http2Task, ACancelledClientResetsItsStreamAndKeepsTheConnection) {
  connect(start().local_address());
  const Future<std::string> slow = fetch("/slow");
  await_events(1);
  slow.cancel();
  await_events(2);
  EXPECT_EQ(await(fetch("/")), "hi");
  EXPECT_THAT(events, ElementsAre("/slow", "cancelled", "/"));
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(Http2Task, AClientReadsAResetOrALostConnectionAsAnError) {
  connect(start().local_address());
  const Future<std::string> reset = fetch("/slow");
  const Future<std::string> lost = fetch("/slow");
  await_events(2);
  streams.at(0).abort();
  EXPECT_EQ(failure_of(reset).code(), make_error_code(ErrorCode::cancel));
  children.at(0).abort();
  EXPECT_THAT(failure_of(lost).message(), ::testing::ContainsRegex("reset|without a response"));
}

TEST_P(Http2Task, OpeningAStreamFailsOnAConnectionThatTakesNoMore) {
  connect(start().local_address());
  const Future<std::string> slow = fetch("/slow");
  await_events(1);
  const Future<void> drained = clients.at(0).drain(1h);
  settle();
  const Error error = failure_of(spawn(loop(), [this] { return open(); }));
  EXPECT_EQ(error.code(), make_error_code(ErrorCode::refused_stream));
  gate.close();
  EXPECT_EQ(await(slow), "hi");
}

}  // namespace
}  // namespace seine::test::h2
