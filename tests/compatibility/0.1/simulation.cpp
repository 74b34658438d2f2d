// The network simulator and its seeds.

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <seine/seine.hpp>
#include <seine/testing.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

struct Echo : InboundHandler<Bytes> {
  void channel_read(Context& ctx, Bytes data) override { ctx.write(std::move(data)); }
  void exception_caught(Context& ctx, const Error& /*error*/) override { ctx.close(); }
};

struct Inbox : InboundHandler<Bytes> {
  explicit Inbox(std::string& into) : text(into) {}

  void channel_read(Context& /*ctx*/, Bytes data) override { text += data.view(); }
  void exception_caught(Context& ctx, const Error& /*error*/) override { ctx.close(); }

  std::string& text;
};

void serve_echo(SimulatedHost& host) {
  const auto add_echo = [](Pipeline& p) { p.add_last<Echo>(); };
  host.keep(ServerBootstrap{}.group(host.loops()).child_handler(add_echo).bind("0.0.0.0", 7));
}

std::uint64_t run_network(std::uint64_t seed, IoStyle style) {
  const NetworkOptions network{.latency = 10ms,
                               .jitter = 1ms,
                               .bandwidth = 1'000'000,
                               .segment_size = 1400,
                               .socket_buffer = 65536,
                               .short_reads = 0.2,
                               .short_writes = 0.2,
                               .late_completions = 0.1,
                               .max_lateness = 1ms};
  std::string timeline;
  std::string heard;
  Simulation simulation(
      SimulationOptions{.seed = seed,
                        .network = network,
                        .faults = {},
                        .style = style,
                        .max_wait = 1h,
                        .max_events = 1'000'000,
                        .timeline = [&](std::string_view line) { timeline += line; }});
  SimulatedHost& server = simulation.add_host(
      "server",
      HostOptions{.program = serve_echo, .addresses = {"10.1.1.1"}, .group = {.size = 2}});
  const SimulatedHost& client = simulation.add_host("client");
  check(server.name() == "server" && server.address(7).to_string() == "10.1.1.1:7");
  simulation.set_name("alias", {server.address()});
  simulation.run_for(1s);

  const Bootstrap bootstrap =
      Bootstrap{}.group(client.loops()).handler([&](Pipeline& p) { p.add_last<Inbox>(heard); });
  const Channel channel = bootstrap.connect("alias", 7).get();
  simulation.partition(client, server);
  channel.write(Bytes::from_static("hello"));
  simulation.after(5s, [&] { simulation.heal(client, server); });
  simulation.run_until([&] { return heard == "hello"; });
  check(simulation.elapsed() >= 6s && client.open_sockets() == 1);

  simulation.reset_connections(client, server);
  channel.close_future().wait();
  server.crash();
  check(!server.is_up());
  server.restart();
  simulation.set_network({.latency = simulation.random().between(1ms, 5ms)});
  simulation.run_for(1s);
  check(bootstrap.connect("server", 7).result());

  simulation.set_faults(Faults{.resets = 0,
                               .refusals = 1,
                               .failed_lookups = 0,
                               .datagram_loss = 0,
                               .datagram_duplication = 0,
                               .datagram_reordering = 0,
                               .partition_every = 0s,
                               .max_partition = 1s,
                               .crash_every = 0s,
                               .max_downtime = 1s});
  check(fails_with(std::errc::connection_refused, bootstrap.connect("server", 7).result()));
  simulation.note("my own line");
  check(timeline.contains("my own line"));
  return simulation.fingerprint();
}

void check_failing() {
  Simulation simulation;
  simulation.after(1s, [&] { simulation.fail("my reason"); });
  std::string thrown;
  try {
    simulation.run_for(1min);
  } catch (const Exception& exception) {
    thrown = exception.what();
  }
  check(thrown.contains("my reason"));
}

void check_seeds() {
  SeededRandom random(1);
  check(random.next() == SeededRandom(1).next());
  check(random.between(5, 5) == 5 && random.chance(1) && !random.chance(0));

  int runs = 0;
  for_each_seed(
      SeedOptions{.count = 2, .has_failed = [] { return false; }}, [&](std::uint64_t seed) {
        ++runs;
        for (const IoStyle style : {IoStyle::by_seed, IoStyle::readiness, IoStyle::completion}) {
          const std::uint64_t fingerprint = run_network(seed, style);
          check(run_network(seed, style) == fingerprint);
        }
      });
  check(runs > 0);
}

}  // namespace

int main() {
  check_failing();
  check_seeds();
}
