// Who is connecting, and who may: the PROXY protocol, IP filters and the connection limit.

#include <chrono>
#include <compare>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <seine/seine.hpp>
#include <seine/testing.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

static_assert(std::is_same_v<ProxyProtocolDecoder::Options, ProxyProtocolDecoderOptions>);
static_assert(std::is_class_v<ProxyProtocolDecoder::Emits>);
static_assert(std::is_class_v<ProxyProtocolEncoder::Emits>);
static_assert(std::is_class_v<IpFilterHandler::Emits>);
static_assert(std::is_class_v<ProxiedIpFilterHandler::Emits>);
static_assert(std::is_class_v<ConnectionLimitHandler::Emits>);

static_assert(ProxyTlv::alpn == 0x01 && ProxyTlv::authority == 0x02 && ProxyTlv::unique_id == 0x05);
static_assert(ProxyTlv::ssl_version == 0x21 && ProxyTlv::ssl_common_name == 0x22);
static_assert(ProxyTlv::ssl_cipher == 0x23 && ProxyTlv::ssl_signature_algorithm == 0x24);
static_assert(ProxyTlv::ssl_key_algorithm == 0x25 && ProxyTlv::network_namespace == 0x30);

Address at(std::string_view text) { return Address::parse(text).value(); }

void check_proxy_protocol() {
  const ProxyTlv host{.type = ProxyTlv::authority, .value = "example.com"};
  const ProxySsl ssl{.used_tls = true,
                     .certificate_on_connection = true,
                     .certificate_in_session = false,
                     .verify_result = 0,
                     .tlvs = {{ProxyTlv::ssl_common_name, "ada"}}};
  const ProxyHeader header{.version = 2,
                           .source = at("192.0.2.1:1234"),
                           .destination = at("192.0.2.2:443"),
                           .is_local = false,
                           .is_datagram = false,
                           .has_checksum = true,
                           .ssl = ssl,
                           .tlvs = {host}};
  EmbeddedChannel proxy([&](Pipeline& p) { p.add_last<ProxyProtocolEncoder>(header); });
  proxy.run_pending_tasks();
  const Bytes wire = proxy.read_outbound_bytes();
  check(wire == header.encode().value());

  EmbeddedChannel server(
      [](Pipeline& p) { p.add_last<ProxyProtocolDecoder>({.max_size = 512, .timeout = 1s}); });
  server.write_inbound(wire);
  const ProxyHeader& read = *server.channel().attribute(proxy_header_key);
  check(read == header && *read.ssl == ssl && read.tlvs.at(0) == host);
  check(read.find(ProxyTlv::authority) == "example.com" && read.ssl->has_verified_certificate());
  check(read.ssl->find(ProxyTlv::ssl_common_name) == "ada");
  check(client_address(server.channel()) == header.source);
}

void check_subnets() {
  const Subnet subnet = Subnet::parse("10.1.2.3/8").value();
  check(subnet.to_string() == "10.0.0.0/8" && subnet.contains(at("[::ffff:10.9.9.9]:1")));
  check(std::is_eq(subnet <=> Subnet(at("10.4.4.4:1"), 8, 64)));
  check(subnet != Subnet::parse("::/0").value());
  check(fails_with(Errc::invalid_address, Subnet::parse("10.0.0.0/33")));
}

/// Gives a listener's handlers a connection, and says whether they pass it on.
bool admits(EmbeddedChannel& listener, std::vector<IncomingConnection>& open, const Address& peer) {
  listener.write_inbound(IncomingConnection{
      .socket = {}, .remote_address = peer, .no_delay = {}, .attachments = {}, .driver = {}});
  std::optional<IncomingConnection> passed = listener.read_inbound<IncomingConnection>();
  if (passed) open.push_back(std::move(*passed));
  return passed.has_value();
}

void check_filters() {
  const IpRule last{.access = IpAccess::allow, .subnet = Subnet::parse("::1").value()};
  const IpFilter filter(
      IpFilterOptions{.rules = {IpRule::deny("10.9.0.0/16"), IpRule::allow("10.0.0.0/8"),
                                IpRule::parse("ALLOW 192.0.2.0/24").value(), last},
                      .otherwise = IpAccess::deny,
                      .non_ip = IpAccess::allow});
  check(filter.allows(at("192.0.2.1:1")) && filter.allows(at("local:me")));
  check(!filter.allows(at("198.51.100.1:1")));

  std::vector<IncomingConnection> open;
  EmbeddedChannel listener([&](Pipeline& p) { p.add_last<IpFilterHandler>(filter); });
  check(admits(listener, open, at("10.1.0.1:1")) && !admits(listener, open, at("10.9.0.1:1")));

  filter.replace({});
  EmbeddedChannel child([&](Pipeline& p) {
    p.add_last<ProxyProtocolDecoder>();
    p.add_last<ProxiedIpFilterHandler>(filter);
  });
  child.write_inbound(Bytes::from_static("PROXY TCP4 10.1.0.1 10.1.0.2 1 2\r\nsecret"));
  check(!child.channel().is_open() && !child.read_inbound());
}

void check_limit() {
  set_log_sink({}, LogLevel::error);
  const ConnectionLimit limit(ConnectionLimitOptions{
      .max_connections = 2, .max_per_client = 1, .ipv6_prefix = 48, .when_full = WhenFull::wait});
  check(ConnectionLimitOptions().when_full == WhenFull::refuse);
  std::vector<IncomingConnection> open;
  EmbeddedChannel listener([&](Pipeline& p) { p.add_last<ConnectionLimitHandler>(limit); });
  check(admits(listener, open, at("10.0.0.1:1")) && !admits(listener, open, at("10.0.0.1:2")));
  check(limit.connections() == 1 && limit.refused() == 1);
  open.clear();
  listener.run_pending_tasks();
  check(limit.connections() == 0);
}

}  // namespace

int main() {
  check_proxy_protocol();
  check_subnets();
  check_filters();
  check_limit();
}
