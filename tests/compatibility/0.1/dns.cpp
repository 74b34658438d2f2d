// The resolver on the loop, against a name server of its own.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <string_view>
#include <utility>
#include <vector>

#include <seine/dns.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

/// Answers that every name has the address 192.0.2.7.
struct NameServer : InboundHandler<Datagram> {
  void channel_read(Context& ctx, Datagram query) override {
    ++queries;
    constexpr std::size_t header_size = 12;
    const std::size_t question_end = query.data.find('\0', header_size).value() + 5;
    Buffer answer;
    answer.write(query.data.slice(0, 2)).write<std::uint16_t>(0x8180);
    answer.write<std::uint16_t>(1).write<std::uint16_t>(1).write_zeros(4);
    answer.write(query.data.slice(header_size, question_end - header_size));
    answer.write<std::uint16_t>(0xC000 + header_size).write<std::uint32_t>(0x0001'0001);
    answer.write<std::uint32_t>(300).write<std::uint16_t>(4).write<std::uint32_t>(0xC000'0207);
    query.data = answer.freeze();
    ctx.write(std::move(query));
  }

  int queries = 0;
};

std::vector<Address> only(std::string_view address) { return {Address::parse(address).value()}; }

void check_resolver() {
  ManualLoop loop;
  const auto add_server = [](Pipeline& p) { p.add_last<NameServer>(); };
  const Channel server =
      loop.run_until(DatagramBootstrap{}.group(loop).handler(add_server).bind("127.0.0.1", 0));
  std::ofstream("hosts.txt") << "192.0.2.1 listed.test\n::1 listed.test\n";

  dns::ResolverOptions options{.servers = {server.local_address().to_string()},
                               .search_domains = {"."},
                               .ndots = 1,
                               .families = dns::Families::ipv4,
                               .hosts_file = "hosts.txt",
                               .timeout = 30s,
                               .attempts = 1,
                               .total_timeout = 1min,
                               .cache_size = 16,
                               .min_ttl = 1min,
                               .max_ttl = 1h,
                               .negative_ttl = 1s,
                               .max_in_flight = 4,
                               .max_waiting = 4};
  const dns::Resolver resolver(options);
  check(loop.run_until(resolver.resolve(loop, "Far.Test", 80)) == only("192.0.2.7:80"));
  check(loop.run_until(resolver(loop, "far.test", 81)) == only("192.0.2.7:81"));
  const seine::Resolver for_a_bootstrap = resolver;
  check(loop.run_until(for_a_bootstrap(loop, "listed.test", 80)) == only("192.0.2.1:80"));
  check(server.pipeline().find<NameServer>()->queries == 1);

  options.families = dns::Families::ipv6;
  check(loop.run_until(dns::Resolver(options).resolve(loop, "listed.test")) == only("[::1]:0"));

  // A numeric host asks no server.
  const dns::Resolver usual;
  check(dns::ResolverOptions().families == dns::Families::both);
  check(loop.run_until(usual.resolve(loop, "127.0.0.1", 80)) == only("127.0.0.1:80"));
}

}  // namespace

int main() { check_resolver(); }
