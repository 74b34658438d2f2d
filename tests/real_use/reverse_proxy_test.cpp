// What reverse_proxy makes of each kind of exchange. The test itself plays the upstream.

#include <unistd.h>

#include <csignal>

#include "support/certificates.hpp"
#include "support/program.hpp"

namespace seine::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class ReverseProxy : public BackendTest {
 protected:
  void start(Words more = {}) {
    if (proxy) proxy->stop();
    more.insert(more.end(), {"--threads", "1", "--upstream", upstream.address().to_string()});
    proxy.emplace("reverse_proxy", GetParam(), more);
  }

  /// Calls `check` with a new proxy for each version over TLS, and with `curl` set to speak it.
  void in_each_version(const std::function<void(const std::string& version)>& check) {
    for (const std::string version : {"1.1", "2"}) {
      SCOPED_TRACE("HTTP/" + version);
      start({"--cert", files.certificate, "--key", files.key});
      version_flag = "--http" + version;
      check(version);
    }
  }

  void TearDown() override {
    if (proxy) proxy->stop();
  }

  [[nodiscard]] Program curl(Words arguments, const std::string& target = "/",
                             Program::Options options = {}) const {
    arguments.insert(arguments.begin(), {"-q", "-sS", "--noproxy", "*", "--cacert", files.ca,
                                         version_flag, "--path-as-is"});
    arguments.push_back("https://" + proxy->address().to_string() + target);
    options.is_example = false;
    return {"curl", arguments, options};
  }

  static std::string output_of(Program& program) {
    EXPECT_EQ(program.wait(), 0) << program.errors();
    return program.output();
  }

  static std::string read_until(Peer& peer, std::string_view end = "\r\n\r\n") {
    std::string text;
    while (!text.ends_with(end)) text += peer.receive(1);
    return text;
  }

  /// Accepts the proxy's connection, and reads a head from it.
  Peer asked() {
    Peer peer = upstream.accept();
    head = read_until(peer);
    return peer;
  }

  /// What comes until the end of the stream or a reset.
  static std::string rest_of(Peer& peer) try {
    return peer.receive_to_end();
  } catch (const std::system_error&) {
    return "";
  }

  static constexpr std::string_view get = "GET / HTTP/1.1\r\nHost: h\r\n\r\n";
  static constexpr std::string_view fine = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfine";
  static constexpr std::string_view chunked =
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

  /// Far more than the sockets' buffers and the windows hold.
  static constexpr std::size_t flood = 128 * mebibyte;

  Certificates files;
  PeerListener upstream;
  std::optional<Server> proxy;
  std::string version_flag;
  std::string head;
};
SEINE_ON_EVERY_BACKEND(ReverseProxy);

TEST_P(ReverseProxy, PassesEndToEndFieldsAndTrailersBothWaysAndAddsItsOwn) {
  start();
  Peer client = proxy->connect();
  client.send(
      "POST http://site/a/../b?q=%7e HTTP/1.1\r\nHost: other\r\nConnection: X-Hop, Upgrade\r\n"
      "X-Hop: 1\r\nUpgrade: websocket\r\nKeep-Alive: 5\r\nTE: trailers\r\nA: b\r\nVia: 1.0 "
      "first\r\n"
      "X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: https\r\nTransfer-Encoding: chunked\r\n\r\n"
      "2\r\nhi\r\n");
  Peer server = asked();
  EXPECT_EQ(head,
            "POST /a/../b?q=%7e HTTP/1.1\r\nA: b\r\nVia: 1.0 first, 1.1 seine\r\nHost: site\r\n"
            "X-Forwarded-For: 192.0.2.1, 127.0.0.1\r\nX-Forwarded-Proto: http\r\n"
            "Transfer-Encoding: chunked\r\n\r\n");
  EXPECT_EQ(read_until(server, "hi\r\n"), "2\r\nhi\r\n");
  server.send(
      "HTTP/1.1 201 Made\r\nDate: then\r\nConnection: x-back\r\nX-Back: 1\r\nKeep-Alive: 5\r\n"
      "Content-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nho\r\n");
  EXPECT_EQ(read_until(client, "ho\r\n"),
            "HTTP/1.1 201 Made\r\nDate: then\r\nContent-Encoding: gzip\r\nVia: 1.1 seine\r\n"
            "Transfer-Encoding: chunked\r\n\r\n2\r\nho\r\n");
  client.send(
      "0\r\nSum: 1\r\nX-Hop: 2\r\nX-Forwarded-For: 192.0.2.2\r\nx-forwarded-proto: https\r\n\r\n");
  EXPECT_EQ(read_until(server), "0\r\nSum: 1\r\n\r\n");
  server.send("0\r\nSum: 2\r\nX-Back: 2\r\n\r\n");
  EXPECT_EQ(read_until(client), "0\r\nSum: 2\r\n\r\n");
  EXPECT_EQ(proxy->errors(), "");
}

TEST_P(ReverseProxy, NeverLeavesTheClaimOfAClientWithoutAnAddressAsTheLast) {
  const PeerListener front(8, Address::unix_socket(files.folder.path("front")).value());
  // The shell stands in for a service manager.
  const Program activated(
      "sh",
      {"-c", R"(export LISTEN_PID=$$ LISTEN_FDS=1; exec "$0" "$@" 3<&0 </dev/null)",
       example_path("reverse_proxy"), "--transport", std::string(to_string(GetParam())),
       "--threads", "1", "--upstream", upstream.address().to_string()},
      {.input = front.descriptor(), .is_example = false});
  Peer client = Peer::connect(front.address());
  client.send("GET / HTTP/1.1\r\nHost: h\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n");
  asked();
  EXPECT_THAT(head, HasSubstr("\r\nX-Forwarded-For: 192.0.2.1, unknown\r\n"));
}

TEST_P(ReverseProxy, PassesTheTrailersOfHttp2BothWays) {
  start();
  Program client("nghttp",
                 {"-v", "--trailer", "sum: 1", "-d", files.folder.write("body", "hi"),
                  "http://" + proxy->address().to_string()},
                 {.is_example = false});
  Peer server = asked();
  EXPECT_THAT(head, HasSubstr("\r\nVia: 2 seine\r\n"));
  EXPECT_EQ(read_until(server), "2\r\nhi\r\n0\r\nsum: 1\r\n\r\n");
  server.send(std::string(chunked) + "0\r\nSum: 2\r\n\r\n");
  EXPECT_THAT(output_of(client), HasSubstr(" sum: 2\n"));
}

TEST_P(ReverseProxy, UsesOneUpstreamConnectionForClientsInTurnAndForResponsesWithoutABody) {
  in_each_version([&](const std::string& version) {
    Program first = curl({"-w", " %{http_version}"}, "/a/../b");
    Peer server = asked();
    EXPECT_THAT(head,
                AllOf(StartsWith("GET /a/../b HTTP/1.1\r\n"),
                      HasSubstr("\r\nHost: " + proxy->address().to_string() + "\r\n"),
                      HasSubstr("\r\nX-Forwarded-For: 127.0.0.1\r\n"),
                      HasSubstr("\r\nX-Forwarded-Proto: https\r\n"), Not(HasSubstr("chunked"))));
    server.send(fine);
    EXPECT_EQ(output_of(first), "fine " + version);
    for (const std::string status : {"200", "304", "204"}) {
      Program next = curl({status == "200" ? "--head" : "--get", "-o", "/dev/null", "-w",
                           "%{http_code} %header{content-length} %{size_download}"});
      EXPECT_THAT(read_until(server), StartsWith(status == "200" ? "HEAD" : "GET"));
      server.send("HTTP/1.1 " + status + " X\r\nContent-Length: 77\r\n\r\n");
      EXPECT_EQ(output_of(next), status + (status == "204" ? "  0" : " 77 0"));
    }
    EXPECT_EQ(proxy->errors(), "");
  });
}

TEST_P(ReverseProxy, GivesAPostWithoutABodyNoChunks) {
  in_each_version([&](const std::string& /*version*/) {
    Program client = curl({"-X", "POST"});
    Peer server = asked();
    EXPECT_THAT(head, AllOf(HasSubstr("\r\nContent-Length: 0\r\n"), Not(HasSubstr("chunked"))));
    server.send(fine);
    EXPECT_EQ(output_of(client), "fine");
  });
}

TEST_P(ReverseProxy, AnswersPipelinedRequestsInOrderAndRefusesConnect) {
  start();
  Peer client = proxy->connect();
  client.send(std::string(get) + "OPTIONS * HTTP/1.1\r\nHost: h\r\n\r\n" +
              "CONNECT h:1 HTTP/1.1\r\nHost: h:1\r\n\r\n");
  Peer server = asked();
  server.send(fine);
  EXPECT_THAT(read_until(server), StartsWith("OPTIONS * HTTP/1.1\r\n"));
  server.send("HTTP/1.1 204 No Content\r\n\r\n");
  EXPECT_THAT(client.receive_to_end(),
              ContainsRegex("^HTTP/1.1 200 .*fineHTTP/1.1 204 .*HTTP/1.1 501 "));
}

TEST_P(ReverseProxy, LetsTheUpstreamAnswerAnExpectationAndPassesItsInterimHeads) {
  in_each_version([&](const std::string& version) {
    const Words upload{"-i",
                       "-H",
                       "Expect: 100-continue",
                       "--expect100-timeout",
                       "60",
                       "-T",
                       files.folder.write("body", "data")};
    Program wanted = curl(upload);
    Peer server = asked();
    EXPECT_THAT(head, HasSubstr("xpect: 100-continue\r\n"));
    server.send("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n");
    EXPECT_EQ(server.receive(4), "data");
    server.send(fine);
    EXPECT_THAT(output_of(wanted),
                ContainsRegex("^HTTP/" + version + " 103 .*ink: </a>.* 100 .* 200 .*fine$"));
  });
  start();
  Peer client = proxy->connect();
  client.send("PUT / HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n");
  Peer server = asked();
  server.send("HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n");
  EXPECT_THAT(client.receive_to_end(), StartsWith("HTTP/1.1 403 "));
}

TEST_P(ReverseProxy, PassesAnEarlyResponseAndDropsTheRestOfTheRequest) {
  start();
  Peer client = proxy->connect();
  client.send("PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 8000001\r\n\r\na");
  Peer server = asked();
  EXPECT_EQ(server.receive(1), "a");
  server.send("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n");
  EXPECT_THAT(read_until(client), StartsWith("HTTP/1.1 413 "));
  client.send(std::string(8'000'000, 'b') + std::string(get));
  EXPECT_EQ(rest_of(server), "");
  asked().send(fine);
  EXPECT_THAT(read_until(client, "fine"), StartsWith("HTTP/1.1 200 "));
}

TEST_P(ReverseProxy, Answers502ForAnUpstreamThatFailsBeforeAHead) {
  in_each_version([&](const std::string& /*version*/) {
    for (const std::string_view reply :
         {"", "HTTP/1.1 200 O", "junk\r\n\r\n", "HTTP/1.1 100 X\r\n\r\n",
          "HTTP/1.1 101 X\r\nUpgrade: x\r\n\r\n"}) {
      Program client = curl({"-w", "%{http_code}", "-o", "/dev/null"});
      asked().send(reply);
      EXPECT_EQ(output_of(client), "502") << reply;
    }
  });
  upstream = PeerListener(std::nullopt);
  start();
  Peer client = proxy->connect();
  for (int i = 0; i < 2; ++i) {
    client.send(get);
    EXPECT_THAT(read_until(client, "Gateway\n"), StartsWith("HTTP/1.1 502 "));
  }
  EXPECT_THAT(proxy->errors(), HasSubstr("connection refused"));
}

TEST_P(ReverseProxy, Answers504ForAnUpstreamThatIsSilent) {
  start({"--timeout", "0.05"});
  Peer client = proxy->connect();
  client.send(get);
  EXPECT_THAT(read_until(client), StartsWith("HTTP/1.1 504 "));
}

TEST_P(ReverseProxy, NeverLetsACutResponseLookWhole) {
  const std::string cut_chunks = std::string(chunked) + "4\r\npart\r\n";
  in_each_version([&](const std::string& /*version*/) {
    for (const std::string& reply :
         Words{cut_chunks, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart",
               "HTTP/1.1 200 OK\r\n\r\npart"}) {
      Program client = curl({"--no-buffer"});
      Peer server = asked();
      server.send(reply);
      client.await_output("part");
      // Without framing, only a reset is a failure.
      reply.ends_with("OK\r\n\r\npart") ? server.reset() : server.close();
      EXPECT_NE(client.wait(), 0) << reply;
    }
  });
  start();
  Peer old_client = proxy->connect();
  old_client.send("GET / HTTP/1.0\r\n\r\n");
  Peer server = asked();
  server.send(cut_chunks);
  read_until(old_client, "part");
  server.close();
  EXPECT_THROW(old_client.receive_to_end(), std::system_error);
}

TEST_P(ReverseProxy, TriesAgainAfterAStaleConnectionOnlyWhereThatIsSafe) {
  start();
  Peer client = proxy->connect();
  for (const auto& [request, status] :
       {std::pair("GET / HTTP/1.1\r\nHost: h\r\n\r\n", "200"),
        std::pair("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 0\r\n\r\n", "502"),
        std::pair("PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\n\r\na", "502")}) {
    client.send(get);
    Peer stale = asked();
    stale.send(fine);
    read_until(client, "fine");
    client.send(request);
    read_until(stale, std::string_view(request).ends_with('a') ? "\r\n\r\na" : "\r\n\r\n");
    stale.close();
    const bool is_retried = status == std::string("200");
    if (is_retried)
      asked().send("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 4\r\n\r\nfine");
    EXPECT_THAT(read_until(client, is_retried ? "fine" : "Gateway\n"),
                StartsWith(std::string("HTTP/1.1 ") + status));
  }
}

TEST_P(ReverseProxy, EndsTheUpstreamRequestOfAClientThatLeaves) {
  in_each_version([&](const std::string& /*version*/) {
    for (const bool has_begun : {false, true}) {
      const Program client = curl({"--no-buffer"});
      Peer server = asked();
      if (has_begun) {
        server.send(std::string(chunked) + "4\r\npart\r\n");
        client.await_output("part");
      }
      client.signal(SIGKILL);
      EXPECT_EQ(rest_of(server), "");
    }
  });
  start();
  for (const std::string_view request :
       {get, std::string_view("PUT / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n")}) {
    Peer client = proxy->connect();
    client.send(request);
    Peer server = asked();
    client.close();
    EXPECT_EQ(rest_of(server), "");
  }
}

TEST_P(ReverseProxy, ReadsAResponseNoFasterThanTheClientTakesIt) {
  const std::string block = pattern(mebibyte);
  in_each_version([&](const std::string& /*version*/) {
    Pipe pipe;
    Program client = curl({}, "/", {.output = pipe.write_end.get()});
    pipe.write_end = {};
    Peer server = asked();
    server.send("HTTP/1.1 200 OK\r\n\r\n");
    const std::size_t sent = send_until_full(server.descriptor(), block, flood);
    EXPECT_LT(sent, flood / 2);
    server.close();

    std::string got;
    std::string room(65536, '\0');
    for (ssize_t size = 0; (size = ::read(pipe.read_end.get(), room.data(), room.size())) > 0;) {
      got.append(room, 0, static_cast<std::size_t>(size));
    }
    EXPECT_EQ(client.wait(), 0) << client.errors();
    ASSERT_EQ(got.size(), sent);
    for (std::size_t at = 0; at < sent; at += mebibyte) {
      ASSERT_TRUE(block.starts_with(std::string_view(got).substr(at, mebibyte))) << at;
    }
  });
}

TEST_P(ReverseProxy, ReadsARequestNoFasterThanTheUpstreamTakesIt) {
  const std::string block(mebibyte, '#');
  in_each_version([&](const std::string& /*version*/) {
    Pipe pipe;
    Program client = curl({"-T", "-", "-H", "Expect:"}, "/", {.input = pipe.read_end.get()});
    ASSERT_EQ(::write(pipe.write_end.get(), "#", 1), 1);
    Peer server = asked();
    const std::size_t sent = 1 + send_until_full(pipe.write_end.get(), block, flood);
    EXPECT_LT(sent, flood / 2);
    pipe.write_end = {};

    std::string got;
    while (!got.ends_with("\r\n0\r\n\r\n")) {
      got += server.receive(1);
      got += server.receive_some();
    }
    EXPECT_EQ(std::ranges::count(got, '#'), sent);
    server.send(fine);
    EXPECT_THAT(output_of(client), EndsWith("fine"));
  });
}

TEST_P(ReverseProxy, NamesWhatIsWrongWithItsFlags) {
  const std::string address = upstream.address().to_string();
  const auto expect_refusal = [](const Words& arguments, const std::string& cause) {
    Program("reverse_proxy", arguments).expect_failure(cause);
  };
  expect_refusal({}, "--upstream");
  expect_refusal({"--upstream", "no port"}, "no port");
  expect_refusal({"--upstream", "unix:" + files.folder.path("app")}, "not a host and a port");
  expect_refusal({"--upstream", address, "--timeout", "soon"}, "--timeout");
  expect_refusal({"--upstream", address, "--key", files.key}, "--key needs --cert");
  expect_refusal({"--upstream", address, "--cert", files.folder.path("none")}, "none");
  expect_refusal({"--upstream", address, "--hand-over", files.folder.path("no/door")}, "no/door");
}

}  // namespace
}  // namespace seine::test
