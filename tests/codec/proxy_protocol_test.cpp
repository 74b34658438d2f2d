#include <seine/codec/proxy_protocol.hpp>

#include "codec/proxy_format.hpp"
#include "codec/verified.hpp"
#include "support/dice.hpp"
#include "support/log_capture.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Address at(std::string_view text) { return Address::parse(text).value(); }

/// `body` behind its 2-byte length.
std::string sized(const std::string& body) {
  return std::string{static_cast<char>(body.size() >> 8), static_cast<char>(body.size())} + body;
}

std::string v2(const std::string& kind, const std::string& body = {}) {
  return "\r\n\r\n\0\r\nQUIT\n"s + kind + sized(body);
}

std::string unix_path(std::string path) {
  path.resize(108);
  return path;
}

const std::string v1_line = "PROXY TCP4 192.0.2.1 192.0.2.2 258 443\r\n";
const std::string ipv4_block = "\xc0\0\2\1\xc0\0\2\2\1\2\1\xbb"s;
const std::string ipv6_block = std::string(15, '\0') + '\1' + std::string(15, '\0') + "\2\0\3\0\4"s;

std::string with_tlvs(const std::string& tlvs) { return v2("\x21\x11", ipv4_block + tlvs); }

/// `header` with the addresses of `v1_line` and `ipv4_block`.
ProxyHeader over_ipv4(ProxyHeader header = {}) {
  header.source = at("192.0.2.1:258");
  header.destination = at("192.0.2.2:443");
  return header;
}

Decoded decode(const std::string& input) {
  return verified<ProxyHeader>(only<ProxyProtocolDecoder>(), input,
                               {.join_bytes = true, .take_errors = true, .random_runs = 4});
}

void expect_header(const std::string& wire, const ProxyHeader& header) {
  SCOPED_TRACE(::testing::PrintToString(wire));
  Decoded decoded = decode(wire + "PROXY rest\r\n");
  EXPECT_THAT(decoded.errors, ElementsAre());
  ASSERT_EQ(decoded.events.size(), 1U);
  EXPECT_TRUE(decoded.events[0].get<ProxyHeader>() == header);
  EXPECT_EQ(decoded.joined(), "PROXY rest\r\n");
}

// Pitfall: input split at any byte
TEST(ProxyHeaders, HaveTheirFormOnTheWireBothWays) {
  const ProxySsl ssl{.certificate_in_session = true,
                     .verify_result = 258,
                     .tlvs = {{ProxyTlv::ssl_common_name, "ada"}}};
  for (const auto& [wire, header] : std::vector<std::pair<std::string, ProxyHeader>>{
           {v1_line, over_ipv4({.version = 1})},
           {"PROXY TCP6 2001:db8::1 ::2 0 65535\r\n",
            {.version = 1, .source = at("[2001:db8::1]:0"), .destination = at("[::2]:65535")}},
           {"PROXY UNKNOWN\r\n", {.version = 1}},
           {v2("\x21\x11", ipv4_block), over_ipv4()},
           {v2("\x21\x12", ipv4_block), over_ipv4({.is_datagram = true})},
           {v2("\x21\x21", ipv6_block), {.source = at("[::1]:3"), .destination = at("[::2]:4")}},
           {v2("\x21\x31", unix_path("\0name"s) + unix_path("/run/app")),
            {.source = at("unix:@name"), .destination = at("unix:/run/app")}},
           {v2("\x20\0"s), {.is_local = true}},
           {with_tlvs('\1' + sized("h2") + '\xe0' + sized("")),
            over_ipv4({.tlvs = {{ProxyTlv::alpn, "h2"}, {0xe0, ""}}})},
           {with_tlvs('\x20' + sized("\5\0\0\1\2\x22"s + sized("ada"))),
            over_ipv4({.ssl = ssl})}}) {
    expect_header(wire, header);
    EXPECT_EQ(header.encode().value(), wire);
  }
}

TEST(ProxyHeaders, WhatTheProtocolSaysToIgnoreIsIgnored) {
  expect_header("PROXY UNKNOWN " + std::string(91, '?') + "\r\n", {.version = 1});
  expect_header("PROXY TCP6 0:0:0:0:0:0:0:A ::FFFF:192.0.2.2 1 2\r\n",
                {.version = 1, .source = at("[::a]:1"), .destination = at("[::ffff:c000:202]:2")});
  expect_header(v2("\x20\xff", "anything"), {.is_local = true});
  expect_header(v2("\x21\0"s), {});
  expect_header(v2("\x21\x10", "anything"), {});
  expect_header(with_tlvs('\4' + sized("pad")), over_ipv4());
  expect_header(v2("\x21\x31", unix_path("") + unix_path("@file\0junk"s)),
                {.source = Address::unix_socket("").value(), .destination = at("unix:./@file")});
}

TEST(ProxyHeaders, ChecksumCoversEveryByte) {
  const ProxyHeader header = over_ipv4({.has_checksum = true, .tlvs = {{ProxyTlv::alpn, "h2"}}});
  const std::string wire(header.encode().value().view());
  expect_header(wire, header);
  for (const std::size_t offset : {std::size_t{16}, wire.find("h2"), wire.size() - 1}) {
    std::string damaged = wire;
    damaged[offset] ^= 1;
    EXPECT_THAT(error_at_once(only<ProxyProtocolDecoder>(), damaged).message(),
                HasSubstr("CRC32c does not match"));
  }
}

TEST(ProxyHeaders, SecondChecksumIsRefused) {
  const std::string blank = '\3' + sized("\0\0\0\0"s);
  Buffer wire;
  wire.write(with_tlvs(blank + blank));
  const std::size_t first = with_tlvs(blank).size() - 4;
  wire.set<std::uint32_t>(first, detail::proxy::checksum(wire.view(), first));
  EXPECT_THAT(error_at_once(only<ProxyProtocolDecoder>(), wire.view()).message(),
              HasSubstr("two CRC32c"));
}

TEST(ProxyHeaders, BadOnesNameTheCauseAtOnceAndLetNothingThrough) {
  const std::string ssl = '\x20' + sized("\1\0\0\0\0"s);
  for (const auto& [wire, cause] : std::vector<std::pair<std::string, std::string>>{
           {"G", "\"G\": this is not a PROXY header; is the proxy configured to send one?"},
           {"\r\n\r\n\1", R"("\x0d\x0a\x0d\x0a\x01": this is not a PROXY header)"},
           {"proxy UNKNOWN\r\n", "not a PROXY header"},
           {"PROXY UNKNOWN\n", "LF alone"},
           {"PROXY UNKNOWN " + std::string(92, '?') + '\r', "107 bytes"},
           {"PROXY \r\n", "the protocol is \"\""},
           {"PROXY UDP4 192.0.2.1 192.0.2.2 1 2\r\n", "\"UDP4\", not TCP4"},
           {"PROXY TCP4 192.0.2.1 192.0.2.2 1\r\n", "two addresses and two ports"},
           {"PROXY TCP4 192.0.2.1 192.0.2.2 1 2 \r\n", "one space"},
           {"PROXY TCP4 192.0.2.01 192.0.2.2 1 2\r\n", "\"192.0.2.01\" is not an IPv4"},
           {"PROXY TCP4 192.0.2.1 192.0.2.2. 1 2\r\n", "\"192.0.2.2.\" is not an IPv4"},
           {"PROXY TCP4 ::1 ::2 1 2\r\n", "not an IPv4"},
           {"PROXY TCP6 ::1 192.0.2.2 1 2\r\n", "not an IPv6"},
           {"PROXY TCP6 fe80::1%1 ::2 1 2\r\n", "not an IPv6"},
           {"PROXY TCP6 ::1 ::2 65536 2\r\n", "\"65536\" is not a port"},
           {"PROXY TCP6 ::1 ::2 1 02\r\n", "\"02\" is not a port"},
           {"PROXY TCP6 ::1 ::2 1 \r\n", "\"\" is not a port"},
           {v2("\x31\x11"), "binary version 3"},
           {v2("\x22\x11"), "command 2"},
           {v2("\x21\x41"), "address family 4"},
           {v2("\x21\x13"), "transport 3"},
           {v2("\x21\x21", ipv4_block), "need 36 bytes, but its length is 12"},
           {v2("\x21\x31", std::string(216, 'x')), "longer than"},
           {with_tlvs("\1\0"s), "type 1 is cut short"},
           {with_tlvs("\2\0\2x"s), "type 2 is cut short"},
           {with_tlvs('\3' + sized("abc")), "not 4 bytes"},
           {with_tlvs('\5' + sized(std::string(129, 'x'))), "unique ID"},
           {with_tlvs('\x20' + sized("\1")), "shorter than 5"},
           {with_tlvs('\x20' + sized("\1\0\0\0\0\x21"s)), "type 33 is cut short"},
           {with_tlvs(ssl + ssl), "two SSL"}}) {
    SCOPED_TRACE(cause);
    EXPECT_THAT(error_at_once(only<ProxyProtocolDecoder>(), wire).message(), HasSubstr(cause));
    const Decoded decoded = decode(wire + v1_line);
    EXPECT_THAT(decoded.errors, ElementsAre(Errc::malformed_input));
    EXPECT_EQ(decoded.messages.size() + decoded.events.size(), 0U);
  }
}

TEST(ProxyHeaders, AnyDamageGivesAHeaderOrOneOfTheDocumentedErrors) {
  const std::string binary = with_tlvs('\1' + sized("h") + '\x20' + sized("\1\0\0\0\0\x21\0\0"s));
  for_each_case([&](Dice& dice) {
    std::string wire = dice.one_in(2) ? v1_line : binary;
    const std::size_t at = 6 + dice.below(wire.size() - 6);
    wire[at] = dice.any<char>();
    const Decoded decoded = decode(wire);
    ASSERT_EQ(decoded.events.size() + decoded.errors.size(), 1U);
    for (const Error& error : decoded.errors) {
      ASSERT_TRUE(error == Errc::malformed_input || error == Errc::frame_too_long ||
                  error == Errc::truncated_frame);
    }
  });
}

TEST(ProxyHeaders, GiveTheirTlvsAndTrustOnlyACertificateThatWasPresented) {
  const ProxyHeader header{.tlvs = {{ProxyTlv::alpn, "first"}, {ProxyTlv::alpn, "second"}}};
  EXPECT_EQ(header.find(ProxyTlv::alpn), "first");
  EXPECT_FALSE(header.find(ProxyTlv::authority));
  EXPECT_EQ(ProxySsl{.tlvs = header.tlvs}.find(ProxyTlv::alpn), "first");
  EXPECT_FALSE(ProxySsl{.verify_result = 0}.has_verified_certificate());
  EXPECT_FALSE(ProxySsl{.certificate_on_connection = true}.has_verified_certificate());
  EXPECT_TRUE(
      (ProxySsl{.certificate_in_session = true, .verify_result = 0}.has_verified_certificate()));
}

TEST(ProxyHeaders, EncodingMapsMixedFamiliesAndRefusesWhatWouldBeLost) {
  const ProxyHeader mixed{
      .version = 1, .source = at("192.0.2.1:1"), .destination = at("[fe80::1%7]:2")};
  EXPECT_EQ(mixed.encode().value(), "PROXY TCP6 ::ffff:192.0.2.1 fe80::1 1 2\r\n");
  EXPECT_EQ((ProxyHeader{.version = 1, .is_local = true}.encode().value()), "PROXY UNKNOWN\r\n");
  EXPECT_EQ(ProxyHeader{}.encode().value(), v2("\x20\0"s));

  for (const auto& [header, cause] : std::vector<std::pair<ProxyHeader, std::string>>{
           {{.version = 3}, "must be 1 or 2"},
           {{.source = at("192.0.2.1:1")}, "both source and destination"},
           {over_ipv4({.is_local = true}), "is_local"},
           {{.source = at("192.0.2.1:1"), .destination = at("unix:/a")}, "no form for"},
           {{.version = 1, .source = at("unix:/a"), .destination = at("unix:/b")}, "no form for"},
           {over_ipv4({.version = 1, .is_datagram = true}), "need version 2"},
           {{.tlvs = {{ProxyTlv::alpn, "h2"}}}, "and addresses"},
           {over_ipv4({.tlvs = {{3, "1234"}}}), "set has_checksum"},
           {over_ipv4({.tlvs = {{0x20, ""}}}), "set ssl"},
           {over_ipv4({.tlvs = {{ProxyTlv::unique_id, std::string(129, 'x')}}}), "unique ID"},
           {over_ipv4({.tlvs = {{0xe0, std::string(65536, 'x')}}}), "65535"}}) {
    const Error error = error_of([&] { const ProxyProtocolEncoder bad(header); });
    EXPECT_EQ(error, Errc::invalid_argument);
    EXPECT_THAT(error.message(), HasSubstr(cause));
  }
}

// Pitfall: over-limit length
TEST(ProxyDecoder, RefusesALongHeaderAtItsLength) {
  const std::string longest = with_tlvs('\4' + sized(std::string(4096 - 31, 'x')));
  expect_header(longest, over_ipv4());
  EXPECT_EQ(error_at_once(only<ProxyProtocolDecoder>({.max_size = 4095}), longest.substr(0, 16))
                .message(),
            "PROXY header too long: 4096 bytes, where option max_size is 4095");
  EXPECT_THAT(decode(v2("\x20\0"s, std::string(4081, 'x'))).errors,
              ElementsAre(Errc::frame_too_long));
}

TEST(ProxyDecoder, RefusesBadOptionsByName) {
  EXPECT_THAT(error_of([] { const ProxyProtocolDecoder bad({.max_size = 106}); }).message(),
              HasSubstr("option max_size"));
  EXPECT_THAT(error_of([] { const ProxyProtocolDecoder bad({.timeout = -1s}); }).message(),
              HasSubstr("option timeout"));
}

// Pitfall: EOF mid-frame
TEST(ProxyDecoder, EndInsideTheHeaderIsAnErrorAndEndBeforeItIsNot) {
  EXPECT_EQ(decode("PROXY TC").errors.at(0).message(),
            "the stream ended inside the PROXY header, after 8 bytes");
  EXPECT_THAT(decode("").errors, ElementsAre());

  EmbeddedChannel half_open(only<ProxyProtocolDecoder>(), {.allow_half_closure = true});
  half_open.end_inbound();
  EXPECT_FALSE(half_open.channel().is_open());
}

struct ProxyDecoding : ::testing::Test {
  std::string feed(const std::string& text) {
    channel.write_inbound(bytes_of(text));
    return journal.take();
  }

  bool has_decoder() { return channel.pipeline().find<ProxyProtocolDecoder>() != nullptr; }

  Journal journal{{"read", "event", "error"}};
  EmbeddedChannel channel{[](Pipeline& p) { p.add_last<ProxyProtocolDecoder>(); }};
  Probe& probe = add_probe(channel.pipeline(), journal, "A").keep("error");
  ReadPause pause;
};

TEST_F(ProxyDecoding, SetsTheAttributeThenFiresTheEventThenLeaves) {
  probe.on("event", [&](Context& ctx) { journal.note(client_address(ctx.channel()).to_string()); });
  EXPECT_EQ(client_address(channel.channel()), channel.channel().remote_address());
  EXPECT_EQ(feed(v1_line + "hi"), "A event ProxyHeader, 192.0.2.1:258, A read hi");
  EXPECT_EQ(channel.channel().attribute(proxy_header_key)->destination, at("192.0.2.2:443"));
  EXPECT_FALSE(has_decoder());
  channel.advance(1h);
  EXPECT_TRUE(channel.channel().is_open());
}

TEST_F(ProxyDecoding, CloseFromTheEventLetsNoPayloadThrough) {
  probe.on("event", [](Context& ctx) { ctx.close(); });
  EXPECT_EQ(feed(v1_line + "hi"), "A event ProxyHeader");
}

TEST_F(ProxyDecoding, RemovalFromTheEventPassesThePayloadOnce) {
  probe.on("event", [](Context& ctx) { ctx.pipeline().remove<ProxyProtocolDecoder>(); });
  EXPECT_EQ(feed(v1_line + "hi"), "A event ProxyHeader, A read hi");
}

// Pitfall: pause inside a read callback
TEST_F(ProxyDecoding, PauseFromTheEventHoldsThePayloadWithoutADeadline) {
  probe.on("event", [&](Context& ctx) { pause = ctx.pause_reading(); });
  EXPECT_EQ(feed(v1_line + "hi"), "A event ProxyHeader");
  channel.advance(1min);
  pause.reset();
  channel.run_pending_tasks();
  EXPECT_EQ(journal.take(), "A read hi");
  EXPECT_FALSE(has_decoder());
}

TEST_F(ProxyDecoding, HeaderAloneDoesNotUseUpARequestedRead) {
  channel.channel().set_auto_read(false);
  for (const char* text : {"PROXY ", "UNKNOWN\r\n", "one", "two"}) EXPECT_EQ(feed(text), "");
  channel.channel().read();
  channel.run_pending_tasks();
  EXPECT_EQ(journal.take(), "A event ProxyHeader, A read one");
}

TEST_F(ProxyDecoding, DrippingDoesNotPutOffTheDeadlineWhichClosesEvenIfTaken) {
  probe.on("error", [&](Context&) { EXPECT_THAT(probe.errors, ElementsAre(Errc::read_timeout)); });
  channel.advance(4999ms);
  EXPECT_EQ(feed("PROXY"), "");
  channel.advance(1ms);
  EXPECT_EQ(journal.take(),
            "A error no whole PROXY header arrived within option timeout, 5 s; is the proxy "
            "configured to send one?");
  EXPECT_FALSE(channel.channel().is_open());
}

TEST_F(ProxyDecoding, PauseRestartsTheDeadline) {
  pause = channel.channel().pause_reading();
  channel.advance(12s);
  pause.reset();
  channel.advance(4999ms);
  EXPECT_TRUE(channel.channel().is_open());
  channel.advance(1ms);
  EXPECT_FALSE(channel.channel().is_open());
}

TEST_F(ProxyDecoding, ZeroMeansNoDeadlineAndCloseInsideTheHeaderIsQuiet) {
  Pipeline& pipeline = channel.pipeline();
  pipeline.replace<ProxyProtocolDecoder>(pipeline.context<ProxyProtocolDecoder>(),
                                         ProxyProtocolDecoderOptions{.timeout = {}});
  feed("PROXY");
  channel.advance(1h);
  channel.close();
  EXPECT_EQ(journal.take(), "");
}

TEST(ProxyEncoder, SendsAtOnceWhenConnectedEvenWithoutAutoFlushAndLeaves) {
  EmbeddedChannel channel(only<ProxyProtocolEncoder>(over_ipv4({.version = 1})),
                          {.auto_flush = false});
  EXPECT_EQ(channel.read_outbound_bytes(), v1_line);
  EXPECT_EQ(channel.pipeline().to_string(), "[]");
}

using ProxyOnSocket = SocketTest;
SEINE_ON_EVERY_BACKEND(ProxyOnSocket);

TEST_P(ProxyOnSocket, HeaderGoesFirstWhateverTheClientDoesAndWhen) {
  using Action = std::function<void(const Channel&)>;
  const Action nothing = [](const Channel&) {};
  const Action write = [](const Channel& channel) { channel.write(bytes_of("hi")); };
  const Action flush = [](const Channel& channel) {
    channel.pipeline().write_and_flush(bytes_of("lost"), [](const Result<void>&) {});
  };
  const Action close = [](const Channel& channel) { channel.close(); };
  const Action shut_down = [](const Channel& channel) { channel.shutdown_output(); };
  PeerListener upstream;
  for (const auto& [before, on_connect, payload] :
       std::vector<std::tuple<Action, Action, std::string>>{{nothing, nothing, ""},
                                                            {write, nothing, "hi"},
                                                            {nothing, write, "hi"},
                                                            {flush, write, "hi"},
                                                            {nothing, close, ""},
                                                            {nothing, shut_down, ""}}) {
    const Future<Channel> connected = client([act = before](Pipeline& p) {
                                        p.add_last<ProxyProtocolEncoder>(over_ipv4({.version = 1}));
                                        act(p.channel());
                                      }).connect(upstream.address());
    connected.add_listener(
        [act = on_connect](const Result<Channel>& channel) { act(channel.value()); });
    Peer peer = upstream.accept(&loop());
    EXPECT_EQ(peer.receive(v1_line.size() + payload.size()), v1_line + payload);
    await(connected).close();
    EXPECT_EQ(peer.receive_to_end(), "");
  }
}

TEST_P(ProxyOnSocket, BadHeaderFailsItsChannelAlone) {
  const LogCapture quiet;
  const Channel listener = listen(server([](Pipeline& p) {
    p.add_last<ProxyProtocolDecoder>(ProxyProtocolDecoderOptions{.timeout = patience});
    add_echo(p);
  }));
  Peer good = join(listener);
  Peer bad = join(listener);
  good.send("PROXY UNK");
  bad.send("GET / HTTP/1.1\r\n");
  EXPECT_EQ(bad.receive_to_end(), "");
  EXPECT_EQ(children[1].close_reason(), Errc::malformed_input);
  good.send("NOWN\r\n");
  EXPECT_TRUE(echoes(good));
  EXPECT_EQ(client_address(children[0]), good.local_address());
}

}  // namespace
}  // namespace seine::test
