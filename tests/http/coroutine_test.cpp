// Tasks on top of HTTP/1.1.

#include <seine/http/aggregator.hpp>
#include <seine/http/serve.hpp>

#include "http/exchange.hpp"
#include "support/log_capture.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

using RequestPart = std::variant<http::RequestHead, Bytes, http::End>;
using ResponsePart = std::variant<http::ResponseHead, Bytes, http::End>;
using Connection = Stream<http::Response, http::Request>;

/// Sends each piece of a request's body back as it comes, and throws at one that says so.
Task<> mirror(Stream<RequestPart, ResponsePart> client) {
  const http::ResponseHead head;
  while (Result<RequestPart> part = co_await client.read()) {
    if (const auto* piece = std::get_if<Bytes>(&*part)) {
      if (*piece == "throw") throw std::runtime_error("out of cheese");
      co_await client.write(*piece);
    } else if (const auto* end = std::get_if<http::End>(&*part)) {
      co_await client.write(*end);
    } else {
      co_await client.write(head);
    }
  }
}

class HttpTask : public SocketTest {
 protected:
  Channel start(const Initializer& after_codec) {
    return listen(server([after_codec](Pipeline& p) {
      p.add_last<http::ServerCodec>(http::ServerCodecOptions{.add_date = false});
      after_codec(p);
    }));
  }

  Channel start() {
    return start([this](Pipeline& p) {
      p.add_last<http::RequestAggregator>();
      http::serve(p, [this](http::Request request) { return respond(std::move(request)); });
    });
  }

  Channel start_mirror() {
    return start([](Pipeline& p) { serve(p, mirror); });
  }

  /// Answers with the target and the body.
  Task<http::Response> respond(http::Request request) {
    const std::string target(request.head.target);
    events.push_back(target);
    if (target == "/throw") throw std::runtime_error("out of cheese");
    if (target == "/invalid") co_return http::Response{.head = {.status = 1}};
    if (target == "/large") co_return response_of(pattern(4 << 20));
    if (target == "/slow") co_await gate.pop();
    if (this_task::is_cancelled()) events.emplace_back("cancelled");
    co_return response_of(target + std::string(request.body.view()));
  }

  /// Returns once the responder waits at the gate.
  Peer ask_slowly(const Channel& listener, const std::string& more = "") {
    Peer peer = join(listener);
    peer.send(get("/slow") + more);
    until([&] { return !events.empty() && events.back() == "/slow"; });
    return peer;
  }

  static void expect(Peer& peer, const std::string& reply) {
    EXPECT_EQ(peer.receive(reply.size()), reply);
  }

  static Task<Connection> dial(Address address) {
    const Bootstrap bootstrap = Bootstrap{}.handler([](Pipeline& p) {
      p.add_last<http::ClientCodec>();
      p.add_last<http::ResponseAggregator>();
    });
    auto connection = co_await connect_stream<http::Response, http::Request>(bootstrap, address);
    co_return std::move(connection).value();
  }

  static Task<Result<void>> ask(Connection& server, std::string target) {
    const http::Request request{.head = {.target = bytes_of(target), .headers = {{"Host", "h"}}}};
    co_return co_await server.write(request);
  }

  /// Closing it lets the responders that wait go on.
  Queue<int> gate{1};
  Journal journal{{}};
  LogCapture log;
};
SEINE_ON_EVERY_BACKEND(HttpTask);

TEST_P(HttpTask, AnswersRequestsInTurnOnOneConnection) {
  Peer peer = join(start());
  peer.send(get("/a"));
  expect(peer, ok("/a"));
  peer.send(post("Content-Length: 4\r\n", "body"));
  expect(peer, ok("/body"));
  peer.shutdown_output();
  EXPECT_EQ(peer.receive_to_end(), "");
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(HttpTask, AnswersPipelinedRequestsInOrderBehindASlowOne) {
  std::string requests;
  std::string replies = ok("/slow");
  for (int i = 0; i < 300; ++i) {
    requests += get('/' + std::to_string(i));
    replies += ok('/' + std::to_string(i));
  }
  Peer peer = ask_slowly(start(), requests);
  settle();
  EXPECT_THAT(events, ElementsAre("/slow"));
  gate.close();
  expect(peer, replies);
}

TEST_P(HttpTask, AnswersAClientThatHasFinishedSending) {
  const Channel listener = start();
  for (const bool pipelines : {false, true}) {
    events.clear();
    gate = Queue<int>(1);
    Peer peer = ask_slowly(listener, pipelines ? get("/slow") + get("/b") : "");
    peer.shutdown_output();
    settle();
    gate.close();
    EXPECT_EQ(peer.receive_to_end(), ok("/slow") + (pipelines ? ok("/slow") + ok("/b") : ""));
    EXPECT_THAT(events, Not(::testing::Contains("cancelled")));
  }
}

TEST_P(HttpTask, ClosesAfterTheWholeResponseWhenTheClientAsks) {
  Peer peer = join(start());
  peer.send(get("/large", closing) + get("/ignored"));
  EXPECT_TRUE(peer.receive_to_end() == ok(pattern(4 << 20), closing));
  EXPECT_THAT(events, ElementsAre("/large"));
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(HttpTask, AResponderThatFailsGivesA500AndOneLineAndClosesOnlyItsConnection) {
  const Channel listener = start();
  Peer neighbour = join(listener);
  for (const char* target : {"/throw", "/invalid"}) {
    Peer peer = join(listener);
    peer.send(get("/a") + get(target) + get("/ignored"));
    expect(peer, ok("/a"));
    EXPECT_THAT(peer.receive_to_end(), AllOf(StartsWith("HTTP/1.1 500"), HasSubstr(closing),
                                             Not(HasSubstr("cheese")), Not(HasSubstr("200"))));
  }
  neighbour.send(get("/b"));
  expect(neighbour, ok("/b"));
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("out of cheese"), HasSubstr("no HTTP status")));
}

TEST_P(HttpTask, AResponderThatThrowsGivesA500ToAClientThatHasFinishedSending) {
  Peer peer = ask_slowly(start(), get("/throw"));
  peer.shutdown_output();
  settle();
  gate.close();
  EXPECT_THAT(peer.receive_to_end(), StartsWith(ok("/slow") + "HTTP/1.1 500"));
}

TEST_P(HttpTask, AMalformedRequestGetsA400BehindTheAnswersBeforeIt) {
  Peer peer = ask_slowly(start(), "nonsense\r\n\r\n");
  gate.close();
  EXPECT_THAT(peer.receive_to_end(), StartsWith(ok("/slow") + "HTTP/1.1 400"));
}

TEST_P(HttpTask, AnErrorThatAHandlerTakesDoesNotEndTheConnection) {
  Peer peer = join(start([&](Pipeline& p) {
    p.add_last<http::RequestAggregator>();
    http::serve(p, [this](http::Request request) { return respond(std::move(request)); });
    add_probe(p, journal, "last").keep("error");
  }));
  settle();
  children.at(0).pipeline().fire_exception_caught(Errc::rejected);
  settle();
  peer.send(get("/a", closing));
  EXPECT_EQ(peer.receive_to_end(), ok("/a", closing));
}

TEST_P(HttpTask, AResetCancelsTheResponder) {
  ask_slowly(start()).reset();
  until([&] { return events.size() == 2; });
  settle();
  EXPECT_THAT(events, ElementsAre("/slow", "cancelled"));
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(HttpTask, ADrainEndsIdleConnectionsAndLetsRequestsUnderWayFinish) {
  const Channel listener = start();
  Peer idle = join(listener);
  Peer sending = join(listener);
  sending.send(post("Content-Length: 4\r\n", "bo"));
  Peer waiting = ask_slowly(listener);
  const Future<void> drained = listener.drain(1h);
  EXPECT_EQ(idle.receive_to_end(), "");
  idle.close();

  sending.send("dy");
  EXPECT_EQ(sending.receive_to_end(), ok("/body", closing));
  sending.close();
  settle();
  EXPECT_FALSE(drained.is_done());
  gate.close();
  EXPECT_EQ(waiting.receive_to_end(), ok("/slow", closing));
  waiting.close();
  await(drained);
  EXPECT_THAT(events, ElementsAre("/slow", "/"));
}

TEST_P(HttpTask, ADrainThatRunsOutOfTimeCancelsTheResponder) {
  const Channel listener = start();
  const Peer peer = ask_slowly(listener);
  await(listener.drain(1ms));
  until([&] { return events.size() == 2; });
  EXPECT_EQ(events.back(), "cancelled");
}

TEST_P(HttpTask, AShutdownCancelsTheResponderAndSendsWhatItThenGives) {
  const Channel listener = start();
  Peer idle = join(listener);
  Peer peer = ask_slowly(listener);
  loop().shutdown_gracefully({.timeout = 1h});
  EXPECT_THAT(peer.receive_to_end(), AllOf(StartsWith("HTTP/1.1 200"), EndsWith("/slow")));
  EXPECT_EQ(idle.receive_to_end(), "");
  EXPECT_THAT(events, ElementsAre("/slow", "cancelled"));
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(HttpTask, ASessionStreamsBothBodiesAndGoesOnToTheNextRequest) {
  Peer peer = join(start_mirror());
  for (int i = 0; i < 2; ++i) {
    peer.send(chunked_post("3\r\none\r\n"));
    expect(peer, chunked_ok + "3\r\none\r\n");
    peer.send("3\r\ntwo\r\n0\r\nSum: 6\r\n\r\n");
    expect(peer, "3\r\ntwo\r\n0\r\nSum: 6\r\n\r\n");
  }
}

TEST_P(HttpTask, ASessionThatThrowsInABodyLeavesItWithoutAnEnd) {
  Peer peer = join(start_mirror());
  peer.send(chunked_post("3\r\none\r\n5\r\nthrow\r\n0\r\n\r\n"));
  EXPECT_EQ(peer.receive_to_end(), chunked_ok + "3\r\none\r\n");
}

TEST_P(HttpTask, ARequestThatIsCutShortIsAnErrorAndNoEndOfStream) {
  std::optional<Error> ending;
  const auto session = [&](Stream<RequestPart, ResponsePart> client) -> Task<> {
    Result<RequestPart> part = co_await client.read();
    while (part) part = co_await client.read();
    ending = part.error();
  };
  Peer peer = join(start([&](Pipeline& p) { serve(p, session); }));
  peer.send(post("Content-Length: 4\r\n", "bo"));
  peer.shutdown_output();
  until([&] { return ending.has_value(); });
  EXPECT_EQ(ending, Errc::truncated_frame);
}

TEST_P(HttpTask, AnEndlessBodyWaitsForTheClientAndStopsWhenItLeaves) {
  const auto session = [this](Stream<RequestPart, ResponsePart> client) -> Task<> {
    const http::ResponseHead head;
    const Bytes piece = bytes_of(pattern(16 << 10));
    co_await client.read();
    co_await client.write(head);
    while (co_await client.write(piece)) received = "writing";
    received = "stopped";
  };
  Peer peer = join(start([&](Pipeline& p) { serve(p, session); }), 16 << 10);
  peer.send(get("/"));
  peer.receive(1 << 20);
  until([&] { return !children.at(0).is_writable(); });
  settle();
  EXPECT_LT(children[0].pending_bytes(), 256U << 10);
  EXPECT_EQ(received, "writing");
  peer.reset();
  until([&] { return received == "stopped"; });
}

TEST_P(HttpTask, AClientAndASessionStreamALargeBodyThereAndBack) {
  const std::string text = pattern(8 << 20);
  const Address address = start_mirror().local_address();
  const auto upload = [&](Stream<ResponsePart, RequestPart>* server) -> Task<> {
    const http::RequestHead head{.method = bytes_of("POST"), .headers = {{"Host", "h"}}};
    const http::End end;
    co_await server->write(head);
    for (std::size_t at = 0; at < text.size(); at += 1 << 16) {
      co_await server->write(bytes_of(std::string_view(text).substr(at, 1 << 16)));
    }
    co_await server->write(end);
  };
  const Bootstrap bootstrap = client([](Pipeline& p) { p.add_last<http::ClientCodec>(); });
  await(spawn(loop(), [&]() -> Task<> {
    auto server = co_await connect_stream<ResponsePart, RequestPart>(bootstrap, address);
    TaskGroup group;
    group.spawn(upload, &server.value());
    for (;;) {
      const Result<ResponsePart> part = co_await server->read();
      if (std::holds_alternative<http::End>(part.value())) break;
      if (const auto* piece = std::get_if<Bytes>(&*part)) received += piece->view();
    }
    co_await group.join();
  }));
  EXPECT_TRUE(received == text);
}

TEST_P(HttpTask, AClientReadsItsPipelinedResponsesAndClosesWithItsScope) {
  const Address address = start().local_address();
  await(spawn(loop(), [&]() -> Task<> {
    Connection server = co_await dial(address);
    co_await ask(server, "/a");
    co_await ask(server, "/b");
    for (int i = 0; i < 2; ++i) {
      const Result<http::Response> response = co_await server.read();
      received += response.value().body.view();
    }
  }));
  EXPECT_EQ(received, "/a/b");
  await(children.at(0).close_future());
}

TEST_P(HttpTask, AClientTellsAWholeLastResponseFromOneThatIsCutShort) {
  const std::vector<std::tuple<std::string, std::string, Errc>> cases{
      {ok("sized"), "sized", Errc::end_of_stream},
      {ok("closing", closing), "closing", Errc::closed_channel},
      {"HTTP/1.1 200 OK\r\n\r\nto the end", "to the end", Errc::end_of_stream},
      {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut", "", Errc::truncated_frame},
      {"", "", Errc::truncated_stream},
  };
  for (const auto& [reply, body, ending] : cases) {
    PeerListener scripted;
    const Future<void> task = spawn(loop(), [&]() -> Task<Result<void>> {
      Connection server = co_await dial(scripted.address());
      co_await ask(server, "/");
      Result<http::Response> response = co_await server.read();
      for (; response; response = co_await server.read()) received += response->body.view();
      co_return failure(response.error());
    });
    Peer peer = scripted.accept(&loop());
    expect(peer, get("/"));
    peer.send(reply);
    peer.close();
    EXPECT_EQ(failure_of(task), ending) << reply;
    EXPECT_EQ(std::exchange(received, {}), body);
  }
}

}  // namespace
}  // namespace seine::test
