#include <seine/dns/resolver.hpp>

#include "simulator/fixture.hpp"

namespace seine::test {
namespace {

using SimulatedDns = TwoHosts;
SEINE_IN_BOTH_STYLES(SimulatedDns);

TEST_P(SimulatedDns, AResolverGivesTheSimulationsNames) {
  const dns::Resolver resolver({.servers = {"127.0.0.1:1"}});
  const EventLoop loop = client.loops()[0];
  EXPECT_THAT(resolver.resolve(loop, "server", 7).get(), ::testing::ElementsAre(server.address(7)));
  EXPECT_EQ(failure_of(resolver.resolve(loop, "db")), Errc::unknown_host);
}

}  // namespace
}  // namespace seine::test
