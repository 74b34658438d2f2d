#include "budgets/meter.hpp"

#include <algorithm>
#include <cstdio>
#include <map>
#include <tuple>

#include "support/coverage.hpp"

namespace seine::test {

// The linker puts these around the program's static data, which has that of Seine's libraries.
extern const std::uint32_t static_data_begin[] __asm__("__data_start");
extern const std::uint32_t static_data_end[] __asm__("_end");

namespace {

/// So many that a cost which comes only now and then is rounded up to one.
constexpr unsigned operations_in_a_run = 32;
constexpr int runs = 4;

auto work_done(const EventLoop& loop) {
  const LoopStats stats = loop.stats();
  return std::tuple(stats.bytes_received, stats.bytes_sent, stats.tasks_run, stats.timers_fired,
                    stats.open_connections);
}

unsigned& column_for(std::string_view call, Cost& cost) {
  if (call == allocation) return cost.allocations;
  if (call == locking) return cost.locks;
  return call.starts_with("request:") ? cost.submissions : cost.system_calls;
}

auto weight_of(const Cost& cost) {
  return cost.system_calls + cost.submissions + cost.allocations + cost.locks;
}

}  // namespace

std::vector<Transport> budgeted_transports() {
  std::vector<Transport> chosen = transports();
  std::erase_if(chosen, [](Transport transport) {
    return transport != Transport::epoll && transport != Transport::io_uring;
  });
  return chosen;
}

void Metered::SetUp() {
  // The most that the wrappers allow. A full queue would cost a call that real rings do not make.
  injector::ring_entries = 128;
  BackendTest::SetUp();
  if (IsSkipped()) return;
  LoopOptions options = loop_options();
  options.select_strategy = [this](bool /*has_tasks*/) {
    return sleeps_ ? Select::block : Select::poll;
  };
  loop_.emplace(options);
}

void Metered::TearDown() {
  injector::disarm();
  if (loop_) loop_->shutdown_gracefully({.timeout = {}});
  loop_.reset();
}

Channel Metered::await(const Future<Channel>& binding) {
  serve([&] { return binding.is_done(); });
  return binding.get();
}

Channel Metered::listen(const Initializer& initializer, const ChannelOptions& options) {
  return await(ServerBootstrap{}
                   .group(loop())
                   .child_options(options)
                   .child_handler(initializer)
                   .bind(loopback()));
}

Peer Metered::join(const Channel& listener, std::optional<int> receive_buffer) {
  const std::uint64_t before = loop().stats().total_connections;
  Peer peer = Peer::connect(listener.local_address(), nullptr, receive_buffer);
  serve([&] { return loop().stats().total_connections > before; });
  return peer;
}

std::vector<Peer> Metered::join_many(const Channel& listener, std::size_t count) {
  std::vector<Peer> peers;
  while (peers.size() < count) peers.push_back(join(listener));
  return peers;
}

void Metered::serve(const std::function<bool()>& is_done, bool may_sleep) {
  const auto deadline = std::chrono::system_clock::now() + patience;
  // The turns at the end that only wait stand for the loop's sleep. That is the next operation's.
  std::size_t idle_turns = 0;
  std::optional<std::size_t> calls_before;
  auto work_before = work_done(loop());
  // `poll` would enter the ring once more after each turn, which a loop with a thread does not.
  loop().run_until([&] {
    injector::disarm();
    const bool only_waited = calls_before && calls_.size() == *calls_before + 1;
    idle_turns = only_waited && work_done(loop()) == work_before ? idle_turns + 1 : 0;
    if (idle_turns > 1 && is_done()) return true;
    if (std::chrono::system_clock::now() > deadline) throw std::runtime_error("served in vain");
    sleeps_ = may_sleep && !is_done();
    calls_before = calls_.size();
    work_before = work_done(loop());
    injector::arm(nullptr, &calls_);
    return false;
  });
  calls_.resize(calls_.size() - idle_turns);
}

void Metered::serve() {
  serve([] { return true; });
}

std::string Metered::receive(Peer& peer, std::size_t count) {
  std::string bytes;
  serve([&] { return (bytes += peer.receive_some()).size() >= count; });
  return bytes;
}

void Metered::exchange(Peer& peer, std::string_view request, std::string_view reply) {
  peer.send(request);
  ASSERT_EQ(receive(peer, reply.size()), reply);
}

void Metered::count(const Operation& action) {
  injector::arm(nullptr, &calls_);
  action();
  injector::disarm();
}

void Metered::pass(Duration span, int steps) {
  for (int step = 0; step < steps; ++step) {
    injector::pass_time(span / steps);
    serve();
  }
}

Metered::Reading Metered::measure_once(const Operation& operation, unsigned times) {
  const unsigned activity = injector::activity();
  const std::vector globals(static_data_begin, static_data_end);
  calls_.clear();
  for (unsigned i = 0; i < times; ++i) operation();

  Reading reading;
  for (std::size_t i = 0; i < globals.size(); ++i) {
    if (globals[i] != static_data_begin[i]) ++reading.changed_globals;
  }
  // The injector counts in one.
  if (injector::activity() != activity) --reading.changed_globals;

  std::map<std::string_view, unsigned> totals;
  for (const Call& call : calls_) ++totals[call.name];
  for (const auto& [name, total] : totals) {
    const unsigned each = (total + times - 1) / times;
    column_for(name, reading.cost) += each;
    reading.calls += (reading.calls.empty() ? "" : ", ") + std::to_string(each) + ' ';
    reading.calls += name;
  }
  return reading;
}

Metered::Reading Metered::measure(const Operation& operation) {
  // The cheapest run, since the kernel may put off a packet, and that splits a batch.
  const auto rank = [](const Reading& run) { return weight_of(run.cost) + run.changed_globals; };
  measure_once(operation, operations_in_a_run);
  Reading best = measure_once(operation, operations_in_a_run);
  for (int run = 1; run < runs && !HasFailure(); ++run) {
    best = std::ranges::min(best, measure_once(operation, operations_in_a_run), {}, rank);
  }
  return best;
}

void Metered::expect_within(const Budget& budget, const Operation& operation) {
  const Reading reading = measure(operation);
  expect_within(budget, reading);
  // The counts of lines are globals.
  if (!counts_lines()) {
    EXPECT_EQ(reading.changed_globals, 0U) << "loops would share a cache line that they write";
  }
}

void Metered::expect_within(const Budget& budget, const Reading& reading) {
  const Cost& most = GetParam() == Transport::epoll ? budget.epoll : budget.io_uring;
  const Cost& cost = reading.cost;
  std::printf("%s costs {%u, %u, %u, %u}: %s\n",
              ::testing::UnitTest::GetInstance()->current_test_info()->name(), cost.system_calls,
              cost.submissions, cost.allocations, cost.locks, reading.calls.c_str());
  EXPECT_LE(cost.system_calls, most.system_calls);
  EXPECT_LE(cost.submissions, most.submissions);
  EXPECT_LE(cost.allocations, most.allocations);
  EXPECT_LE(cost.locks, most.locks);
}

}  // namespace seine::test
