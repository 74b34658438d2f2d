#include "simulation/trial.hpp"

#include <bit>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>

#include "simulation/heap.hpp"
#include "simulation/meddler.hpp"

namespace seine::test {
namespace {

constexpr std::size_t largest_payload = std::size_t{4} << 20;
constexpr std::size_t payload_offsets = 65521;

/// Each fault is left out of half of the trials, so that no frequent one hides the others.
Faults draw_faults(Trial& trial) {
  const auto rate = [&](double most) {
    return trial.chance(0.5) ? most * static_cast<double>(trial.up_to(1000)) / 1000 : 0;
  };
  const auto period = [&] { return trial.chance(0.3) ? trial.span : Duration(); };
  return {.resets = rate(0.1),
          .refusals = rate(0.3),
          .failed_lookups = rate(0.2),
          .datagram_loss = rate(0.5),
          .datagram_duplication = rate(0.5),
          .datagram_reordering = rate(0.5),
          .partition_every = period(),
          .max_partition = trial.up_to(2000s),
          .crash_every = period(),
          .max_downtime = trial.up_to(100s)};
}

NetworkOptions draw_network(Trial& trial) {
  const auto rate = [&] {
    return trial.chance(0.3) ? 0 : static_cast<double>(trial.up_to(60)) / 100;
  };
  return {.latency = trial.up_to(10ms),
          .jitter = trial.up_to(5ms),
          .bandwidth = trial.chance(0.5) ? 0 : trial.socket_buffer * (100 + trial.up_to(10'000)),
          .segment_size = trial.socket_buffer / trial.random().between(1, 4),
          .socket_buffer = trial.socket_buffer,
          .short_reads = rate(),
          .short_writes = rate(),
          .late_completions = rate() / 2,
          .max_lateness = trial.up_to(5ms)};
}

std::uint64_t run_trial(std::uint64_t seed, const std::function<void(Trial&)>& scenario) {
  Trial trial(seed);
  scenario(trial);
  trial.finish();
  return trial.simulation().fingerprint();
}

}  // namespace

Ticket::Ticket(Trial& trial, const char* what)
    : trial_(&trial), what_(what), number_(trial.tickets_made_++) {
  trial.open_tickets_.emplace(number_, what);
}

void Ticket::end() const {
  if (trial_->open_tickets_.erase(number_) == 0) {
    trial_->require(false, std::string(what_) + " ends only once");
  }
}

Trial::Trial(std::uint64_t seed)
    : simulation_({.seed = seed, .max_wait = 3h}),
      is_calm(chance(0.35)),
      span(1ms + up_to(500ms)),
      socket_buffer(std::size_t{512} << random().between(0, chance(0.1) ? 8 : 5)) {
  simulation_.set_network(draw_network(*this));
  if (!is_calm) simulation_.set_faults(draw_faults(*this));
  simulation_.after(span, [this] { simulation_.set_faults({}); });
  meddler_ = std::make_unique<Meddler>(*this);
  simulation_.note(is_calm ? "a calm trial" : "a stormy trial");
}

Trial::~Trial() = default;

std::size_t Trial::up_to(std::size_t most) noexcept {
  const std::uint64_t bits = random().between(0, static_cast<std::uint64_t>(std::bit_width(most)));
  return random().between(0, most >> bits);
}

Duration Trial::up_to(Duration most) noexcept {
  return random().between(Duration(), most / (1 << random().between(0, 10)));
}

ChannelOptions Trial::draw_options() {
  const std::size_t high_mark = 1 + up_to(socket_buffer);
  ChannelOptions options{.socket = {.keep_alive = true,
                                    .keep_alive_idle = 300s,
                                    .keep_alive_interval = 100s,
                                    .keep_alive_probes = 2},
                         .low_water_mark = 1 + up_to(high_mark - 1),
                         .high_water_mark = high_mark};
  if (chance(0.3)) options.max_read_size = socket_buffer / random().between(1, 8);
  if (!is_calm && chance(0.1)) options.max_pending_bytes = high_mark + up_to(4 * socket_buffer);
  if (!is_calm && chance(0.1)) options.close_timeout = 1ms + up_to(1s);
  if (!is_calm && chance(0.1)) options.linger_timeout = {};
  return options;
}

std::size_t Trial::pending_limit(std::size_t largest, std::size_t messages) const {
  // Past its mark, it may yet read what its socket and its back end hold, in this turn and the
  // next.
  constexpr std::size_t overhead = 3 * 96;
  return 6 * socket_buffer + 2 * largest + overhead * messages;
}

SimulatedHost& Trial::add_host(std::string_view name, std::function<void(SimulatedHost&)> program) {
  SimulatedHost& host = *hosts_.emplace_back(&simulation_.add_host(
      name, {.program = std::move(program), .group = {.size = random().between(1, 2)}}));
  simulation_.run_until([this] { return binds_under_way_ == 0; });
  return host;
}

void Trial::track_bind(const Future<Channel>& bound) {
  ++binds_under_way_;
  bound.add_listener([this, ticket = Ticket(*this, "a bind")](const Result<Channel>& outcome) {
    ticket.end();
    --binds_under_way_;
    if (!outcome) allow_unless_calm(outcome.error());
  });
}

void Trial::some_time(Runnable action) {
  simulation_.after(up_to(span),
                    [ticket = Ticket(*this, "an action"), action = std::move(action)]() mutable {
                      action();
                      ticket.end();
                    });
}

std::shared_ptr<const Watched> Trial::watch(Pipeline& pipeline, const WatchRules& rules) {
  return meddler_->watch(pipeline, rules);
}

void Trial::require(bool holds, std::string_view rule) {
  if (!holds) simulation_.fail("this does not hold: " + std::string(rule));
}

void Trial::forbid_drop(const Error& error) {
  require(error != Errc::abandoned, "no promise or completion is dropped");
}

void Trial::allow_unless_calm(const Error& error) {
  forbid_drop(error);
  simulation_.note("error: " + error.code().message());
  if (is_calm) require(false, "nothing fails in a calm trial, but: " + error.message());
}

Completion Trial::completion(const char* what, std::function<void(const Result<void>&)> then) {
  return [this, ticket = Ticket(*this, what), then = std::move(then)](const Result<void>& outcome) {
    ticket.end();
    if (!outcome) forbid_drop(outcome.error());
    if (then) then(outcome);
  };
}

void Trial::settle() {
  try {
    // What is still on the wire may yet open a channel.
    do {
      simulation_.run_until([&] { return open_tickets_.empty(); });
      simulation_.run_for(span + 1s);
    } while (!open_tickets_.empty());
  } catch (const Exception& stuck) {
    if (stuck.error() == Errc::illegal_state) throw;
    std::string text = std::string(stuck.what()) + ". These have not ended:";
    for (const auto& [number, what] : open_tickets_) text.append("\n  ").append(what);
    throw std::runtime_error(text);
  }
}

void Trial::finish() {
  settle();
  for (SimulatedHost* host : hosts_) host->loops().shutdown_gracefully();
  for (SimulatedHost* host : hosts_) {
    // Again, since one that was down may have started meanwhile.
    host->loops().shutdown_gracefully().get();
    require(host->open_sockets() == 0, "no socket is left open");
  }
  // It drops what they keep.
  for (SimulatedHost* host : hosts_) host->crash();
  require(open_tickets_.empty(), "a shutdown leaves nothing pending");
  for (Runnable& check : final_checks_) check();
  simulation_.run_for({});
}

void run_trials(std::uint64_t seeds, const std::function<void(Trial&)>& scenario) {
  // Faults cause warnings, which only a timeline needs.
  if (!std::getenv("SEINE_TIMELINE")) set_log_sink([](LogLevel, std::string_view) {});
  for_each_seed({.count = seeds}, [&](std::uint64_t seed) {
    std::size_t before = live_heap_bytes();
    const std::uint64_t fingerprint = run_trial(seed, scenario);
    // What is made on first use stays, so only growth that goes on is a leak.
    bool checks_replay = seed % 32 == 0;
    for (int repeats = 0; std::exchange(checks_replay, false) || live_heap_bytes() > before;
         ++repeats) {
      if (repeats == 3) {
        throw std::runtime_error("each run leaks " + std::to_string(live_heap_bytes() - before) +
                                 " bytes");
      }
      before = live_heap_bytes();
      if (run_trial(seed, scenario) != fingerprint) throw std::runtime_error("it does not replay");
    }
  });
}

Bytes payload(std::uint64_t key, std::size_t size) {
  static const std::string noise = [] {
    std::string bytes(largest_payload + payload_offsets, '\0');
    SeededRandom random(1);
    for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
      const std::uint64_t bits = random.next();
      std::memcpy(&bytes[at], &bits, 8);
    }
    return bytes;
  }();
  if (size > largest_payload) throw std::length_error("the payload is too large");
  // A copy, so that a sanitizer sees it if it is used after it was freed.
  return Bytes::copy_of(
      std::string_view(noise).substr(SeededRandom(key).next() % payload_offsets, size));
}

}  // namespace seine::test
