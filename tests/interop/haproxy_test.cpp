// The PROXY protocol against a real HAProxy, in both directions.

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <seine/codec/proxy_protocol.hpp>

#include "support/log_capture.hpp"
#include "support/program.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

Address at(std::string_view text) { return Address::parse(text).value(); }

class Collector : public Handler {
 public:
  Collector(std::vector<ProxyHeader>& headers, std::vector<Error>& errors)
      : headers_(headers), errors_(errors) {}

  void user_event_triggered(Context& /*ctx*/, Message event) override {
    if (const auto* header = event.get_if<ProxyHeader>()) headers_.push_back(*header);
  }

  void exception_caught(Context& ctx, const Error& error) override {
    errors_.push_back(error);
    ctx.fire_exception_caught(error);
  }

 private:
  std::vector<ProxyHeader>& headers_;
  std::vector<Error>& errors_;
};

class Haproxy : public SocketTest {
 protected:
  Haproxy() {
    if (!::mkdtemp(folder_.data())) throw std::runtime_error("cannot make " + folder_);
  }

  ~Haproxy() override {
    haproxy_.reset();
    std::filesystem::remove_all(folder_);
  }

  /// In `proxies`, `fd@0` is `front`, `$SEINE` an echo server that wants a PROXY header, and `$DIR`
  /// a private folder. Since `front` already listens, nothing has to wait for the start.
  void start(const std::string& proxies) {
    const Channel backend = listen(server([this](Pipeline& p) {
      p.add_last<ProxyProtocolDecoder>(ProxyProtocolDecoderOptions{.timeout = patience});
      p.add_last<Collector>(headers, errors);
      add_echo(p);
    }));
    std::ofstream(path("haproxy.cfg"))
        << "global\n nbthread 1\n maxconn 32\n"
           "defaults\n mode tcp\n timeout connect 20s\n timeout client 20s\n timeout server 20s\n"
        << proxies << '\n';
    haproxy_.emplace(
        "haproxy", Words{"-db", "-f", path("haproxy.cfg")},
        Program::Options{
            .environment = {"SEINE=" + backend.local_address().to_string(), "DIR=" + folder_},
            .input = front.descriptor(),
            .is_example = false});
  }

  void TearDown() override {
    if (HasFailure() && haproxy_) std::cerr << haproxy_->errors();
    SocketTest::TearDown();
  }

  /// Starts one proxy from `front` to the echo server, with `options` for each side.
  void start_relay(const std::string& server_options, const std::string& bind_options = {}) {
    start("listen relay\n unique-id-format id-%cp\n bind fd@0 " + bind_options +
          "\n server seine \"$SEINE\" " + server_options);
  }

  /// The header that reaches the echo server for a new client, whose bytes must get through.
  ProxyHeader header_for_client() {
    Peer peer = Peer::connect(front.address(), &loop());
    client_end = peer.local_address();
    EXPECT_TRUE(echoes(peer));
    return headers.at(headers.size() - 1);
  }

  /// Connects with our encoder. Gives the echo of a word, or nothing if HAProxy hangs up.
  std::string send_through(const Initializer& header_writer) {
    received.clear();
    const Channel channel =
        await(client([&](Pipeline& p) {
                header_writer(p);
                p.add_last<OnBytes>([this](Context&, Bytes data) { received += data.view(); });
              }).connect(front.address()));
    channel.write(Bytes::from_static("ping"));
    until([&] { return received.size() >= 4 || !channel.is_open(); });
    return received;
  }

  std::string send_through(const ProxyHeader& header) {
    return send_through([&](Pipeline& p) { p.add_last<ProxyProtocolEncoder>(header); });
  }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + '/' + name; }

  const LogCapture quiet;
  PeerListener front;
  Address client_end;
  std::vector<ProxyHeader> headers;
  std::vector<Error> errors;

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "seine-XXXXXX";
  std::optional<Program> haproxy_;
};
SEINE_ON_EVERY_BACKEND(Haproxy);

TEST_P(Haproxy, SendsVersion1) {
  start_relay("send-proxy");
  const ProxyHeader header = header_for_client();
  EXPECT_EQ(header.version, 1);
  EXPECT_EQ(header.source, client_end);
  EXPECT_EQ(header.destination, front.address());
}

TEST_P(Haproxy, SendsVersion2WithAChecksumAndAUniqueId) {
  start_relay("send-proxy-v2 proxy-v2-options crc32c,unique-id");
  const ProxyHeader header = header_for_client();
  EXPECT_EQ(header.version, 2);
  EXPECT_EQ(header.source, client_end);
  EXPECT_EQ(header.destination, front.address());
  EXPECT_TRUE(header.has_checksum);
  EXPECT_EQ(header.find(ProxyTlv::unique_id), "id-" + std::to_string(client_end.port()));
}

TEST_P(Haproxy, DescribesTheTlsThatItEnded) {
  Program openssl("openssl",
                  {"req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                   "-subj", "/CN=ada", "-out", path("cert"), "-keyout", path("cert.key")},
                  {.is_example = false});
  ASSERT_EQ(openssl.wait(), 0) << openssl.errors();
  // HAProxy is also the TLS client, and relays the first client's address to itself.
  start(R"(
listen client
 bind fd@0
 server tls "unix@$DIR/tls" send-proxy ssl verify none crt "$DIR/cert" sni str(seine.test) alpn h2
listen server
 bind "unix@$DIR/tls" accept-proxy ssl crt "$DIR/cert" ca-file "$DIR/cert" verify required alpn h2
 server seine "$SEINE" send-proxy-v2 proxy-v2-options ssl,cert-cn,ssl-cipher,cert-key,authority,crc32c
)");
  const ProxyHeader header = header_for_client();
  EXPECT_TRUE(header.has_checksum);
  EXPECT_EQ(header.find(ProxyTlv::alpn), "h2");
  EXPECT_EQ(header.find(ProxyTlv::authority), "seine.test");
  ASSERT_TRUE(header.ssl);
  EXPECT_TRUE(header.ssl->has_verified_certificate());
  EXPECT_EQ(header.ssl->find(ProxyTlv::ssl_common_name), "ada");
  EXPECT_EQ(header.ssl->find(ProxyTlv::ssl_version), "TLSv1.3");
  EXPECT_EQ(header.ssl->find(ProxyTlv::ssl_key_algorithm), "EC256");
  EXPECT_THAT(std::string(header.ssl->find(ProxyTlv::ssl_cipher).value()), StartsWith("TLS_"));
}

TEST_P(Haproxy, HealthChecksPassInBothVersions) {
  start(R"(
listen checked
 bind fd@0
 option tcp-check
 tcp-check connect default linger
 tcp-check send ping
 tcp-check expect string ping
 timeout check 20s
 server one "$SEINE" send-proxy check inter 200ms fall 1000
 server two "$SEINE" send-proxy-v2 proxy-v2-options crc32c check inter 200ms fall 1000
)");
  const auto first_of = [&](int version) {
    return std::ranges::find(headers, version, &ProxyHeader::version);
  };
  until([&] { return first_of(1) != headers.end() && first_of(2) != headers.end(); });
  EXPECT_EQ(first_of(1)->source.value().host(), "127.0.0.1");
  EXPECT_TRUE(first_of(2)->is_local);
  EXPECT_FALSE(first_of(2)->source);
  // A check that is late may be given up with a reset.
  for (const Error& error : errors) EXPECT_EQ(error, std::errc::connection_reset);
}

TEST_P(Haproxy, WithoutSendProxyTheErrorSaysSo) {
  start_relay("");
  Peer peer = Peer::connect(front.address(), &loop());
  peer.send("ping");
  until([&] { return !errors.empty(); });
  EXPECT_THAT(errors[0].message(), HasSubstr("is the proxy configured to send one?"));
}

// The addresses are from the ranges for documentation, and are only ever data in a header.
TEST_P(Haproxy, AcceptsOurHeadersAndPassesTheirAddressesOn) {
  start_relay("send-proxy-v2", "accept-proxy");
  for (const int version : {1, 2}) {
    for (const auto& [source, destination] : {std::pair{"192.0.2.1:1000", "192.0.2.2:443"},
                                              {"[2001:db8::1]:1000", "[2001:db8::2]:443"}}) {
      ASSERT_EQ(
          send_through({.version = version, .source = at(source), .destination = at(destination)}),
          "ping");
      EXPECT_EQ(headers.back().source, at(source));
      EXPECT_EQ(headers.back().destination, at(destination));
    }
    ASSERT_EQ(send_through(ProxyHeader{.version = version}), "ping");
    EXPECT_EQ(headers.back().source, clients.back().local_address());
  }
}

TEST_P(Haproxy, ReadsOurTlvsAndChecksOurChecksum) {
  start_relay("send-proxy-v2 proxy-v2-options authority", "accept-proxy");
  const ProxyHeader header{.source = at("192.0.2.1:1000"),
                           .destination = at("192.0.2.2:443"),
                           .has_checksum = true,
                           .ssl = ProxySsl{.tlvs = {{ProxyTlv::ssl_version, "TLSv1.3"}}},
                           .tlvs = {{0xe0, "own"}, {ProxyTlv::authority, "seine.test"}}};
  ASSERT_EQ(send_through(header), "ping");
  EXPECT_EQ(headers.back().find(ProxyTlv::authority), "seine.test");

  std::string damaged(header.encode().value().view());
  damaged.back() ^= 1;
  EXPECT_EQ(send_through([&](Pipeline& p) { p.write(Bytes::copy_of(damaged)); }), "");
}

}  // namespace
}  // namespace seine::test
