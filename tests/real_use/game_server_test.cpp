#include <chrono>
#include <csignal>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "game/tick_schedule.hpp"
#include "game/world.hpp"
#include "support/program.hpp"
#include "support/udp_peer.hpp"

namespace seine::test::game_server_test {
namespace {

using namespace std::chrono_literals;
using examples::game::Ticks;
using examples::game::TickSchedule;
using examples::game::World;
using examples::game::WorldOptions;
using ::testing::ElementsAre;
using ::testing::SizeIs;

const std::string hello = "H........";

std::string input(const std::string& token, std::uint32_t sequence, std::int8_t dx,
                  std::int8_t dy = 0) {
  Buffer datagram;
  datagram.write("I" + token).write<std::uint32_t>(sequence);
  return std::string(datagram.write<std::int8_t>(dx).write<std::int8_t>(dy).view());
}

struct Snapshot {
  explicit Snapshot(std::string_view datagram) {
    Bytes rest = Bytes::copy_of(datagram);
    EXPECT_EQ(rest.take(1), "S");
    tick = rest.read<std::uint32_t>();
    sequence = rest.read<std::uint32_t>();
    while (!rest.empty()) {
      ids.push_back(rest.read<std::uint8_t>());
      xs.push_back(rest.read<std::uint16_t>());
      ys.push_back(rest.read<std::uint16_t>());
    }
  }

  std::uint32_t tick;
  std::uint32_t sequence;
  std::vector<int> ids;
  std::vector<int> xs;
  std::vector<int> ys;
};

// The schedule and the world, without a clock.

TEST(GameSchedule, DoesNotDriftHoweverLateEachTickIs) {
  const TimePoint start(1h);
  TickSchedule schedule(start);
  TimePoint due = start;
  for (int tick = 0; tick < 60 * 3600; ++tick) due = schedule.next(due + tick % 20 * 1ms);
  EXPECT_EQ(due, start + 1h);
}

TEST(GameSchedule, MakesUpForAShortStallAndLeavesOutMostOfALongOne) {
  for (const auto& [stall, at_once] :
       {std::pair(40ms, 2), {70ms, 4}, {90ms, 4}, {3'600'001ms, 4}}) {
    TickSchedule schedule({});
    const TimePoint now(stall);
    int ticks = 0;
    TimePoint due = schedule.next(now);
    for (; due <= now; due = schedule.next(now)) ++ticks;
    EXPECT_EQ(ticks, at_once) << stall.count();
    EXPECT_EQ(due, TimePoint(Duration(std::chrono::ceil<Ticks>(stall))));
  }
}

class GameWorld : public ::testing::Test {
 protected:
  /// Gives the answer, or an empty text.
  std::string send(std::uint16_t port, const std::string& data) {
    const auto answer = world.receive({.data = Bytes::copy_of(data), .peer = loopback(port)});
    if (!answer) return "";
    EXPECT_EQ(answer->peer, loopback(port));
    return std::string(answer->data.view());
  }

  std::string token_of(std::uint16_t port) { return send(port, hello).substr(1); }
  std::string join(std::uint16_t port) { return send(port, "J" + token_of(port)).substr(2); }
  Snapshot step() { return Snapshot(world.tick().at(0).data.view()); }

  void pass(Ticks span) {
    for (; span > Ticks(0); --span) world.tick();
  }

  World world{{.max_players = 2, .timeout = 1min}};
};

TEST_F(GameWorld, MovesAPlayerInEachTickAsFarAsTheEdge) {
  send(1, input(join(1), 1, 1, -1));
  EXPECT_THAT(step().xs, ElementsAre(501));
  EXPECT_THAT(step().ys, ElementsAre(498));
  pass(Ticks(600));
  EXPECT_THAT(step().xs, ElementsAre(1000));
  EXPECT_THAT(step().ys, ElementsAre(0));
}

TEST_F(GameWorld, IgnoresStaleAndDuplicateInputsAlsoAcrossTheWrap) {
  const std::string token = join(1);
  int x = 500;
  for (const std::uint32_t newest : {5U, 0x7000'0000U, 0xe000'0000U, 0xffff'ffffU, 0U, 1U}) {
    send(1, input(token, newest, 1));
    send(1, input(token, newest, -1));
    send(1, input(token, newest - 1, -1));
    const Snapshot snapshot = step();
    EXPECT_EQ(snapshot.sequence, newest);
    EXPECT_THAT(snapshot.xs, ElementsAre(++x));
  }
}

TEST_F(GameWorld, DropsMalformedDatagrams) {
  const std::string token = join(1);
  for (const std::string& whole : {hello, "J" + token, input(token, 1, 1), "L" + token}) {
    for (std::size_t size = 0; size < whole.size(); ++size)
      EXPECT_EQ(send(1, whole.substr(0, size)), "");
    EXPECT_EQ(send(1, whole + 'x'), "");
  }
  for (const std::string& odd : {"X" + token, input(token, 1, 2), input(token, 1, 0, -128)})
    EXPECT_EQ(send(1, odd), "");
  EXPECT_EQ(step().sequence, 0U);
}

TEST_F(GameWorld, GivesAnAddressThatHasNotProvedItselfNoMoreThanItSent) {
  EXPECT_EQ(send(1, hello).size(), hello.size());
  EXPECT_EQ(send(1, "J" + token_of(2)), "");
  EXPECT_EQ(send(1, "J........"), "");
  EXPECT_EQ(send(1, input(token_of(1), 1, 1)), "");
  EXPECT_THAT(world.tick(), SizeIs(0));
}

TEST_F(GameWorld, ObeysOnlyAPlayersOwnTokenFromItsOwnAddress) {
  const std::string token = join(1);
  for (const auto& [port, used] : {std::pair(1, token_of(2)), {2, token}}) {
    send(static_cast<std::uint16_t>(port), input(used, 1, 1));
    send(static_cast<std::uint16_t>(port), "L" + used);
  }
  EXPECT_EQ(step().sequence, 0U);
}

TEST_F(GameWorld, TakesATokenForAWhileAndNotFromAnotherWorld) {
  const std::string first = token_of(1);
  const std::string second = token_of(2);
  EXPECT_FALSE(World().receive({.data = Bytes::copy_of("J" + first), .peer = loopback(1)}));
  pass(2 * World::token_period - Ticks(1));
  EXPECT_EQ(send(1, "J" + first), "W\1" + first);
  pass(Ticks(1));
  EXPECT_EQ(send(2, "J" + second), "");
  // A player keeps the token that it has joined with.
  EXPECT_EQ(send(1, "J" + token_of(1)), "W\1" + first);
  EXPECT_THAT(step().ids, ElementsAre(1));
}

TEST_F(GameWorld, DropsAPlayerWithoutANewInput) {
  const std::string lively = join(1);
  const std::string stuck = join(2);
  send(2, input(stuck, 1, 0));
  pass(1min - Ticks(1));
  send(1, input(lively, 1, 0));
  send(2, input(stuck, 1, 0));
  EXPECT_THAT(step().ids, ElementsAre(1, 2));
  EXPECT_THAT(step().ids, ElementsAre(1));
}

TEST_F(GameWorld, KeepsIdsApartAndASnapshotSmallWhenItIsFull) {
  world = World({.max_players = WorldOptions::player_limit});
  for (std::uint16_t port = 1; port < WorldOptions::player_limit; ++port) join(port);
  for (int round = 0; round < 300; ++round) send(999, "L" + join(999));
  join(1000);
  EXPECT_EQ(send(1001, "J" + token_of(1001)), "F");
  const std::vector<int> ids = step().ids;
  EXPECT_THAT(std::set(ids.begin(), ids.end()), SizeIs(WorldOptions::player_limit));
  // What IPv6 carries on any link.
  EXPECT_LE(world.tick().at(0).size(), 1232U);
}

// The program.

/// A player's socket.
class Gamer : public UdpPeer {
 public:
  explicit Gamer(const Address& server) : server_(server) {}

  void say(const std::string& data) { send(server_, data); }

  /// Gives the answer to the join.
  std::string join() {
    say(hello);
    token = await('C').substr(1);
    say("J" + token);
    return await('W');
  }

  /// The next datagram of that kind, or a refusal.
  std::string await(char kind) {
    for (;;) {
      std::string data = receive();
      if (data.starts_with(kind) || data == "F") return data;
    }
  }

  Snapshot watch_until(const std::function<bool(const Snapshot&)>& condition) {
    for (const auto end = std::chrono::steady_clock::now() + patience;
         std::chrono::steady_clock::now() < end;) {
      Snapshot snapshot(await('S'));
      if (condition(snapshot)) return snapshot;
    }
    throw std::runtime_error("the snapshot never came");
  }

  std::string token;

 private:
  Address server_;
};

class GameServer : public BackendTest {
 protected:
  static Server start(const Words& flags = {"--timeout", "60"}) {
    return {"game_server", GetParam(), flags};
  }
};
SEINE_ON_EVERY_BACKEND(GameServer);

TEST_P(GameServer, ShowsEachPlayerWhatTheOthersDo) {
  Server server = start();
  Gamer walker(server.address());
  Gamer watcher(server.address());
  walker.join();
  watcher.join();
  for (const std::string& junk : {std::string(), std::string("I"), pattern(60'000)})
    walker.say(junk);
  walker.say(input(walker.token, 2, 1));
  walker.say(input(walker.token, 1, -1));
  const Snapshot seen = watcher.watch_until([](const Snapshot& s) { return s.xs.at(0) >= 505; });
  EXPECT_THAT(seen.ids, ElementsAre(1, 2));
  EXPECT_EQ(seen.xs.at(1), 500);
  walker.watch_until([](const Snapshot& s) { return s.sequence == 2; });
  walker.say("L" + walker.token);
  watcher.watch_until([](const Snapshot& s) { return s.ids == std::vector{2}; });
  server.stop();
  EXPECT_EQ(server.errors(), "");
}

TEST_P(GameServer, SendsEveryTickAndNoneEarly) {
  for (const Words& flags : {Words{"--timeout", "60"}, Words{"--timeout", "60", "--busy-wait"}}) {
    const TimePoint before_start = std::chrono::steady_clock::now();
    const Server server = start(flags);
    Gamer gamer(server.address());
    gamer.join();
    std::uint32_t tick = Snapshot(gamer.await('S')).tick;
    for (int i = 0; i < 30; ++i) {
      ASSERT_EQ(Snapshot(gamer.await('S')).tick, ++tick);
      EXPECT_GE(std::chrono::steady_clock::now() - before_start, Duration(Ticks(tick)));
    }
  }
}

TEST_P(GameServer, SendsNoSnapshotToAnAddressThatHasNotAnsweredItsChallenge) {
  const Server server = start();
  Gamer player(server.address());
  Gamer bystander(server.address());
  player.join();
  bystander.say("J" + player.token);
  bystander.say(input(player.token, 9, 1));
  bystander.say(hello);
  EXPECT_EQ(bystander.receive().at(0), 'C');
  player.say(input(player.token, 1, 1));
  player.watch_until([](const Snapshot& s) { return s.sequence == 1 && s.xs.at(0) > 503; });
  EXPECT_FALSE(bystander.has_input());
}

TEST_P(GameServer, RefusesOneTooMany) {
  const Server server = start({"--max-players", "1", "--timeout", "60"});
  Gamer first(server.address());
  EXPECT_EQ(first.join().at(0), 'W');
  EXPECT_EQ(Gamer(server.address()).join(), "F");
}

TEST_P(GameServer, GivesASilentPlayersPlaceToAnother) {
  const Server server = start({"--max-players", "1", "--timeout", "100ms"});
  Gamer silent(server.address());
  Gamer next(server.address());
  silent.join();
  const auto end = std::chrono::steady_clock::now() + patience;
  while (next.join() == "F") {
    ASSERT_LT(std::chrono::steady_clock::now(), end);
    (void)next.has_input(10ms);
  }
  int snapshots = 0;
  for (; silent.has_input(); ++snapshots) silent.receive();
  EXPECT_EQ(snapshots, 6);
}

TEST_P(GameServer, SaysWhereItListensAndExitsWithZeroOnASignal) {
  for (const int signal : {SIGINT, SIGTERM}) {
    Server server = start({"--threads", "1"});
    server.signal(signal);
    EXPECT_EQ(server.wait(), 0);
    EXPECT_EQ(server.output(), "listening on " + server.address().to_string() + " (" +
                                   std::string(to_string(GetParam())) + ")\n");
    EXPECT_EQ(server.errors(), "");
  }
}

TEST(GameFlags, AreRefusedWithTheirCause) {
  const UdpPeer taken;
  Program("game_server", {"--port", std::to_string(taken.address().port())})
      .expect_failure("already in use");
  Program("game_server", {"--threads", "2"}).expect_failure("--threads must be 1");
  Program("game_server", {"--timeout", "0"}).expect_failure("above zero");
  for (const char* count : {"0", "201", "-1", "1x", "99999999999999999999999"})
    Program("game_server", {"--max-players", count}).expect_failure("from 1 to 200");
}

}  // namespace
}  // namespace seine::test::game_server_test
