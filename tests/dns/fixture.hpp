#pragma once

#include <seine/dns/resolver.hpp>

#include "dns/name_server.hpp"
#include "support/socket_test.hpp"

namespace seine::test {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;

using Found = Future<std::vector<Address>>;
using Texts = std::vector<std::string>;

/// A loop and a name server, on which `a.test`, `b.test` and `c.test` are 127.0.0.1, 2 and 3.
class DnsTest : public SocketTest {
 protected:
  DnsTest() {
    dns.names = {{"a.test", {.addresses = {"127.0.0.1"}}},
                 {"b.test", {.addresses = {"127.0.0.2"}}},
                 {"c.test", {.addresses = {"127.0.0.3"}}}};
  }

  /// One that asks `dns`, unless given other servers, and by default never runs out of time.
  dns::Resolver resolver(dns::ResolverOptions options = {}) const {
    const dns::ResolverOptions defaults;
    if (options.servers.empty()) options.servers = {dns.address()};
    if (options.hosts_file == defaults.hosts_file) options.hosts_file.clear();
    if (options.timeout == defaults.timeout) options.timeout = 2 * patience;
    if (options.total_timeout == defaults.total_timeout) options.total_timeout = {};
    return dns::Resolver(options);
  }

  /// Also runs the name server.
  void until(const std::function<bool()>& condition) {
    SocketTest::until([&] {
      dns.serve();
      if (also_drive) also_drive();
      return condition();
    });
  }

  template <class T>
  Result<T> outcome(const Future<T>& future) {
    until([&] { return future.is_done(); });
    return future.result();
  }

  Texts hosts(const Found& found) {
    const Result<std::vector<Address>> addresses = outcome(found);
    if (!addresses) return {addresses.error().message()};
    Texts texts;
    for (const Address& address : *addresses) texts.push_back(address.host());
    return texts;
  }

  template <class T>
  void expect_failure(const Future<T>& future, Errc code, const std::string& text) {
    const Result<T> result = outcome(future);
    ASSERT_FALSE(result) << text;
    EXPECT_EQ(result.error(), code);
    EXPECT_THAT(result.error().message(), HasSubstr(text));
  }

  void hold_all() {
    dns.holds = [](const NameServer::Question&) { return true; };
  }

  void until_asked(std::size_t count) {
    until([&] { return dns.asked().size() >= count; });
  }

  /// More than a datagram holds.
  static Texts many_addresses(int count = 40) {
    Texts addresses;
    for (int i = 1; i <= count; ++i) addresses.push_back("127.0.1." + std::to_string(i));
    return addresses;
  }

  NameServer dns;
  std::function<void()> also_drive;
};

}  // namespace seine::test
