// Loops and their groups, futures, timers, watches and counters.

#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <future>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <utility>

#include <seine/seine.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

void check_group() {
  std::atomic<int> threads = 0;
  const Chooser last = [](std::span<const EventLoop> loops) { return loops.size() - 1; };
  const ThreadFactory counted = [&](std::size_t /*index*/, Runnable body) {
    ++threads;
    return std::thread(std::move(body));
  };
  const SelectStrategy strategy = [](bool has_tasks) {
    return has_tasks ? Select::poll : Select::block;
  };
  const RejectionHandler patient = retry_rejected(3, 1ms);
  const LoopOptions each{.transport = Transport::automatic,
                         .io_ratio = 70,
                         .select_strategy = strategy,
                         .max_pending_tasks = 1000,
                         .rejection_handler = patient,
                         .rebuild_after_spins = 100};
  EventLoopGroup group(LoopGroupOptions{.size = 2,
                                        .name = "frozen",
                                        .cpus = {},
                                        .chooser = last,
                                        .thread_factory = counted,
                                        .loop = each,
                                        .offload = {.max_threads = 2, .max_waiting = 8},
                                        .watchdog = {.threshold = 0s, .on_stall = {}}});
  check(group.size() == 2 && group.end() - group.begin() == 2 && group.next() == group[1]);
  check(throws(Errc::out_of_bounds, [&] { return group[2]; }));
  check(busy_wait(false) == Select::busy_wait && busy_wait(true) != Select::restart);

  const EventLoop& loop = group[0];
  check(!EventLoop::current() && !loop.in_event_loop());
  check(loop.submit([&] { return EventLoop::current() == loop && loop.in_event_loop(); }).get());
  check(loop.offload([&] { return !loop.in_event_loop(); }).get());
  check(loop.transport() != Transport::automatic && threads >= 1 && group.stats().tasks_run > 0);
  check(loop.rebuild_poller().result());

  bool hooked = false;
  loop.add_shutdown_hook([&] { hooked = true; });
  check(!loop.is_shutting_down());
  loop.shutdown_gracefully(ShutdownOptions{.quiet_period = 0s, .timeout = 10s});
  loop.termination_future().wait();
  check(hooked && loop.is_terminated());
  check(throws(Errc::rejected, [&] { loop.execute([] {}); }));
  group.shutdown_gracefully();
  check(group.termination_future().wait_for(1min));
}

void check_tasks() {
  ManualLoop loop(LoopOptions{}, OffloadOptions{});
  std::string order;
  loop.execute_tail([&] { order += "tail"; });
  loop.execute([&] { order += "one "; });
  Runnable second = [&] { order += "two "; };
  check(loop.try_execute(second) && !second && order.empty());
  check(loop.run_until([&] { return order.ends_with("tail"); }) && order == "one two tail");

  struct Visits {
    int count = 0;
  };
  ++loop.local<Visits>().count;
  check(loop.local<Visits>().count == 1);

  const OffloadPool pool({.max_threads = 1});
  check(loop.run_until(pool.submit(loop, [] { return 42; })) == 42);
  loop.poll();
  check(loop.run_until(loop.now()));
  loop.execute([&] { loop.shutdown_gracefully(); });
  loop.run();
  check(loop.is_terminated());
}

void check_futures() {
  ManualLoop loop;
  Promise<int> promise(loop);
  const Future<int> answer = promise.future();
  int heard = 0;
  answer.add_listener([&](const Result<int>& result) { heard = result.value(); });
  const Future<std::string> text = answer.then([](int value) { return std::to_string(value); });
  check(!answer.is_done() && throws(Errc::would_deadlock, [&] { return answer.get(); }));
  check(promise.set_uncancellable() && !answer.cancel());
  promise.set(42);
  check(promise.is_done() && !promise.try_set(7));
  check(loop.run_until(text) == "42" && heard == 42);

  const Promise<int> source(loop);
  check(source.future().then([](int value) { return value; }).cancel());
  check(loop.run_until([&] { return source.is_done(); }));

  const Promise<> unwanted(loop);
  check(unwanted.future().cancel() && fails_with(Errc::cancelled, unwanted.future().result()));
  const Future<> orphan = Promise<>(loop).future();
  check(fails_with(Errc::abandoned, orphan.result()));
}

void check_timers() {
  ManualLoop loop;
  const TimePoint start = loop.now();
  loop.run_until(loop.schedule(1ms, [&] { check(loop.now() >= start + 1ms); }));

  int by_rate = 0;
  int by_delay = 0;
  const Future<> rate = loop.schedule_at_fixed_rate(0ms, 1ms, [&] { ++by_rate; });
  const Future<> delay = loop.schedule_with_fixed_delay(0ms, 1ms, [&] { ++by_delay; });
  loop.run_until([&] { return by_rate >= 2 && by_delay >= 2; });
  check(rate.cancel() && delay.cancel());

  int expiries = 0;
  Timer timer;
  timer = Timer(loop, [&] { ++expiries; });
  timer.arm(1h);
  check(timer.is_armed());
  timer.cancel();
  check(!timer.is_armed());
  timer.arm_at(loop.now());
  check(loop.run_until([&] { return expiries == 1; }));
}

void check_watches() {
  std::array<NativeHandle, 2> ends{no_handle, no_handle};
  check(::pipe(ends.data()) == 0);
  const Descriptor reader(ends[0]);
  Descriptor writer(ends[1]);
  check(static_cast<bool>(reader) && !Descriptor());
  check(::write(writer.get(), "x", 1) == 1);

  ManualLoop loop;
  const Readiness input{.read = true, .write = false};
  Readiness seen;
  bool has_ended = false;
  Watch watch;
  watch = loop.watch(
      reader.get(), input, [&](Readiness ready) { seen = ready; },
      [&](const Result<void>& outcome) { has_ended = outcome.has_value(); });
  check(loop.run_until([&] { return seen == input; }));
  watch.cancel();
  check(loop.run_until([&] { return has_ended; }));
  check(::close(writer.release()) == 0 && !writer);

  int caught = 0;
  watch = loop.watch_signals({SIGUSR1}, [&](int signal) { caught = signal; });
  check(std::raise(SIGUSR1) == 0);
  check(loop.run_until([&] { return caught == SIGUSR1; }));
}

void check_stats() {
  const LoopStats one{.open_connections = 1,
                      .queued_tasks = 1,
                      .armed_timers = 1,
                      .pool_bytes = 1,
                      .ring_bytes = 1,
                      .lag = 1ms,
                      .peak_lag = 2ms,
                      .total_connections = 1,
                      .bytes_received = 1,
                      .bytes_sent = 1,
                      .tasks_run = 1,
                      .timers_fired = 1,
                      .turns = 1,
                      .stalls = 1,
                      .busy_time = 1ms};
  LoopStats two = one;
  two += one;
  check(two == one + one && two.turns == 2 && two.busy_time == 2ms && two.peak_lag == 2ms);

  const ManualLoop loop;
  const Future<> later = loop.schedule(1h, [] {});
  check(loop.stats().open_connections == 0 && later.cancel());
}

void check_watchdog() {
  std::promise<Stall> report;
  std::shared_future<Stall> reported = report.get_future().share();
  bool is_first = true;
  const auto on_stall = [&](const Stall& stall) {
    if (std::exchange(is_first, false)) report.set_value(stall);
  };
  const EventLoopGroup group({.size = 1,
                              .name = "stuck",
                              .watchdog = WatchdogOptions{.threshold = 5ms, .on_stall = on_stall}});
  group[0].submit([&] { reported.wait(); }).get();
  check(reported.get().loop == "stuck-0" && !reported.get().has_recovered);

  const Stall stall{.loop = "io-3",
                    .duration = 2s,
                    .has_recovered = false,
                    .handler = "Slow",
                    .local_address = {},
                    .remote_address = {},
                    .callback = "task"};
  check(stall.to_string().contains("io-3") && stall.to_string().contains("Slow"));
}

}  // namespace

int main() {
  check_group();
  check_tasks();
  check_futures();
  check_timers();
  check_watches();
  check_stats();
  check_watchdog();
}
