// The story of docs/simulation.md.

#include "simulator/fixture.hpp"

namespace seine::test {
namespace {

using ::testing::HasSubstr;

void subscribe(const EventLoop& loop);

struct Subscriber : Handler {
  void channel_inactive(Context& ctx) override {
    ctx.loop().schedule(1s, [loop = ctx.loop()] { subscribe(loop); });
  }
};

void subscribe(const EventLoop& loop) {
  (void)Bootstrap{}
      .group(loop)
      .handler([](Pipeline& p) { p.add_last<Subscriber>(); })
      .connect("feed", 7000);
}

void subscribe_for_good(SimulatedHost& client) {
  client.keep(Reconnector(client.loops(), Bootstrap{}.handler([](Pipeline&) {}),
                          Endpoint::parse("feed:7000").value()));
}

void comes_back_after_a_reset(std::uint64_t seed,
                              const std::function<void(SimulatedHost&)>& start) {
  Simulation simulation({.seed = seed});
  SimulatedHost& feed = simulation.add_host("feed");
  SimulatedHost& client = simulation.add_host("client");
  ServerBootstrap{}.group(feed.loops()).child_handler([](Pipeline&) {}).bind("0.0.0.0", 7000).get();
  start(client);
  simulation.run_for(1s);

  simulation.set_faults({.refusals = 0.05});
  simulation.reset_connections(feed, client);
  simulation.run_until([&] { return feed.loops().stats().total_connections == 2; });
}

void run_flaky(std::uint64_t seed) {
  comes_back_after_a_reset(seed, [](SimulatedHost& client) { subscribe(client.loops()[0]); });
}

TEST(FlakyReconnect, IsFoundByASeedThatReplaysIt) {
  std::uint64_t last = 0;
  ::testing::internal::CaptureStderr();
  const std::string error =
      thrown_by([&] { for_each_seed({}, [&](std::uint64_t seed) { run_flaky(last = seed); }); });
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              HasSubstr("SEINE_SEED=" + std::to_string(last) + ','));
  EXPECT_GT(last, 1U);
  EXPECT_THAT(error, HasSubstr("nothing is left to happen"));
  EXPECT_EQ(thrown_by([&] { run_flaky(last); }), error);
}

TEST(FlakyReconnect, IsMendedByAReconnector) {
  EXPECT_NO_THROW(for_each_seed({.count = 200}, [](std::uint64_t seed) {
    comes_back_after_a_reset(seed, subscribe_for_good);
  }));
}

}  // namespace
}  // namespace seine::test
