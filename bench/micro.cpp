// The cost of basic operations, in nanoseconds each, as the yardstick reads it. NettyMicro.java
// does the same work, but has only one kind of timer.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <utility>
#include <vector>

#include <seine/seine.hpp>

#include "support/harness.hpp"

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int operations = 500'000;
constexpr int pending_timers = 10'000;
constexpr int stages = 10;

template <class Batch>
double median_ns(Batch batch) {
  for (const auto start = Clock::now(); Clock::now() - start < 200ms;) batch();
  std::vector<double> samples(15);
  for (double& sample : samples) {
    const auto start = Clock::now();
    batch();
    sample = std::chrono::duration<double, std::nano>(Clock::now() - start).count() / operations;
  }
  return bench::median(samples);
}

template <class Operation>
double median_ns_on(const seine::EventLoop& loop, Operation operation) {
  const auto batch = [&] {
    for (int i = 0; i < operations; ++i) operation();
  };
  return median_ns([&] { loop.submit(batch).get(); });
}

/// One producer submits a task again and again. It is timed until the loop has run them all.
double cross_thread_task(const seine::EventLoop& loop) {
  struct alignas(128) {
    std::uint64_t count = 0;
  } ran;
  return median_ns([&] {
    for (int i = 0; i < operations; ++i) loop.execute([&ran] { ++ran.count; });
    loop.submit([] {}).get();
  });
}

/// A new timer is armed and cancelled. Within one turn, that reads no clock and does not touch the
/// pending ones.
double timer(const seine::EventLoop& loop) {
  return median_ns_on(loop, [&] {
    seine::Timer timer(loop, [] {});
    timer.arm(650s);
    timer.cancel();
  });
}

/// The same with a future, which any thread may cancel or wait for. It enters the heap at once.
double timer_with_future(const seine::EventLoop& loop) {
  return median_ns_on(loop, [&] { loop.schedule(650s, [] {}).cancel(); });
}

struct Note {
  const void* subject;
};

/// Each is of its own class, as in a real pipeline.
template <int Place>
struct Stage : seine::InboundHandler<Note> {
  void channel_read(seine::Context& ctx, Note note) override {
    ++seen;
    if constexpr (Place + 1 < stages) ctx.fire_channel_read(note);
  }
  std::uint64_t seen = 0;
};

/// Says nothing of what it emits, so that the stages behind it count as reachable.
struct Source : seine::Handler {};

double ten_handlers(const seine::EventLoop& loop) {
  const bench::Listener peer;
  seine::Pipeline* pipeline = nullptr;
  const auto add_stages = [&]<int... Place>(std::integer_sequence<int, Place...>) {
    (pipeline->add_last<Stage<Place>>(), ...);
  };
  const auto initialize = [&](seine::Pipeline& made) {
    pipeline = &made;
    made.add_last<Source>();
    add_stages(std::make_integer_sequence<int, stages>());
  };
  const seine::Channel channel =
      seine::Bootstrap().group(loop).handler(initialize).connect(peer.address.to_string()).get();
  const double cost = median_ns_on(loop, [&] { pipeline->fire_channel_read(Note{&peer}); });
  channel.abort().get();
  return cost;
}

}  // namespace

int main() try {
  const seine::EventLoopGroup group(1);
  const seine::EventLoop& loop = group.next();
  const double task_ns = cross_thread_task(loop);
  for (int i = 0; i < pending_timers; ++i) loop.schedule(600s + i * 10ms, [] {});
  const double timer_ns = timer(loop);
  const double schedule_ns = timer_with_future(loop);
  std::printf("{\"execute_ns\":%.2f,\"timer_ns\":%.2f,\"pipeline_ns\":%.2f,\"schedule_ns\":%.2f}\n",
              task_ns, timer_ns, ten_handlers(loop), schedule_ns);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "micro: %s\n", error.what());
  return 1;
}
