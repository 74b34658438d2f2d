// http::Client against a real nginx.

#include <csignal>
#include <sstream>

#include <seine/http_client/client.hpp>

#include "support/certificates.hpp"
#include "support/program.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using ::testing::HasSubstr;

class Nginx : public SocketTest {
 protected:
  /// It serves `files.folder`, takes PUT there, and ends a connection at its fifth request.
  void start(bool is_secure, const std::string& directives = {}) {
    stop();
    const PeerListener front;
    const std::string address = front.address().to_string();
    std::ostringstream text;
    // Only a master that is root heeds `user`. Its worker could otherwise not read the folder.
    text << "daemon off; user root; pid nginx.pid; events {}\nhttp { access_log off;\n";
    for (const char* use : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"}) {
      text << use << "_temp_path .;\n";
    }
    text << "server { listen " << address << (is_secure ? " ssl;" : ";") << "\nssl_certificate "
         << files.certificate << "; ssl_certificate_key " << files.key
         << "; ssl_protocols TLSv1.2 TLSv1.3;\n"
            "root .; dav_methods PUT; client_max_body_size 4m; keepalive_requests 5;\n"
            "gzip on; gzip_types *; add_header X-Request $connection_requests always;\n"
         << directives << "}}\n";
    // It inherits the listener as if from an older nginx, so nothing has to wait for the start.
    nginx_.emplace(
        "nginx",
        Words{"-p", files.folder.path(""), "-e", "stderr", "-c",
              files.folder.write("nginx.conf", text.str())},
        Program::Options{
            .environment = {"NGINX=0;"}, .input = front.descriptor(), .is_example = false});
    site = (is_secure ? "https://" : "http://") + address;
  }

  void TearDown() override {
    if (HasFailure() && nginx_) std::cerr << nginx_->errors();
    stop();
    SocketTest::TearDown();
  }

  http::Client new_client() { return http::Client(loop(), {.tls = trust}); }

  Certificates files;
  tls::ClientContext trust{{.ca_file = files.ca}};
  std::string site;

 private:
  /// The master ends its worker.
  void stop() {
    if (!nginx_) return;
    nginx_->signal(SIGTERM);
    EXPECT_EQ(nginx_->wait(), 0);
    nginx_.reset();
  }

  std::optional<Program> nginx_;
};
SEINE_ON_EVERY_BACKEND(Nginx);

TEST_P(Nginx, ConnectionsAreReusedUntilItClosesThem) {
  for (const bool is_secure : {false, true}) {
    start(is_secure, "location = /empty { return 204; }");
    const http::Client client = new_client();
    std::string seen;
    for (int i = 0; i < 7; ++i) {
      const http::Response response =
          await(client.send({.url = site + (i % 3 == 0 ? "/empty" : "/none"),
                             .method = i % 2 == 0 ? "GET" : "HEAD"}));
      EXPECT_EQ(response.head.status, i % 3 == 0 ? 204 : 404);
      seen += response.head.headers.get("x-request").value_or("?");
    }
    EXPECT_EQ(seen, "1234512");
  }
}

TEST_P(Nginx, TakesEachKindOfBodyAndGivesItBackCompressed) {
  const std::string text = pattern(1 << 20) + std::string(2 << 20, 'a');
  const std::string path = files.folder.write("original", text);
  for (const bool is_secure : {false, true}) {
    start(is_secure);
    const http::Client client = new_client();
    const auto round_trip = [&](const std::string& name, auto body) {
      const std::string url = site + '/' + name + (is_secure ? "-secure" : "");
      EXPECT_EQ(
          await(client.send({.url = url, .method = "PUT", .body = std::move(body)})).head.status,
          201);
      const std::uint64_t before = loop().stats().bytes_received;
      EXPECT_TRUE(await(client.get(url)).body == text) << url;
      EXPECT_LT(loop().stats().bytes_received - before, text.size() / 2);
    };
    round_trip("bytes", Bytes::copy_of(text));
    round_trip("file", FileRegion::open(path).value());
    round_trip("source", ChunkedSource(std::make_unique<std::istringstream>(text)));
  }
}

TEST_P(Nginx, ItsEarlyRefusalOfALargeBodyIsRead) {
  for (const bool is_secure : {false, true}) {
    start(is_secure);
    const Future<http::Response> response = new_client().send(
        {.url = site + "/large", .method = "PUT", .body = Bytes::copy_of(pattern(20 << 20))});
    EXPECT_EQ(await(response).head.status, 413);
  }
}

TEST_P(Nginx, ABodyMayEndWithTheConnection) {
  const std::string text(100'000, 'a');
  (void)files.folder.write("text", text);
  for (const bool is_secure : {false, true}) {
    start(is_secure, "chunked_transfer_encoding off;");
    const http::Response response = await(new_client().get(site + "/text"));
    EXPECT_EQ(response.head.headers.get("connection"), "close");
    EXPECT_TRUE(response.body == text);
  }
}

TEST_P(Nginx, AcceptsOurClientCertificate) {
  start(true, "ssl_client_certificate " + files.ca +
                  "; ssl_verify_client on; location / { return 200 $ssl_client_s_dn; }");
  const Identity own = files.issue({.common_name = "seine"});
  const tls::ClientContext context(
      {.ca_file = files.ca, .certificate_file = own.certificate, .key_file = own.key});
  EXPECT_EQ(await(http::Client(loop(), {.tls = context}).get(site)).body, "CN=seine");
  EXPECT_THAT(await(new_client().get(site)).body.view(), HasSubstr("No required SSL certificate"));
}

}  // namespace
}  // namespace seine::test
