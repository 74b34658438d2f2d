// Who gets through a handshake, and what the others are told; in memory.

#include <openssl/err.h>
#include <openssl/sslerr.h>

#include <random>

#include "rig.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;
using tls::Version;

constexpr std::array versions{Version::tls_1_2, Version::tls_1_3};

tls::ServerContext context_for(const Identity& identity) {
  return server_context({.certificate_file = identity.certificate, .key_file = identity.key});
}

std::string client_hello(const std::string& host = "localhost") {
  Side client(calling(client_context(), host));
  return std::string(client.wire.read_outbound_bytes().view());
}

bool resumes(const tls::ServerContext& server, const tls::ClientContext& client,
             const std::string& host = "localhost") {
  const Pair pair(serving(server), calling(client, host));
  EXPECT_EQ(pair.server.handshake.value().is_resumed, pair.client.handshake.value().is_resumed);
  return pair.server.handshake->is_resumed;
}

TEST(TlsHandshake, TellsBothSidesWhatWasAgreed) {
  for (const Version version : versions) {
    const Pair pair(serving(server_context({.alpn = {"h2", "http/1.1"}, .max_version = version})),
                    calling(client_context({.alpn = {"x", "http/1.1", "h2"}}), "LocalHost."));
    for (const Side* side : {&pair.server, &pair.client}) {
      EXPECT_EQ(side->handshake.value().protocol, "h2");
      EXPECT_EQ(side->handshake->server_name, "localhost");
      EXPECT_EQ(side->handshake->version, version);
      EXPECT_THAT(side->handshake->cipher, HasSubstr("AES_128_GCM"));
    }
    EXPECT_EQ(pair.server.handshake->peer_subject, "");
    const auto kept = pair.client.wire.pipeline().find<tls::StreamHandler>()->handshake();
    EXPECT_EQ(kept.value().peer_subject, "CN=localhost");
    EXPECT_THAT(kept->peer_names, ElementsAre("DNS:localhost", "IP:127.0.0.1", "IP:::1"));
  }
}

TEST(TlsHandshake, AClientChecksChainDateAndHostUnlessToldNotTo) {
  Certificates own;
  const auto verdict = [&](const CertificateRequest& request, const std::string& host) {
    Side server(serving(context_for(own.issue(request))));
    Side client(calling(client_context({.ca_file = own.ca}), host));
    client.write("secret");
    exchange(client, server);
    EXPECT_EQ(server.data.empty(), !client.errors.empty());
    EXPECT_EQ(client.is_open(), client.errors.empty());
    return client.error();
  };
  EXPECT_EQ(verdict({}, "127.0.0.1"), "");
  EXPECT_EQ(verdict({}, "[::1]"), "");
  EXPECT_EQ(verdict({.names = "DNS:*.seine.test"}, "a.seine.test"), "");
  EXPECT_EQ(verdict({.expired = true}, "localhost"),
            "TLS handshake: the peer's certificate has expired");
  EXPECT_THAT(verdict({}, "other.test"), HasSubstr("not valid for the host \"other.test\""));
  EXPECT_THAT(verdict({.names = "DNS:*.seine.test"}, "a.b.seine.test"), HasSubstr("not valid"));
  EXPECT_THAT(verdict({.common_name = "127.0.0.1", .names = "DNS:127.0.0.1"}, "127.0.0.1"),
              HasSubstr("not valid for the host"));

  const Pair by_default(serving(), calling(tls::ClientContext()));
  EXPECT_THAT(by_default.client.errors, ElementsAre(Errc::handshake_failed));
  EXPECT_THAT(by_default.client.error(), HasSubstr("unknown CA"));
  EXPECT_EQ(by_default.server.error(), "TLS handshake: the peer sent the alert: unknown CA");
  EXPECT_TRUE(Pair(serving(), calling(tls::ClientContext({.insecure_skip_verify = true}), "x"))
                  .client.handshake);

  for (const std::string& host : {std::string(), std::string(".test"), std::string("a\0b", 3)}) {
    EXPECT_EQ(error_of([&] { tls::ClientHandler(client_context(), host); }), Errc::invalid_address);
  }
}

TEST(TlsHandshake, NamesWhatTheSidesDisagreeOn) {
  const Pair protocol(serving(server_context({.alpn = {"a"}})),
                      calling(client_context({.alpn = {"b"}})));
  EXPECT_THAT(protocol.server.error(), HasSubstr("option alpn"));
  EXPECT_THAT(protocol.client.error(), HasSubstr("no application protocol"));
  const Pair version(serving(server_context({.min_version = Version::tls_1_3})),
                     calling(client_context({.max_version = Version::tls_1_2})));
  EXPECT_THAT(version.server.error(), HasSubstr("min_version"));

  Side server(serving());
  server.wire.write_inbound(bytes_of("GET / HTTP/1.1\r\nCookie: secret\r\n\r\n"));
  EXPECT_EQ(server.error(),
            "TLS handshake: the peer speaks plain HTTP, not TLS: it sent \"GET / HTTP/1.1\"");
  Side client(calling());
  client.wire.write_inbound(bytes_of("220 ready\r\n"));
  EXPECT_THAT(client.error(), HasSubstr("does not speak TLS: it sent \"220 ready\""));
  Side deserted(calling());
  deserted.wire.end_inbound();
  EXPECT_EQ(deserted.error(), "TLS handshake: the peer closed the connection");
}

TEST(TlsHandshake, AnErrorLeftOnTheThreadHarmsNoConnection) {
  Side server(serving());
  Side client(calling());
  const auto litter = [] { ERR_raise(ERR_LIB_SSL, SSL_R_BAD_LENGTH); };
  for (int i = 0; i < 4; ++i) {
    litter();
    client.send_to(server);
    litter();
    server.send_to(client);
  }
  client.write("hello");
  Bytes record = client.wire.read_outbound_bytes();
  litter();
  server.wire.write_inbound(record.take(7));
  server.wire.write_inbound(record);
  EXPECT_EQ(server.data, "hello");
  EXPECT_EQ(server.error() + client.error(), "");
}

TEST(TlsHandshake, HasADeadlineThatDrippingDoesNotPutOff) {
  const std::string hello = client_hello();
  Journal journal({});
  Side server(serving());
  Side client(calling());
  client.write("early", journal.completion("write"));
  for (std::size_t i = 0; i < 3; ++i) {
    server.wire.write_inbound(bytes_of(hello.substr(i * 9, 9)));
    server.wire.advance(3s);
  }
  EXPECT_TRUE(server.is_open());
  server.wire.advance(1s);
  client.wire.advance(10s);
  for (const Side* side : {&server, &client}) {
    EXPECT_THAT(side->errors, ElementsAre(Errc::handshake_timeout));
    EXPECT_FALSE(side->is_open());
  }
  EXPECT_THAT(journal.take(), HasSubstr("option handshake_timeout is 10"));

  Pair done;
  done.server.wire.advance(1h);
  EXPECT_TRUE(done.server.is_open());
}

TEST(TlsSni, ChoosesAContextForEachHandshakeAlsoFromTinyRecords) {
  Certificates own;
  const auto wildcard = context_for(own.issue({.names = "DNS:*.seine.test"}));
  std::vector<std::string> asked;
  const Initializer choosing = [&](Pipeline& p) {
    p.add_last<tls::ServerHandler>([&](std::string_view name) {
      asked.emplace_back(name);
      return wildcard.covers(name) ? std::optional(wildcard) : std::nullopt;
    });
  };
  const auto trusting = client_context({.ca_file = own.ca});
  Side server(choosing);
  Side client(calling(trusting, "a.seine.test"));
  const Bytes hello = client.wire.read_outbound_bytes();
  for (const char byte : hello.view().substr(5)) {
    server.wire.write_inbound(bytes_of(std::string("\x16\x03\x01\x00\x01", 5) + byte));
  }
  exchange(client, server);
  EXPECT_EQ(server.handshake.value().server_name, "a.seine.test");

  const Pair refused(choosing, calling(trusting, "other.test"));
  EXPECT_THAT(refused.server.error(), HasSubstr("server name \"other.test\""));
  EXPECT_THAT(refused.client.error(), HasSubstr("unrecognized name"));
  EXPECT_FALSE(Pair(choosing, calling(trusting, "127.0.0.1")).server.is_open());

  std::string climbing = client_hello("abcdefg");
  climbing.replace(climbing.find("abcdefg"), 7, "../../x");
  Side guarded(choosing);
  guarded.wire.write_inbound(bytes_of(climbing));
  EXPECT_THAT(guarded.error(), HasSubstr("is not a host name"));
  EXPECT_THAT(asked, ElementsAre("a.seine.test", "other.test", ""));
}

// CVE-2023-34462 and CVE-2026-45416, of Netty.
TEST(TlsSni, AClientHelloIsCappedByDefault) {
  Side declared(serving());
  declared.wire.write_inbound(bytes_of({"\x16\x03\x01\x00\x04\x01\xff\xff\xff", 9}));
  EXPECT_THAT(declared.error(), HasSubstr("option max_client_hello is 32768"));

  Side dripped(serving());
  Buffer records;
  records.write(std::string_view("\x16\x03\x01\x00\x04\x01\x00\x70\x00", 9));
  while (records.size() < 33000) records.write(std::string_view("\x16\x03\x01\x00\x01x", 6));
  dripped.wire.write_inbound(records.freeze());
  EXPECT_THAT(dripped.error(), HasSubstr("max_client_hello"));

  Side empty(serving());
  empty.wire.write_inbound(bytes_of({"\x16\x03\x01\x00\x00", 5}));
  EXPECT_THAT(empty.error(), HasSubstr("a record of 0 bytes"));
}

TEST(TlsSni, ADamagedClientHelloEndsInOneErrorAndAClose) {
  const Initializer initializer = serving();
  const std::string sound = client_hello();
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::string hello = sound;
    for (int i = 0; i < 3; ++i) hello[random() % hello.size()] = static_cast<char>(random());
    Side server(initializer);
    server.wire.write_inbound(bytes_of(hello));
    server.wire.advance(10s);
    EXPECT_EQ(server.errors.size(), 1) << seed;
    EXPECT_FALSE(server.is_open()) << seed;
  }
}

TEST(TlsMutual, AdmitsOnlyClientsOfItsCa) {
  Certificates clients;
  const Identity alice = clients.issue({.common_name = "alice", .names = "URI:spiffe://a/b"});
  const auto known = client_context({.certificate_file = alice.certificate, .key_file = alice.key});
  const auto stranger =
      client_context({.certificate_file = files().certificate, .key_file = files().key});
  for (const Version version : versions) {
    for (const bool optional : {false, true}) {
      const Initializer server = serving(server_context({.client_ca_file = clients.ca,
                                                         .client_certificate_optional = optional,
                                                         .max_version = version}));
      for (const bool resumed : {false, true}) {
        const auto handshake = Pair(server, calling(known)).server.handshake.value();
        EXPECT_EQ(handshake.is_resumed, resumed);
        EXPECT_EQ(handshake.peer_subject, "CN=alice");
        EXPECT_THAT(handshake.peer_names, ElementsAre("URI:spiffe://a/b"));
      }
      EXPECT_THAT(Pair(server, calling(stranger)).server.error(), HasSubstr("unknown CA"));
      const Pair anonymous(server);
      EXPECT_EQ(anonymous.server.error().contains("showed no certificate"), !optional);
      EXPECT_EQ(anonymous.client.is_open(), optional);
    }
  }
}

TEST(TlsResumption, GoesOnAcrossReloadsButNotAcrossContextsOrHosts) {
  for (const Version version : versions) {
    const auto server = server_context({.max_version = version});
    const auto client = client_context();
    EXPECT_FALSE(resumes(server, client));
    for (int i = 0; i < 4; ++i) {
      EXPECT_TRUE(resumes(server, client));
      server.reload();
    }
    EXPECT_FALSE(resumes(server, client, "127.0.0.1"));
    const auto strict = server_context({.client_ca_file = files().ca, .max_version = version});
    EXPECT_FALSE(Pair(serving(strict), calling(client)).server.handshake);

    const auto never = server_context({.max_version = version, .session_lifetime = {}});
    EXPECT_FALSE(resumes(never, client) || resumes(never, client));
  }
}

TEST(TlsResumption, AClientKeepsSessionsForSoManyServers) {
  const auto server = server_context();
  const auto client = client_context({.session_cache_size = 2});
  for (const char* host : {"localhost", "127.0.0.1", "::1"}) resumes(server, client, host);
  EXPECT_TRUE(resumes(server, client, "127.0.0.1"));
  EXPECT_FALSE(resumes(server, client, "localhost"));
  const auto none = client_context({.session_cache_size = 0});
  EXPECT_FALSE(resumes(server, none) || resumes(server, none));
}

TEST(TlsResumption, AClientDropsASessionThatFailedOrWhoseCertificateHasExpired) {
  Certificates own;
  const Identity expired = own.issue({.expired = true});
  const auto careless = tls::ClientContext({.insecure_skip_verify = true});
  const auto outdated = context_for(expired);
  EXPECT_FALSE(resumes(outdated, careless) || resumes(outdated, careless));

  for (const Version version : versions) {
    const auto server = server_context({.max_version = version});
    const auto client = client_context();
    resumes(server, client);
    // TLS 1.3 gives two tickets.
    for (int i = 0; i < 2; ++i) {
      Side refused(calling(client));
      refused.wire.write_inbound(bytes_of({"\x15\x03\x03\x00\x02\x02\x50", 7}));
      EXPECT_THAT(refused.error(), HasSubstr("internal error"));
    }
    EXPECT_FALSE(resumes(server, client));
  }
}

TEST(TlsResumption, EndsWhenAReloadDropsTheClientsCa) {
  const Certificates clients;
  const auto server = server_context({.client_ca_file = clients.ca});
  const auto client =
      client_context({.certificate_file = clients.certificate, .key_file = clients.key});
  EXPECT_FALSE(resumes(server, client));
  std::ofstream(clients.ca) << Certificates::read(files().ca);
  server.reload();
  EXPECT_THAT(Pair(serving(server), calling(client)).server.error(), HasSubstr("unknown CA"));
}

TEST(TlsAlpn, ConfiguresThePipelineBeforeAnyDataForTlsAndPlainTextOnOnePort) {
  const auto context = server_context({.alpn = {"chat"}});
  Seen seen;
  const Initializer initializer = [&](Pipeline& p) {
    serving(context, {.allow_plaintext = true})(p);
    p.add_last<tls::AlpnHandler>([&](Pipeline& later, std::string_view protocol) {
      seen = {};
      seen.data = "[" + std::string(protocol) + "]";
      later.add_after<Recorder>(later.context<tls::AlpnHandler>(), seen);
    });
  };
  {
    Side server(initializer);
    Side client(calling(client_context({.alpn = {"chat"}})));
    client.write("hello");
    exchange(client, server);
    EXPECT_EQ(seen.data, "[chat]hello");
    EXPECT_TRUE(seen.handshake);
    EXPECT_EQ(server.wire.pipeline().find<tls::AlpnHandler>(), nullptr);
  }
  Side server(initializer);
  server.write("held ", [&](const Result<void>&) { server.ctx->write(bytes_of("next ")); });
  EXPECT_EQ(server.wire.read_outbound_bytes(), "");
  server.wire.write_inbound(bytes_of("plain"));
  server.write("reply");
  server.wire.advance(1h);
  EXPECT_EQ(seen.data, "[]plain");
  EXPECT_THAT(seen.events, ElementsAre("PlaintextDetected"));
  EXPECT_EQ(server.wire.read_outbound_bytes(), "held next reply");
}

TEST(TlsAlpn, AConnectionsOwnProtocolsReplaceThoseOfItsContext) {
  const auto agreed = [](const tls::ClientContext& context, const std::vector<std::string>& own) {
    const Pair pair(serving(server_context({.alpn = {"a", "b"}})), [&](Pipeline& p) {
      p.add_last<tls::ClientHandler>(context, "localhost", tls::ClientHandlerOptions{.alpn = own});
    });
    return pair.client.handshake.value().protocol;
  };
  const auto context = client_context({.alpn = {"a"}});
  EXPECT_EQ(agreed(context, {"b"}), "b");
  EXPECT_EQ(agreed(context, {}), "a");
  EXPECT_EQ(agreed(client_context(), {"b"}), "b");
  EXPECT_EQ(error_of([&] { agreed(context, {""}); }), Errc::invalid_option);
}

TEST(TlsAlpn, AThrowClosesTheChannel) {
  const Pair pair([](Pipeline& p) {
    serving()(p);
    p.add_last<tls::AlpnHandler>(
        [](Pipeline&, std::string_view) { throw std::runtime_error("no such protocol"); });
  });
  EXPECT_EQ(pair.server.error(), "AlpnHandler: no such protocol");
  EXPECT_FALSE(pair.server.is_open());
}

TEST(StartTls, SwitchesBothSidesAndRejectsPlainTextThatCameTooEarly) {
  const auto lines = [](Pipeline& p) { p.add_last<LineDecoder>(); };
  for (const std::string early_at : {"", "server", "client"}) {
    SCOPED_TRACE(early_at);
    const auto early = [&](const char* side) { return early_at == side ? "INJECTED\n" : ""; };
    Side server(lines);
    Side client(lines);
    server.on_read = [&](Context& ctx) {
      if (server.reads > 1) return;
      ctx.write_and_flush(bytes_of(std::string("GO\n") + early("client")));
      ctx.pipeline().add_first<tls::ServerHandler>(server_context());
    };
    client.on_read = [&](Context& ctx) {
      ctx.pipeline().add_first<tls::ClientHandler>(client_context(), "localhost");
      ctx.write(bytes_of("+secret\n"));
    };
    client.write(std::string("STARTTLS\n") + early("server"));
    exchange(client, server);
    EXPECT_EQ(server.data, early_at == "server" ? "STARTTLS" : "STARTTLS+secret");
    EXPECT_EQ(client.data, "GO");
    const Side& judge = early_at == "client" ? client : server;
    EXPECT_EQ(judge.error().contains("INJECTED"), !early_at.empty());
    EXPECT_EQ(judge.is_open(), early_at.empty());
  }
}

TEST(TlsOptions, OfAHandlerAreRefusedByName) {
  const auto refusal = [](const tls::ServerHandlerOptions& options) {
    return error_of([&] { const tls::ServerHandler handler(server_context(), options); }).message();
  };
  EXPECT_THAT(refusal({.handshake_timeout = -1s}), HasSubstr("handshake_timeout must not be"));
  EXPECT_THAT(refusal({.max_client_hello = 0}), HasSubstr("max_client_hello must be at least"));
}

TEST(TlsVerification, GivesOpenSslsWordsForARareVerdict) {
  Certificates own;
  const Identity no_authority = own.issue({.common_name = "leaf"});
  const Identity forged = own.issue({}, &no_authority);
  const std::string chain =
      own.folder.write("chain", Certificates::read(forged.certificate) +
                                    Certificates::read(no_authority.certificate));
  const Pair pair(serving(server_context({.certificate_file = chain, .key_file = forged.key})),
                  calling(client_context({.ca_file = own.ca})));
  EXPECT_THAT(pair.client.error(), HasSubstr("certificate is not acceptable: invalid CA"));
}

}  // namespace
}  // namespace seine::test
