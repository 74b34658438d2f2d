// The resolver against a real name server.

#include <seine/dns/resolver.hpp>

#include "support/program.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;

/// dnsmasq on loopback, with the domain `test` and nobody to ask about any other.
class Dnsmasq : public SocketTest {
 protected:
  void SetUp() override {
    SocketTest::SetUp();
    if (IsSkipped()) return;
    // It cannot pick a port, and another program may take the one that was free.
    for (int tries = 0; tries < 5; ++tries) {
      const Address free = PeerListener(std::nullopt).address();
      if (start(free)) return;
    }
    FAIL() << dnsmasq->errors();
  }

  dns::Resolver resolver(dns::ResolverOptions options = {}) const {
    options.servers = {address_.to_string()};
    options.hosts_file.clear();
    return dns::Resolver(options);
  }

  std::vector<Address> find(const dns::Resolver& names, std::string_view name) {
    return await(names.resolve(loop(), name, 80));
  }

  std::optional<Program> dnsmasq;

 private:
  bool start(const Address& address) {
    address_ = address;
    Words arguments{"--no-daemon",
                    "--conf-file=/dev/null",
                    "--no-resolv",
                    "--no-hosts",
                    "--bind-interfaces",
                    "--listen-address=127.0.0.1",
                    "--port=" + std::to_string(address.port()),
                    "--log-facility=-",
                    "--local=/test/",
                    "--local-ttl=600",
                    "--host-record=web.test,127.0.0.1",
                    "--host-record=dual.test,127.0.0.1,::1",
                    "--host-record=brief.test,127.0.0.1,0",
                    "--cname=www.test,web.test",
                    "--cname=brief-alias.test,www.test,0",
                    "--txt-record=text.test,hello"};
    for (int i = 1; i <= 120; ++i) {
      arguments.push_back("--host-record=big.test,127.0.1." + std::to_string(i));
    }
    dnsmasq.emplace("dnsmasq", arguments, Program::Options{.is_example = false});
    // It says that it has started only once it has bound the port.
    until([&] {
      return dnsmasq->errors().contains("started") || dnsmasq->errors().contains("failed");
    });
    return dnsmasq->errors().contains("started");
  }

  Address address_;
};
SEINE_ON_EVERY_BACKEND(Dnsmasq);

TEST_P(Dnsmasq, GivesAddressesAliasesAndSearchedNames) {
  const dns::Resolver names = resolver({.search_domains = {"other.test", "test"}});
  EXPECT_THAT(find(names, "Dual.Test."),
              UnorderedElementsAre(loopback(80), Address::parse("[::1]:80").value()));
  EXPECT_THAT(find(names, "www.test"), ElementsAre(loopback(80)));
  EXPECT_THAT(find(names, "web"), ElementsAre(loopback(80)));
}

// Pitfall: truncated answer: TCP retry.
TEST_P(Dnsmasq, GivesMoreAddressesThanADatagramHolds) {
  EXPECT_THAT(find(resolver(), "big.test"), SizeIs(120));
}

TEST_P(Dnsmasq, TellsAnUnknownHostFromARefusal) {
  const auto error_for = [&](const char* name) {
    return failure_of(resolver().resolve(loop(), name));
  };
  EXPECT_EQ(error_for("gone.test").message(),
            "resolve gone.test: unknown host: the name does not exist");
  EXPECT_EQ(error_for("text.test"), Errc::unknown_host);
  EXPECT_EQ(error_for("elsewhere.example"), Errc::resolve_failed);
}

TEST_P(Dnsmasq, IsNeededAgainOnlyForWhatHasExpired) {
  const dns::Resolver names = resolver();
  for (const char* name : {"www.test", "brief.test", "brief-alias.test"}) {
    EXPECT_THAT(find(names, name), ElementsAre(loopback(80)));
  }
  EXPECT_TRUE(names.resolve(loop(), "www.test").is_done());
  EXPECT_FALSE(names.resolve(loop(), "brief.test").is_done());
  EXPECT_FALSE(names.resolve(loop(), "brief-alias.test").is_done());
}

TEST_P(Dnsmasq, LetsABootstrapConnectByName) {
  const Channel listener = listen(server());
  const Channel channel =
      await(client().resolver(resolver()).connect("WWW.test", listener.local_address().port()));
  EXPECT_EQ(channel.remote_address(), listener.local_address());
}

}  // namespace
}  // namespace seine::test
