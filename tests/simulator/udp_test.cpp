#include <numeric>
#include <set>

#include "simulator/fixture.hpp"
#include "support/probe.hpp"

namespace seine::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class SimulatedUdp : public TwoHosts {
 protected:
  struct Collect : InboundHandler<Datagram> {
    explicit Collect(SimulatedUdp& owner) : test(owner) {}
    void channel_read(Context&, Datagram datagram) override { test.got.push_back(datagram); }
    void exception_caught(Context&, const Error& error) override { test.errors.push_back(error); }
    SimulatedUdp& test;
  };

  DatagramBootstrap on(SimulatedHost& host, const DatagramOptions& options = {}) {
    return DatagramBootstrap{}
        .group(host.loops())
        .options({.datagram = options})
        .handler([this](Pipeline& pipeline) { pipeline.add_last<Collect>(*this); });
  }

  /// Sends the numbers below 1000, and gives those that arrive.
  std::vector<int> send_numbers(const Faults& faults) {
    simulation.set_network({});
    simulation.set_faults(faults);
    on(server).bind("0.0.0.0", 7).get();
    const Channel channel = on(client).connect("server", 7).get();
    for (int i = 0; i < 1000; ++i) channel.write(bytes_of(std::to_string(i)));
    simulation.run_for(1s);
    std::vector<int> numbers;
    for (const Datagram& datagram : got)
      numbers.push_back(std::stoi(std::string(datagram.data.view())));
    return numbers;
  }

  static std::vector<int> all_numbers() {
    std::vector<int> numbers(1000);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }

  std::vector<Datagram> got;
  std::vector<Error> errors;
};
SEINE_IN_BOTH_STYLES(SimulatedUdp);

TEST_P(SimulatedUdp, CarriesADatagramAndItsReply) {
  const Channel listener = on(server).bind("::", 7).get();
  const Channel channel = on(client).connect("server", 7).get();
  channel.write(bytes_of("ping"));
  simulation.run_until([&] { return got.size() == 1; });
  EXPECT_EQ(got[0].peer, channel.local_address());
  EXPECT_EQ(got[0].local, server.address(7));
  listener.write(Datagram(got[0]));
  simulation.run_until([&] { return got.size() == 2; });
  EXPECT_EQ(got[1].data, "ping");
  EXPECT_EQ(got[1].peer, server.address(7));
}

TEST_P(SimulatedUdp, KeepsAllInOrderWithoutFaults) { EXPECT_EQ(send_numbers({}), all_numbers()); }

TEST_P(SimulatedUdp, PrefersASocketWithAnAddressToAWildcard) {
  const ChannelOptions shared{.socket = {.reuse_address = true}};
  const auto is_wrong = [](Pipeline& pipeline) {
    struct Wrong : InboundHandler<Datagram> {
      void channel_read(Context&, Datagram) override { ADD_FAILURE() << "the wildcard got it"; }
    };
    pipeline.add_last<Wrong>();
  };
  on(server).options(shared).handler(is_wrong).bind("0.0.0.0", 7).get();
  on(server).options(shared).bind(server.address(7)).get();
  for (int i = 0; i < 4; ++i) on(client).connect("server", 7).get().write(bytes_of("x"));
  simulation.run_for(1s);
  EXPECT_EQ(got.size(), 4U);
}

TEST_P(SimulatedUdp, KeepsAWildcardAndLoopbackToTheirHost) {
  const Channel any = on(server).bind("0.0.0.0", 7).get();
  any.write(Datagram{.data = bytes_of("x"), .peer = any.local_address()});
  const Channel loopback = on(client).bind("127.0.0.1", 0).get();
  loopback.write(Datagram{.data = bytes_of("y"), .peer = server.address(7)});
  simulation.run_for(1s);
  ASSERT_EQ(got.size(), 1U);
  EXPECT_EQ(got[0].data, "x");
  EXPECT_THAT(errors, ElementsAre(std::errc::invalid_argument));
}

TEST_P(SimulatedUdp, LosesSome) {
  const std::vector<int> numbers = send_numbers({.datagram_loss = 0.2});
  EXPECT_NEAR(static_cast<double>(numbers.size()), 800, 50);
  EXPECT_TRUE(std::ranges::is_sorted(numbers));
}

TEST_P(SimulatedUdp, DoublesSome) {
  const std::vector<int> numbers = send_numbers({.datagram_duplication = 0.2});
  EXPECT_NEAR(static_cast<double>(numbers.size()), 1200, 50);
  EXPECT_EQ(std::set(numbers.begin(), numbers.end()).size(), 1000U);
}

TEST_P(SimulatedUdp, ReordersSome) {
  std::vector<int> numbers = send_numbers({.datagram_reordering = 0.2});
  EXPECT_FALSE(std::ranges::is_sorted(numbers));
  std::ranges::sort(numbers);
  EXPECT_EQ(numbers, all_numbers());
}

TEST_P(SimulatedUdp, DropsWhatAPartitionOrAFullSocketStops) {
  const Channel listener = on(server).bind("0.0.0.0", 7).get();
  const Channel channel = on(client).connect("server", 7).get();
  simulation.partition(client, server);
  channel.write(bytes_of("lost"));
  simulation.run_for(1s);
  simulation.heal(client, server);
  ReadPause pause = listener.pause_reading();
  for (int i = 0; i < 10; ++i) channel.write(bytes_of(std::string(60'000, 'x')));
  simulation.run_for(1s);
  pause.reset();
  simulation.run_for(1s);
  EXPECT_EQ(got.size(), 5U);
}

TEST_P(SimulatedUdp, ReportsAClosedPortAndADatagramThatIsTooLong) {
  const Channel channel = on(client).connect("server", 7).get();
  channel.write(bytes_of("anyone?"));
  simulation.run_for(1s);
  on(server, {.max_size = 4}).bind("0.0.0.0", 7).get();
  channel.write(bytes_of(std::string(65'508, 'x')));
  channel.write(bytes_of("too long"));
  simulation.run_for(1s);
  EXPECT_THAT(errors, ElementsAre(Error(std::errc::connection_refused),
                                  Error(std::errc::message_size), Error(Errc::frame_too_long)));
}

TEST_P(SimulatedUdp, GivesMulticastToMembersAndBroadcastToAll) {
  const Address group = Address::parse("239.1.1.1", 7).value();
  const Channel member = on(server).bind("0.0.0.0", 7).get();
  const Channel sender = on(client, {.broadcast = true}).bind("0.0.0.0", 7).get();
  join_group(member, {.group = group}).get();
  EXPECT_EQ(failure_of(join_group(member, {.group = group})), std::errc::address_in_use);
  const auto arrivals = [&](const Address& target) {
    got.clear();
    sender.write(Datagram{.data = bytes_of("hello"), .peer = target});
    simulation.run_for(1s);
    return got.size();
  };
  EXPECT_EQ(arrivals(group), 1U);
  EXPECT_EQ(got.at(0).local, group);
  EXPECT_EQ(arrivals(Address::parse("255.255.255.255", 7).value()), 2U);
  leave_group(member, {.group = group}).get();
  join_group(member, {.group = group, .source = server.address()}).get();
  EXPECT_EQ(arrivals(group), 0U);

  member.write(Datagram{.data = {}, .peer = Address::parse("255.255.255.255", 7).value()});
  simulation.run_for(1s);
  EXPECT_THAT(errors.at(0).message(), HasSubstr("option datagram.broadcast"));
}

}  // namespace
}  // namespace seine::test
