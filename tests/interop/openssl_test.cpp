// TLS against OpenSSL's own client and server.

#include <unistd.h>

#include <seine/tls/handler.hpp>

#include "support/certificates.hpp"
#include "support/program.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using ::testing::HasSubstr;

class Openssl : public SocketTest {
 protected:
  /// Notes the handshake and errors. As a server, it answers a line and closes.
  struct Watcher : InboundHandler<Bytes> {
    explicit Watcher(Openssl& owner) : test(owner) {}

    void channel_read(Context& ctx, Bytes data) override {
      test.received += data.view();
      if (!ctx.channel().parent()) return;
      ctx.write(Bytes::from_static("pong\n"));
      ctx.close();
    }
    void user_event_triggered(Context& /*ctx*/, Message event) override {
      if (const auto* done = event.get_if<tls::HandshakeComplete>()) test.handshake = *done;
    }
    void exception_caught(Context& ctx, const Error& error) override {
      test.events.push_back(error.message());
      ctx.close();
    }

    Openssl& test;
  };

  void serve(tls::ServerContextOptions options) {
    options.certificate_file = files.certificate;
    options.key_file = files.key;
    address = listen(server([this, context = tls::ServerContext(options)](Pipeline& p) {
                p.add_last<tls::ServerHandler>(context);
                p.add_last<Watcher>(*this);
              })).local_address();
  }

  /// Runs `s_client` until the server has closed, and gives all that it has printed.
  std::string s_client(Words arguments, std::string_view input = "ping\n") {
    arguments.insert(arguments.begin(),
                     {"s_client", "-connect", address.to_string(), "-CAfile", files.ca,
                      "-verify_return_error", "-verify_hostname", "localhost"});
    // It would leave at the end of its input, so the pipe stays open.
    const Pipe pipe;
    EXPECT_EQ(::write(pipe.write_end.get(), input.data(), input.size()), std::ssize(input));
    handshake.reset();
    children.clear();
    Program program("openssl", arguments, {.input = pipe.read_end.get(), .is_example = false});
    until([&] { return !children.empty() && !children[0].is_open(); });
    program.wait();
    return program.output() + program.errors();
  }

  Certificates files;
  Address address;
  std::optional<tls::HandshakeComplete> handshake;
};
SEINE_ON_EVERY_BACKEND(Openssl);

TEST_P(Openssl, ItsClientAgreesOnVersionProtocolAndNameAndResumes) {
  serve({.alpn = {"h2", "http/1.1"}});
  const std::string session = files.folder.path("session");
  for (const std::string version : {"-tls1_2", "-tls1_3"}) {
    for (const std::string use : {"-sess_out", "-sess_in"}) {
      const std::string output =
          s_client({version, use, session, "-alpn", "x,http/1.1", "-servername", "LOCALHOST"});
      EXPECT_THAT(output, HasSubstr("ALPN protocol: http/1.1"));
      EXPECT_THAT(output, HasSubstr("pong\n"));
      EXPECT_THAT(output, HasSubstr("closed\n")) << "it has seen no close_notify";
      EXPECT_EQ(handshake.value().version == tls::Version::tls_1_2, version == "-tls1_2");
      EXPECT_EQ(handshake->server_name, "localhost");
      EXPECT_EQ(handshake->is_resumed, use == "-sess_in");
    }
  }
}

TEST_P(Openssl, ItsClientMustShowACertificate) {
  const Identity alice = files.issue({.common_name = "alice"});
  serve({.client_ca_file = files.ca});
  EXPECT_THAT(s_client({"-cert", alice.certificate, "-key", alice.key}), HasSubstr("pong"));
  EXPECT_EQ(handshake.value().peer_subject, "CN=alice");
  EXPECT_THAT(s_client({}), HasSubstr("certificate required"));
  EXPECT_FALSE(handshake);
}

TEST_P(Openssl, ItsClientCanNeitherRenegotiateNorUseAnOldVersion) {
  serve({});
  EXPECT_THAT(s_client({"-tls1_2"}, "R\n"), HasSubstr("no renegotiation"));
  EXPECT_THAT(s_client({"-tls1_1", "-cipher", "ALL:@SECLEVEL=0"}), HasSubstr("protocol version"));
  EXPECT_EQ(received, "");
}

TEST_P(Openssl, OurClientTalksToItsServerAndResumes) {
  const Pipe input;
  const Program program("openssl",
                        {"s_server", "-accept", "127.0.0.1:0", "-cert", files.certificate, "-key",
                         files.key, "-alpn", "chat", "-rev"},
                        {.input = input.read_end.get(), .is_example = false});
  until([&] { return program.output().contains("ACCEPT ") && program.output().ends_with('\n'); });
  const std::string banner = program.output().substr(program.output().find("ACCEPT ") + 7);
  address = Address::parse(banner.substr(0, banner.find('\n'))).value();

  for (const auto version : {tls::Version::tls_1_2, tls::Version::tls_1_3}) {
    const tls::ClientContext context(
        {.ca_file = files.ca, .alpn = {"chat"}, .max_version = version});
    for (const bool resumed : {false, true}) {
      const Channel channel = await(client([&](Pipeline& p) {
                                      p.add_last<tls::ClientHandler>(context, "127.0.0.1");
                                      p.add_last<Watcher>(*this);
                                    }).connect(address));
      channel.write(Bytes::from_static("stressed\n"));
      until([&] { return received.ends_with('\n'); });
      await(channel.close());
      EXPECT_EQ(std::exchange(received, {}), "desserts\n");
      EXPECT_EQ(handshake.value().protocol, "chat");
      EXPECT_EQ(handshake->version, version);
      EXPECT_EQ(handshake->is_resumed, resumed);
    }
  }
  EXPECT_THAT(events, ::testing::IsEmpty());
}

}  // namespace
}  // namespace seine::test
