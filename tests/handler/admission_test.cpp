// Who gets in: subnets, the IP filter and the connection limit.

#include <seine/codec/proxy_protocol.hpp>
#include <seine/handler/connection_limit.hpp>
#include <seine/handler/ip_filter.hpp>

#include "helpers.hpp"
#include "support/log_capture.hpp"
#include "support/regex_matcher.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Address ip(std::string_view host) { return Address::parse(host, 4000).value(); }

/// Stands for a listener. What it lets in stays open until it is taken.
struct Door : EmbeddedChannel {
  template <class H, class Shared>
  static Initializer with(const Shared& shared) {
    return [shared](Pipeline& pipeline) { pipeline.add_last<H>(shared); };
  }

  explicit Door(const ConnectionLimit& limit)
      : EmbeddedChannel(with<ConnectionLimitHandler>(limit)) {}
  explicit Door(const IpFilter& filter) : EmbeddedChannel(with<IpFilterHandler>(filter)) {}

  bool admits(const Address& peer) {
    const std::size_t before = open.size();
    write_inbound(IncomingConnection{.socket = {}, .remote_address = peer});
    return count() > before;
  }

  std::size_t count() {
    run_pending_tasks();
    while (auto connection = read_inbound<IncomingConnection>()) {
      open.push_back(std::move(*connection));
    }
    return open.size();
  }

  std::deque<IncomingConnection> open;
};

TEST(Subnets, ParseAsPeopleTypeThem) {
  const std::map<std::string, std::string> cases{{"10.0.0.0/8", "10.0.0.0/8"},
                                                 {" 10.1.2.3 / 15\r\n", "10.0.0.0/15"},
                                                 {"192.0.2.7", "192.0.2.7/32"},
                                                 {"192.0.2.200/255.255.255.192", "192.0.2.192/26"},
                                                 {"192.0.2.7/0.0.0.0", "0.0.0.0/0"},
                                                 {"2001:DB8:FFFF::1/33", "2001:db8:8000::/33"},
                                                 {"[::1]", "::1/128"},
                                                 {"::/0", "::/0"},
                                                 {"::FFFF:10.1.2.3", "10.1.2.3/32"},
                                                 {"::ffff:10.1.2.3/104", "10.0.0.0/8"}};
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(Subnet::parse(text).value().to_string(), expected);
    EXPECT_EQ(Subnet::parse(text).value(), Subnet::parse(expected).value());
  }
}

TEST(Subnets, SayWhatIsWrong) {
  const std::map<std::string, std::string> cases{{"", "whole IP address"},
                                                 {"10/8", "whole IP address"},
                                                 {"localhost", "whole IP address"},
                                                 {"010.0.0.1", "whole IP address"},
                                                 {"a\nb", "\"a\\x0ab\""},
                                                 {"10.0.0.0/", "0 to 32"},
                                                 {"10.0.0.0/33", "0 to 32"},
                                                 {"10.0.0.0/-1", "0 to 32"},
                                                 {"10.0.0.0/8/8", "0 to 32"},
                                                 {"10.0.0.0/4294967304", "0 to 32"},
                                                 {"10.0.0.0/0.0.0.255", "mask"},
                                                 {"::/129", "0 to 128"},
                                                 {"::/255.0.0.0", "0 to 128"},
                                                 {"::ffff:10.0.0.0/8", "96 to 128"},
                                                 {"fe80::%1/64", "zone"}};
  for (const auto& [text, expected] : cases) {
    const Result<Subnet> subnet = Subnet::parse(text);
    ASSERT_FALSE(subnet) << text;
    EXPECT_EQ(subnet.error(), Errc::invalid_address);
    EXPECT_THAT(subnet.error().message(), HasSubstr(expected));
  }
  EXPECT_EQ(error_of([] { Subnet(ip("10.0.0.1"), 33, 64); }), Errc::invalid_argument);
  EXPECT_EQ(error_of([] { Subnet(Address::local("x"), 0, 0); }), Errc::invalid_argument);
}

TEST(Subnets, ContainTheirOwnFamilyUpToTheirEdges) {
  const std::vector<std::tuple<std::string, std::string, bool>> cases{
      {"172.16.0.0/12", "172.15.255.255", false},
      {"172.16.0.0/12", "172.16.0.0", true},
      {"172.16.0.0/12", "172.31.255.255", true},
      {"172.16.0.0/12", "172.32.0.0", false},
      {"172.16.0.0/12", "::ffff:172.16.0.1", true},
      {"172.16.0.0/12", "::172.16.0.1", false},
      {"0.0.0.0/0", "::1", false},
      {"::/0", "::ffff:10.0.0.1", false},
      {"::2/127", "::3", true},
      {"::2/127", "::4", false},
      {"fe80::/10", "fe80::1%7", true}};
  for (const auto& [subnet, host, expected] : cases) {
    EXPECT_EQ(Subnet::parse(subnet)->contains(ip(host)), expected) << subnet << ' ' << host;
  }
  EXPECT_FALSE(Subnet::parse("::/0")->contains(Address()));
}

TEST(IpRules, ParseOrSayWhyNot) {
  EXPECT_EQ(IpRule::parse(" Allow\t10.0.0.0/8\r\n").value().access, IpAccess::allow);
  EXPECT_EQ(IpRule::parse("DENY  ::1").value().access, IpAccess::deny);
  EXPECT_EQ(IpRule::parse("deny ::1").value().subnet.to_string(), "::1/128");
  EXPECT_THAT(IpRule::parse("permit ::1").error().message(), HasSubstr("allow or deny"));
  EXPECT_EQ(IpRule::parse("deny").error(), Errc::invalid_address);
  EXPECT_EQ(error_of([] { IpRule::allow("10.0.0.0/40"); }), Errc::invalid_address);
}

TEST(IpFiltering, TheFirstRuleDecidesAndAllCanBeReplaced) {
  const IpFilter filter({.rules = {IpRule::allow("10.9.9.9"), IpRule::deny("10.9.0.0/16"),
                                   IpRule::allow("10.0.0.0/8")}});
  Door door(filter);
  const auto verdicts = [&] {
    std::string text;
    for (const Address& peer : {ip("10.9.9.9"), ip("10.9.0.1"), ip("::ffff:10.9.0.1"),
                                ip("::ffff:10.1.0.1"), ip("2001:db8::1"), Address::local("x")}) {
      text += door.admits(peer) ? '+' : '-';
    }
    return text;
  };
  EXPECT_EQ(verdicts(), "+--+--");
  filter.replace({.rules = {IpRule::deny("10.1.0.0/16")}, .otherwise = IpAccess::allow});
  EXPECT_EQ(verdicts(), "+++-+-");
  filter.replace({.non_ip = IpAccess::allow});
  EXPECT_EQ(verdicts(), "-----+");
}

struct ProxiedFilter : ::testing::Test {
  void add_filter(Pipeline& pipeline) {
    pipeline.add_last<ProxiedIpFilterHandler>(filter);
    add_probe(pipeline, journal, "B").keep("error");
  }

  IpFilter filter{{.rules = {IpRule::allow("192.0.2.0/24")}}};
  Journal journal{{"read", "event", "error", "inactive"}};
};

TEST_F(ProxiedFilter, JudgesTheSourceOfTheHeaderOrElseThePeer) {
  const auto seen_after = [&](const std::string& header) {
    journal.take();
    EmbeddedChannel channel([&](Pipeline& pipeline) {
      pipeline.add_last<ProxyProtocolDecoder>();
      add_filter(pipeline);
    });
    channel.write_inbound(bytes_of("PROXY " + header + "\r\nhi"));
    EXPECT_FALSE(channel.pipeline().find<ProxiedIpFilterHandler>());
    return journal.take();
  };
  const std::string allowed = "B event ProxyHeader, B read hi";
  EXPECT_EQ(seen_after("TCP4 192.0.2.1 198.51.100.1 1 2"), allowed);
  EXPECT_EQ(seen_after("TCP4 198.51.100.1 192.0.2.1 1 2"), "B inactive");
  EXPECT_EQ(seen_after("UNKNOWN"), "B inactive");
  filter.replace({.non_ip = IpAccess::allow});
  EXPECT_EQ(seen_after("UNKNOWN"), allowed);
}

TEST_F(ProxiedFilter, JudgesAtOnceIfItIsAddedAfterTheHeader) {
  EmbeddedChannel channel([](Pipeline& pipeline) { pipeline.add_last<ProxyProtocolDecoder>(); });
  channel.write_inbound(bytes_of("PROXY TCP4 198.51.100.1 192.0.2.1 1 2\r\n"));
  add_filter(channel.pipeline());
  EXPECT_EQ(channel.channel().close_reason(), Errc::aborted);
}

TEST_F(ProxiedFilter, LetsNothingThroughWithoutAHeader) {
  EmbeddedChannel channel([&](Pipeline& pipeline) { add_filter(pipeline); });
  channel.write_inbound(bytes_of("hi"));
  EXPECT_THAT(
      journal.take(),
      ContainsPattern("^B error \\w+ got [^,]*ProxyProtocolDecoder missing.*, B inactive$"));
}

TEST(ConnectionLimits, RefuseOverTheTotalOfAllListenersUntilOneCloses) {
  with_fresh_log_budget([] {
    const LogCapture capture;
    const ConnectionLimit limit({.max_connections = 2});
    Door first(limit);
    Door second(limit);
    EXPECT_TRUE(first.admits(ip("10.0.0.1")));
    EXPECT_TRUE(second.admits(Address::local("x")));
    EXPECT_FALSE(first.admits(ip("10.0.0.2")));
    EXPECT_EQ(limit.connections(), 2U);
    EXPECT_EQ(limit.refused(), 1U);
    second.open.clear();
    EXPECT_TRUE(first.admits(ip("10.0.0.2")));
    EXPECT_THAT(
        capture.lines(),
        ElementsAre("refused a connection from 10.0.0.2:4000: option max_connections is 2"));
  });
}

TEST(ConnectionLimits, CountEachClientWithIpv6GroupedByPrefix) {
  const LogCapture capture;
  const ConnectionLimit limit(
      {.max_per_client = 1, .ipv6_prefix = 56, .when_full = WhenFull::wait});
  Door door(limit);
  const std::vector<std::pair<Address, bool>> cases{
      {ip("10.0.0.1"), true},         {ip("10.0.0.1"), false},     {ip("::ffff:10.0.0.1"), false},
      {ip("::ffff:10.0.0.2"), true},  {ip("2001:db8::1"), true},   {ip("2001:db8:0:ff::2"), false},
      {ip("2001:db8:0:100::"), true}, {Address::local("x"), true}, {Address::local("x"), true}};
  for (int round = 0; round < 2; ++round, door.open.clear()) {
    for (const auto& [peer, expected] : cases) {
      EXPECT_EQ(door.admits(peer), expected) << peer.to_string();
    }
  }
  EXPECT_EQ(limit.connections(), 0U);
}

struct FullHouse : ::testing::Test {
  FullHouse() {
    EXPECT_TRUE(first.admits(ip("10.0.0.1")));
    EXPECT_FALSE(second.admits(ip("10.0.0.2")));
    EXPECT_FALSE(second.admits(ip("10.0.0.3")));
    EXPECT_FALSE(first.admits(ip("10.0.0.4")));
  }

  ConnectionLimit limit{{.max_connections = 1, .when_full = WhenFull::wait}};
  Door first{limit};
  Door second{limit};
};

TEST_F(FullHouse, ListenersThatWaitTakeTurns) {
  Door* holder = &first;
  for (const auto& [door, host] : {std::pair(&second, "10.0.0.2"), std::pair(&first, "10.0.0.4"),
                                   std::pair(&second, "10.0.0.3")}) {
    std::thread([closed = std::move(holder->open.front())]() mutable { closed = {}; }).join();
    holder->open.clear();
    ASSERT_EQ(first.count() + second.count(), 1U);
    EXPECT_EQ(door->open.at(0).remote_address, ip(host));
    holder = door;
  }
  EXPECT_EQ(limit.connections(), 1U);
  EXPECT_EQ(limit.refused(), 0U);
}

TEST_F(FullHouse, AListenerThatClosesGivesUpItsTurn) {
  second.close();
  first.open.clear();
  EXPECT_EQ(first.count(), 1U);
}

TEST_F(FullHouse, APlaceThatAClosingListenerGotGoesToTheNext) {
  ReadPause pause = second.channel().pause_reading();
  first.open.clear();
  EXPECT_EQ(first.count() + second.count(), 0U);
  second.close();
  EXPECT_EQ(first.count(), 1U);
}

TEST_F(FullHouse, RemovalLetsEveryoneIn) {
  second.pipeline().remove<ConnectionLimitHandler>();
  EXPECT_EQ(second.count(), 2U);
  EXPECT_EQ(limit.connections(), 1U);
}

TEST(ConnectionLimits, NameABadOption) {
  const std::map<std::string, ConnectionLimitOptions> cases{
      {"max_connections", {.max_connections = 0}},
      {"max_per_client", {.max_per_client = 0}},
      {"ipv6_prefix", {.ipv6_prefix = 129}}};
  for (const auto& entry : cases) {
    const Error error = error_of([&] { ConnectionLimit{entry.second}; });
    EXPECT_EQ(error, Errc::invalid_option);
    EXPECT_THAT(error.message(), HasSubstr(entry.first));
  }
}

using Admission = SocketTest;
SEINE_ON_EVERY_BACKEND(Admission);

TEST_P(Admission, RefusedPeersAreClosedWithoutAChannel) {
  const LogCapture capture;
  const IpFilter filter({.rules = {IpRule::allow("::1")}});
  const ConnectionLimit limit({.max_per_client = 1});
  const Channel listener = listen(server().handler([=](Pipeline& pipeline) {
    pipeline.add_last<IpFilterHandler>(filter);
    pipeline.add_last<ConnectionLimitHandler>(limit);
  }));
  const auto is_refused = [&] {
    return Peer::connect(listener.local_address(), &loop()).receive_to_end().empty();
  };
  EXPECT_TRUE(is_refused());
  filter.replace({.rules = {IpRule::allow("127.0.0.0/8")}});
  Peer peer = join(listener);
  EXPECT_TRUE(is_refused());
  EXPECT_TRUE(echoes(peer));
  EXPECT_EQ(children.size(), 1U);
  EXPECT_EQ(limit.refused(), 1U);
  peer.close();
  until([&] { return limit.connections() == 0; });
}

TEST_P(Admission, ClientsWaitInTheBacklogsOfListenersOnSeveralLoops) {
  const ConnectionLimit limit({.max_connections = 2, .when_full = WhenFull::wait});
  std::atomic<int> served = 0;
  EventLoopGroup group(group_options(2));
  ServerBootstrap bootstrap;
  bootstrap.group(group)
      .handler([&](Pipeline& pipeline) { pipeline.add_last<ConnectionLimitHandler>(limit); })
      .child_handler([&](Pipeline& pipeline) {
        ++served;
        pipeline.write(bytes_of("!"));
      });
  const std::array listeners{listen(bootstrap), listen(bootstrap)};
  std::vector<Peer> waiting;
  for (std::size_t i = 0; i < 12; ++i) {
    waiting.push_back(Peer::connect(listeners[i % 2].local_address(), &loop()));
  }
  // Each that is greeted leaves, which makes room for one more.
  for (int left = 0; !waiting.empty(); ++left) {
    auto greeted = waiting.end();
    until([&] {
      if (greeted == waiting.end()) {
        greeted =
            std::ranges::find_if(waiting, [](Peer& peer) { return peer.receive_some() == "!"; });
      }
      return greeted != waiting.end();
    });
    EXPECT_LE(served, left + 2);
    waiting.erase(greeted);
  }
  until([&] { return limit.connections() == 0; });
  EXPECT_EQ(limit.refused(), 0U);
}

}  // namespace
}  // namespace seine::test
