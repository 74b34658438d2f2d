// `http::Client` against Seine's own server of HTTP/2.

#include <map>
#include <sstream>

#include <seine/http/aggregator.hpp>
#include <seine/http/compression.hpp>
#include <seine/http2/server.hpp>
#include <seine/http_client/client.hpp>
#include <seine/tls/handler.hpp>

#include "support/certificates.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using http::UseHttp2;
using http2::ErrorCode;
using ::testing::HasSubstr;
using Reply = Future<http::Response>;
using namespace std::chrono_literals;

const Certificates& credentials() {
  static const Certificates shared;
  return shared;
}

struct CloseOnError : Handler {
  void exception_caught(Context& ctx, const Error& /*error*/) override { ctx.close(); }
};

/// What a server has been asked. It answers with the request's body, but it holds `/hold` for the
/// test to answer, and resets `/refuse` and `/reset`.
struct Site {
  std::map<std::string, int> asked;
  std::vector<Channel> held;
  int refusals_left = 100;
};

struct SiteHandler : InboundHandler<http::Request> {
  explicit SiteHandler(Site& its_site) : site(its_site) {}

  void channel_read(Context& ctx, http::Request request) override {
    const std::string path(request.head.path());
    ++site.asked[path];
    if (path == "/hold") return site.held.push_back(ctx.channel());
    if (path == "/reset") return ctx.write(http2::Reset{ErrorCode::internal_error});
    if (path == "/refuse" && site.refusals_left-- > 0) {
      return ctx.write(http2::Reset{ErrorCode::refused_stream});
    }
    ctx.write(http::Response{.head = {.headers = {{"Content-Type", "text/plain"}}},
                             .body = std::move(request.body)});
  }

  Site& site;
};

/// Answers `/early` at its head, and resets the stream behind that.
struct AnswerEarly : InboundHandler<http::RequestHead> {
  void channel_read(Context& ctx, http::RequestHead head) override {
    if (head.target != "/early") return ctx.fire_channel_read(std::move(head));
    ctx.write(http::Response{.head = {.status = 413}, .body = Bytes::from_static("big")});
    ctx.write(http2::Reset{ErrorCode::no_error});
    pause = ctx.channel().pause_reading();
  }

  ReadPause pause;
};

class Http2Client : public SocketTest {
 protected:
  struct Setup {
    std::uint32_t max_streams = 100;
    /// None means clear text.
    std::vector<std::string> alpn = {};
  };

  void serve(const Setup& setup) {
    std::optional<tls::ServerContext> context;
    if (!setup.alpn.empty()) {
      context.emplace(tls::ServerContextOptions{.certificate_file = credentials().certificate,
                                                .key_file = credentials().key,
                                                .alpn = setup.alpn});
    }
    children.clear();
    site = {};
    listener = listen(server([this, context, setup](Pipeline& p) {
      if (context) p.add_last<tls::ServerHandler>(*context);
      p.add_last<http2::Negotiator>(
          [this](Pipeline& stream) {
            stream.add_last<AnswerEarly>();
            stream.add_last<http::ResponseCompressor>();
            stream.add_last<http::RequestAggregator>();
            stream.add_last<SiteHandler>(site);
            stream.add_last<CloseOnError>();
          },
          http2::ServerOptions{.max_streams = setup.max_streams});
    }));
    base = (context ? "https://" : "http://") + listener->local_address().to_string();
  }

  /// One that speaks HTTP/2 to the last server if it can. Its TLS context has no ALPN.
  http::Client make_client(http::ClientOptions options = {}) {
    if (base.starts_with("http:")) options.use_http2 = UseHttp2::always;
    if (base.starts_with("https:")) options.tls = tls::ClientContext({.ca_file = credentials().ca});
    return http::Client(loop(), options);
  }

  [[nodiscard]] http::ClientRequest post(const std::string& path, const std::string& text) const {
    return {.url = base + path, .method = "POST", .body = Bytes::copy_of(text)};
  }

  std::vector<Reply> burst(const http::Client& client, std::size_t count, const char* path = "/") {
    std::vector<Reply> replies;
    for (std::size_t i = 0; i < count; ++i) {
      replies.push_back(client.send(post(path, std::to_string(i))));
    }
    return replies;
  }

  void expect_echoes(const std::vector<Reply>& replies) {
    for (std::size_t i = 0; i < replies.size(); ++i) {
      EXPECT_EQ(await(replies[i]).body, std::to_string(i));
    }
  }

  Reply hold(const http::Client& client, http::ClientRequest request = {}) {
    const std::size_t before = site.held.size();
    request.url = base + "/hold";
    const Reply reply = client.send(std::move(request));
    until([&] { return site.held.size() > before; });
    return reply;
  }

  void answer(std::size_t held, const std::string& text = "") {
    site.held.at(held).write(http::Response{.body = Bytes::copy_of(text)});
  }

  const std::vector<std::string> both{"h2", "http/1.1"};
  Site site;
  std::optional<Channel> listener;
  std::string base;
};
SEINE_ON_EVERY_BACKEND(Http2Client);

TEST_P(Http2Client, AColdBurstSharesOneConnectionWhichThenTurnsIdle) {
  for (const Setup& setup : {Setup{}, Setup{.alpn = both}}) {
    serve(setup);
    const http::Client client = make_client();
    expect_echoes(burst(client, 50));
    until([&] { return client.pool().stats().idle == 1; });
    EXPECT_EQ(await(client.get(base)).head.version, http::Version::http_2);
    until([&] { return client.pool().stats().idle == 1; });
    EXPECT_EQ(client.pool().stats(), (PoolStats{.keys = 1, .idle = 1, .opened = 1, .reused = 1}));
  }
}

TEST_P(Http2Client, ConnectsInParallelWhereEitherSideWantsHttp11) {
  for (const UseHttp2 use : {UseHttp2::if_offered, UseHttp2::never}) {
    serve({.alpn = use == UseHttp2::never ? both : std::vector<std::string>{"http/1.1"}});
    const http::Client client = make_client({.use_http2 = use});
    const std::vector<Reply> replies = burst(client, 3, "/hold");
    until([&] { return site.held.size() == 3; });
    EXPECT_EQ(children.size(), 3U);
    for (std::size_t i = 0; i < 3; ++i) answer(i);
    for (const Reply& reply : replies)
      EXPECT_EQ(await(reply).head.version, http::Version::http_1_1);
  }
}

TEST_P(Http2Client, AlwaysFailsAtAServerWithoutIt) {
  serve({.alpn = {"http/1.1"}});
  for (const Reply& reply : burst(make_client({.use_http2 = UseHttp2::always}), 3)) {
    EXPECT_EQ(failure_of(reply), Errc::handshake_failed);
  }
  base = "http://" + listen(server([](Pipeline& p) {
                       p.add_last<http::ServerCodec>();
                       p.add_last<CloseOnError>();
                     }))
                         .local_address()
                         .to_string();
  for (const Reply& reply : burst(make_client(), 3)) {
    EXPECT_THAT(failure_of(reply).message(), HasSubstr("does not speak this protocol"));
  }
}

TEST_P(Http2Client, PastTheStreamLimitItConnectsAgainAndThenQueues) {
  serve({.max_streams = 2});
  const http::Client client = make_client({.pool = {.max_connections = 2, .max_waiting = 2}});
  for (int i = 0; i < 4; ++i) hold(client);
  const std::vector<Reply> waiting = burst(client, 2);
  EXPECT_THAT(failure_of(client.get(base)).message(), HasSubstr("max_waiting is 2"));
  EXPECT_EQ(site.asked["/"], 0);
  answer(0);
  expect_echoes(waiting);
  EXPECT_EQ(children.size(), 2U);

  serve({.max_streams = 1});
  const http::Client hasty =
      make_client({.pool = {.max_connections = 1, .acquire_timeout = 250ms}});
  hold(hasty);
  EXPECT_EQ(failure_of(hasty.get(base)), Errc::acquire_timeout);
}

TEST_P(Http2Client, ARequestThatFollowsFromAnotherTakesItsPlace) {
  for (const PoolOptions& pool :
       {PoolOptions{}, PoolOptions{.max_connections = 1, .max_waiting = 0}}) {
    serve({.max_streams = 1});
    const http::Client client = make_client({.pool = pool});
    Reply reply = client.get(base);
    for (int i = 0; i < 5; ++i) reply = reply.then([&](auto) { return client.get(base); });
    EXPECT_EQ(await(reply).head.status, 200);
    EXPECT_EQ(children.size(), 1U);
  }
}

TEST_P(Http2Client, AQueueThatComesAndGoesStartsOneConnectAndSurvivesItsFailure) {
  serve({.max_streams = 1});
  const Address address = listener->local_address();
  base = "http://localhost:" + std::to_string(address.port());
  std::vector<Promise<std::vector<Address>>> lookups;
  const http::Client client = make_client({.resolver = [&](const EventLoop& on, auto&, auto) {
    Promise<std::vector<Address>>& lookup = lookups.emplace_back(on);
    if (lookups.size() == 1) lookup.set(std::vector{address});
    return lookup.future();
  }});
  hold(client);
  for (std::size_t i = 0; i < 4; ++i) {
    (void)client.get(base + "/hold");
    settle();
    answer(i);
    until([&] { return site.held.size() == i + 2; });
  }
  const std::vector<Reply> waiting = burst(client, 2);
  settle();
  ASSERT_EQ(lookups.size(), 2U);
  lookups[1].set(failure(Errc::invalid_address));
  settle();
  answer(4);
  expect_echoes(waiting);
  EXPECT_EQ(lookups.size(), 2U);
}

TEST_P(Http2Client, AFailedConnectFailsOnlyThoseWhoCameBeforeIt) {
  serve({});
  const Address address = listener->local_address();
  base = "http://localhost:" + std::to_string(address.port());
  std::vector<Promise<std::vector<Address>>> lookups;
  const http::Client client = make_client({.resolver = [&](const EventLoop& on, auto&, auto) {
    return lookups.emplace_back(on).future();
  }});
  const Reply first = client.get(base);
  until([&] { return lookups.size() == 1; });
  const std::vector<Reply> later = burst(client, 2);
  lookups[0].set(failure(Errc::invalid_address));
  EXPECT_EQ(failure_of(first), Errc::invalid_address);
  until([&] { return lookups.size() == 2; });
  lookups[1].set(std::vector{address});
  expect_echoes(later);
}

TEST_P(Http2Client, SendsOnlyARefusedRequestAgainAndOnlyTwice) {
  serve({});
  const TemporaryFolder folder;
  const http::Client client = make_client();
  http::ClientRequest file = post("/refuse", "");
  file.body = FileRegion::open(folder.write("body", "file")).value();
  site.refusals_left = 2;
  EXPECT_EQ(await(client.send(std::move(file))).body, "file");

  const auto attempts_at = [&](http::ClientRequest request, ErrorCode code) {
    site = {};
    EXPECT_EQ(failure_of(client.send(std::move(request))).code(), code);
    return site.asked["/refuse"] + site.asked["/reset"];
  };
  EXPECT_EQ(attempts_at(post("/refuse", "x"), ErrorCode::refused_stream), 3);
  http::ClientRequest source = post("/refuse", "");
  source.body = ChunkedSource(std::make_unique<std::istringstream>("spent"));
  EXPECT_EQ(attempts_at(std::move(source), ErrorCode::refused_stream), 1);
  EXPECT_EQ(attempts_at({.url = base + "/reset"}, ErrorCode::internal_error), 1);
  EXPECT_EQ(children.size(), 1U);
}

TEST_P(Http2Client, ARequestThatFailsResetsOnlyItsStream) {
  serve({.alpn = both});
  const http::Client client = make_client();
  const Reply sibling = hold(client);
  EXPECT_TRUE(hold(client).cancel());
  await(site.held[1].close_future());
  EXPECT_EQ(site.held[1].close_reason()->code(), ErrorCode::cancel);
  EXPECT_EQ(failure_of(client.send({.url = base + "/hold", .timeout = 10ms})),
            std::errc::timed_out);
  EXPECT_EQ(failure_of(client.send({.url = base, .method = "G T"})), Errc::invalid_argument);
  const auto broken = [](std::size_t) -> Result<Chunk> { throw std::runtime_error("no rows"); };
  EXPECT_THAT(failure_of(client.send({.url = base, .method = "PUT", .body = ChunkedSource(broken)}))
                  .message(),
              HasSubstr("no rows"));
  http::ClientRequest overlong = post("/", "");
  overlong.headers.add("Content-Length", "1");
  overlong.body = ChunkedSource(std::make_unique<std::istringstream>("long"));
  EXPECT_THAT(failure_of(client.send(std::move(overlong))).message(), HasSubstr("is longer"));
  http::ClientRequest throwing = post("/", "x");
  throwing.on_body = [](auto, auto&) { throw std::runtime_error("disk full"); };
  EXPECT_THAT(failure_of(client.send(std::move(throwing))).message(), HasSubstr("disk full"));
  answer(0, "fine");
  EXPECT_EQ(await(sibling).body, "fine");
  until([&] { return client.pool().stats().idle == 1; });
  EXPECT_EQ(children.size(), 1U);
}

TEST_P(Http2Client, APausedDownloadDoesNotStallItsSiblings) {
  serve({});
  const http::Client client = make_client({.decompress = false, .stream_window = 65536});
  ReadPause pause;
  const Reply download = hold(client, {.on_body = [&](const Bytes& piece, const Channel& stream) {
                                if (received.empty()) pause = stream.pause_reading();
                                received += piece.view();
                              }});
  const std::string text = pattern(2 << 20);
  answer(0, text);
  until([&] { return !received.empty(); });
  EXPECT_TRUE(await(client.send(post("/", text.substr(0, 500'000)))).body.size() == 500'000);
  EXPECT_LE(received.size(), 16384U);
  EXPECT_GT(site.held[0].pending_bytes(), 1U << 20);
  pause = {};
  await(download);
  EXPECT_TRUE(received == text);
}

TEST_P(Http2Client, SendsEachKindOfBodyAndTakesAnEarlyResponseToIt) {
  serve({.alpn = both});
  const std::string text = pattern(1000) + std::string(600'000, 'a');
  const TemporaryFolder folder;
  const std::string file = folder.write("body", text);
  const http::Client client = make_client();
  for (int kind = 0; kind < 3; ++kind) {
    SCOPED_TRACE(kind);
    const auto request_to = [&](const char* path) {
      http::ClientRequest request = post(path, text);
      if (kind == 1) request.body = FileRegion::open(file).value();
      if (kind == 2) request.body = ChunkedSource(std::make_unique<std::istringstream>(text));
      return request;
    };
    const std::uint64_t before = loop().stats().bytes_sent;
    EXPECT_TRUE(await(client.send(request_to("/"))).body == text);
    EXPECT_LT(loop().stats().bytes_sent - before, text.size() * 3 / 2);
    EXPECT_EQ(await(client.send(request_to("/early"))).body, "big");

    ReadPause pause;
    http::ClientRequest paused = request_to("/early");
    paused.on_body = [&](auto, const Channel& stream) { pause = stream.pause_reading(); };
    const Reply reply = client.send(std::move(paused));
    until([&] { return client.pool().stats().idle == 1 && pause; });
    pause = {};
    EXPECT_EQ(await(reply).head.status, 413);
  }
  EXPECT_EQ(children.size(), 1U);
}

TEST_P(Http2Client, AServersDrainUnderLoadLosesNoRequest) {
  serve({.max_streams = 8});
  const http::Client client = make_client({.pool = {.max_connections = 2}});
  const std::vector<Reply> replies = burst(client, 200);
  for (std::size_t i = 0; i < 3; ++i) {
    until([&] { return children.size() > i && site.asked["/"] > static_cast<int>(i) * 20; });
    children[i].drain(patience);
  }
  expect_echoes(replies);
  EXPECT_EQ(site.asked["/"], 200);
}

TEST_P(Http2Client, ObeysThePoolsTimeLimits) {
  serve({});
  const http::Client idling = make_client({.pool = {.idle_timeout = 1ms}});
  expect_echoes(burst(idling, 3));
  await(children.at(0).close_future());

  const http::Client aging = make_client({.pool = {.max_lifetime = 1ns}});
  const Reply old = hold(aging);
  expect_echoes(burst(aging, 1));
  EXPECT_EQ(aging.pool().stats().opened, 2U);
  answer(0);
  await(old);
  until([&] { return aging.pool().stats().keys == 0; });
}

TEST_P(Http2Client, ADrainOfThePoolServesThoseWhoWaitAndACloseDoesNot) {
  serve({.max_streams = 2});
  const http::Client cold = make_client();
  const std::vector<Reply> replies = burst(cold, 10);
  const Future<void> drained = cold.pool().drain(patience);
  expect_echoes(replies);
  EXPECT_EQ(failure_of(cold.get(base)), Errc::rejected);
  await(drained);

  serve({.max_streams = 1});
  const http::Client client = make_client({.pool = {.max_connections = 1}});
  const Reply under_way = hold(client);
  const Reply waiting = client.get(base);
  until([&] { return client.pool().stats().waiters == 1; });
  const Future<void> closed = client.pool().close();
  EXPECT_EQ(failure_of(waiting), Errc::rejected);
  EXPECT_EQ(failure_of(client.get(base)), Errc::rejected);
  answer(0, "late");
  EXPECT_EQ(await(under_way).body, "late");
  await(closed);
}

TEST_P(Http2Client, DroppingItLetsItsRequestsFinishAndThenCloses) {
  serve({.max_streams = 2});
  expect_echoes(burst(make_client({.pool = {.max_connections = 2}}), 20));
  for (const Channel& child : children) await(child.close_future());
}

TEST_P(Http2Client, AShutdownEndsEveryRequestAndKeepsNothing) {
  serve({.max_streams = 1});
  const auto token = std::make_shared<int>();
  std::vector<Reply> replies;
  {
    const http::Client client = make_client({.timeout = 0s, .pool = {.max_connections = 1}});
    replies.push_back(hold(client, {.on_head = [token](auto&) {}}));
    replies.push_back(client.send({.url = base, .on_head = [token](auto&) {}}));
    settle();
    replies.push_back(client.send({.url = base, .on_head = [token](auto&) {}}));
  }
  loop().shutdown_gracefully();
  until([&] { return loop().is_terminated(); });
  for (const Reply& reply : replies) EXPECT_TRUE(reply.is_done() && !reply.result());
  EXPECT_EQ(token.use_count(), 1);
}

TEST_P(Http2Client, ServesOtherThreadsWithOneConnectionForEachLoop) {
  serve({});
  const EventLoopGroup loops(group_options(2));
  const http::Client client(loops, {.use_http2 = UseHttp2::always});
  std::array<std::vector<Reply>, 3> replies;
  {
    std::vector<std::jthread> callers;
    for (std::vector<Reply>& own : replies) {
      callers.emplace_back([&] {
        own = burst(client, 20);
        for (const Reply& unwanted : burst(client, 5)) unwanted.cancel();
      });
    }
  }
  for (const std::vector<Reply>& own : replies) expect_echoes(own);
  until([&] { return client.pool().stats().idle == 2; });
  EXPECT_EQ(children.size(), 2U);
}

TEST_P(Http2Client, ThatInsistsSaysWhenTheServerAgreesOnNoProtocol) {
  const tls::ServerContext context(
      {.certificate_file = credentials().certificate, .key_file = credentials().key});
  const Channel plain = listen(server([&](Pipeline& p) {
    p.add_last<tls::ServerHandler>(context);
    p.add_last<CloseOnError>();
  }));
  base = "https://" + plain.local_address().to_string();
  const http::Client client = make_client({.use_http2 = UseHttp2::always});
  EXPECT_THAT(failure_of(client.send(post("/", ""))).message(),
              HasSubstr("the server does not offer HTTP/2"));
}

}  // namespace
}  // namespace seine::test
