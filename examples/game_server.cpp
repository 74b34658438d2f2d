#include <csignal>
#include <stdexcept>
#include <utility>
#include <vector>

#include <seine/seine.hpp>

#include "game/tick_schedule.hpp"
#include "game/world.hpp"
#include "support/console.hpp"
#include "support/flags.hpp"

namespace {

using examples::game::World;
using examples::game::WorldOptions;

/// It runs on the thread of `main`, between ticks, so the world needs no lock.
class Inbox : public seine::InboundHandler<seine::Datagram> {
 public:
  explicit Inbox(World& world) : world_(world) {}

  void channel_read(seine::Context& ctx, seine::Datagram datagram) override {
    auto answer = world_.receive(std::move(datagram));
    if (answer && ctx.is_writable()) ctx.write(std::move(*answer));
  }

 private:
  World& world_;
};

}  // namespace

int main(int argc, char** argv) try {
  WorldOptions options;
  const examples::ServerFlags flags = examples::parse_server_flags(
      argc, argv, "Runs a small world at 60 ticks a second, for players who speak UDP.",
      {examples::count_flag("--max-players", "The most players", options.max_players,
                            WorldOptions::player_limit),
       examples::duration_flag("--timeout", "Drop a player who is silent for this long",
                               options.timeout)});
  if (flags.threads > 1) {
    throw std::invalid_argument("--threads must be 1: the main loop runs the whole game");
  }

  World world(options);
  seine::ManualLoop loop(flags.loop);
  const seine::Channel server =
      loop.run_until(seine::DatagramBootstrap{}
                         .group(loop)
                         .handler([&](seine::Pipeline& p) { p.add_last<Inbox>(world); })
                         .bind(flags.endpoint.host, flags.endpoint.port));
  const seine::Watch signals =
      loop.watch_signals({SIGINT, SIGTERM}, [&](int) { loop.shutdown_gracefully(); });

  examples::game::TickSchedule schedule(loop.now());
  examples::announce(server);
  while (loop.run_until(schedule.next(loop.now()))) {
    std::vector<seine::Datagram> snapshots = world.tick();
    // A snapshot that would have to queue is worth less than the next one.
    if (!server.is_writable()) continue;
    for (seine::Datagram& snapshot : snapshots) server.write(std::move(snapshot));
  }
  return 0;
} catch (const std::exception& error) {
  return examples::report_failure(argv[0], error);
}
