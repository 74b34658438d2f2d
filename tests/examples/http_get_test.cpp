#include "support/certificates.hpp"
#include "support/program.hpp"

namespace seine::test {
namespace {

class HttpGet : public BackendTest {
 protected:
  static Program start(const Words& arguments, int output = -1) {
    return {"http_get",
            arguments,
            {.environment = {"SEINE_TRANSPORT=" + std::string(to_string(GetParam()))},
             .output = output}};
  }
};
SEINE_ON_EVERY_BACKEND(HttpGet);

TEST_P(HttpGet, WritesABodyOfAnySizeOverTlsThatItTrusts) {
  const Certificates files;
  const std::string contents = pattern(17 << 20);
  (void)files.folder.write("large", contents);
  Server server("http_server", GetParam(),
                {"--root", files.folder.path(""), "--cert", files.certificate, "--key", files.key});
  const std::string url = "https://" + server.address().to_string() + "/files/large";
  Program client = start({url, "--ca", files.ca});
  EXPECT_EQ(client.wait(), 0);
  EXPECT_TRUE(client.output() == contents);
  EXPECT_EQ(client.errors(), "");
  start({url}).expect_failure("certificate");
  server.stop();
}

TEST_P(HttpGet, FailsWithOneLine) {
  const TemporaryFolder root;
  Server server("http_server", GetParam(), {"--root", root.path("")});
  const std::string site = "http://" + server.address().to_string();
  Program missing = start({site + "/files/none"});
  missing.expect_failure("404 Not Found");
  EXPECT_EQ(missing.output(), "");

  Pipe output;
  output.read_end = {};
  start({site}, output.write_end.get()).expect_failure("standard output: broken pipe");
  start({site, "--ca", "/nowhere.pem"}).expect_failure("/nowhere.pem");
  start({"ftp://127.0.0.1"}).expect_failure("ftp");
  start({}).expect_failure("URL");
  const PeerListener deaf(std::nullopt);
  start({"http://" + deaf.address().to_string()}).expect_failure("connection refused");
  server.stop();
}

TEST_P(HttpGet, WithItsFlagItOpensWithHttp2AndNeverFallsBack) {
  PeerListener listener;
  Program client = start({"--http2", "http://" + listener.address().to_string()});
  Peer peer = listener.accept();
  EXPECT_EQ(peer.receive(16), "PRI * HTTP/2.0\r\n");
  peer.send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
  client.expect_failure("HTTP/2");
  EXPECT_EQ(client.output(), "");
}

TEST_P(HttpGet, WritesABodyOrFailsWithOneLineOverHttp2) {
  const TemporaryFolder root;
  Server server("http_server", GetParam(), {"--root", root.path("")});
  const std::string site = "http://" + server.address().to_string();
  Program client = start({site + "/plaintext", "--http2"});
  EXPECT_EQ(client.wait(), 0) << client.errors();
  EXPECT_EQ(client.output(), "Hello, World!");
  start({site + "/files/none", "--http2"}).expect_failure("404 Not Found");
  server.stop();
  EXPECT_EQ(server.errors(), "");
}

TEST_P(HttpGet, FailsIfTheBodyIsCut) {
  PeerListener listener;
  Program client = start({"http://" + listener.address().to_string()});
  Peer peer = listener.accept();
  peer.receive(1);
  peer.send("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf");
  peer.shutdown_output();
  client.expect_failure("ended before the response did");
}

}  // namespace
}  // namespace seine::test
