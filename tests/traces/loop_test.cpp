// The traces of loops, groups and futures.

#include <algorithm>
#include <atomic>
#include <thread>

#include "traces/replay.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

Runnable logs(Trace& trace, const char* line) {
  return [&trace, line] { trace.log(line); };
}

// L3 L4 L8 L9 L10
TEST_P(Replay, TaskOrder) {
  step(1, [&] {
    loop->schedule(200ms, logs(trace, "loop timer late"));
    loop->schedule(0ms, logs(trace, "loop timer zero_1"));
    const Future<void> dropped = loop->schedule(0ms, logs(trace, "loop timer dropped"));
    watch("dropped", dropped);
    loop->schedule(0ms, logs(trace, "loop timer zero_2"));
    dropped.cancel();
    loop->execute_tail(logs(trace, "loop tail_task"));
    loop->execute([this] {
      trace.log("loop task a");
      loop->execute(logs(trace, "loop task c"));
    });
    loop->execute([this] {
      trace.log("loop task throwing");
      boom().raise();
    });
    loop->execute(logs(trace, "loop task b"));
    trace.log("loop outer_task_end");
  });
  await("loop timer late");
  step(2, [&] {
    watch("periodic", loop->schedule_at_fixed_rate(1ms, 1ms, [this, runs = 0]() mutable {
      trace.log("loop timer periodic " + std::to_string(++runs));
      if (runs == 3) boom().raise();
    }));
  });
  await("future periodic failure boom");
  drive_for(*loop, 5ms);
}

// L8 L9
TEST_P(Replay, TaskBatches) {
  for (const int ratio : {50, 100}) {
    step(ratio / 50);
    int count = 1;
    std::promise<int> count_at_tail;
    LoopGroupOptions options = group_options();
    options.loop.io_ratio = ratio;
    const EventLoopGroup group(options);
    const EventLoop& fresh = group[0];
    fresh.execute([&] {
      for (int i = 0; i < 200; ++i) fresh.execute([&] { ++count; });
      fresh.execute_tail([&] { count_at_tail.set_value(count); });
    });
    trace.log("loop tail_task tasks_run " + std::to_string(count_at_tail.get_future().get()));
  }
}

// G1 G2 G3 L1 L5
TEST_P(Replay, GroupAndQueue) {
  std::atomic<int> threads = 0;
  int tasks_run = 0;
  LoopGroupOptions options = group_options(3);
  options.thread_factory = [&](std::size_t, Runnable body) {
    ++threads;
    return std::thread(std::move(body));
  };
  const EventLoopGroup group(options);

  step(1);
  trace.log("check threads " + std::to_string(threads));
  std::string order = "check next";
  for (int i = 0; i < 7; ++i) {
    order += ' ' + std::to_string(std::ranges::find(group, group.next()) - group.begin());
  }
  trace.log(order);

  step(2);
  group[1].submit([] {}).get();
  trace.log("check threads " + std::to_string(threads));

  step(3);
  std::promise<void> release;
  group[1].execute([released = release.get_future()] { released.wait_for(patience); });
  for (int i = 0; i < 100'000; ++i) group[1].execute([&] { ++tasks_run; });
  release.set_value();
  trace.log("check tasks_run " + std::to_string(group[1].submit([&] { return tasks_run; }).get()));
}

// F1 F2 F3 F4 F5 F6
TEST_P(Replay, PromiseListeners) {
  const auto listener = [this](const std::string& name) {
    return [this, name](const Result<void>&) { trace.log("listener " + name); };
  };
  step(1, [&] {
    Promise<void> promise(*loop);
    const Future<void> future = promise.future();
    future.add_listener([&](const Result<void>&) {
      trace.log("listener 1");
      future.add_listener(listener("4"));
      trace.log("listener 1 end");
    });
    future.add_listener([&](const Result<void>&) {
      trace.log("listener 2");
      boom().raise();
    });
    future.add_listener(listener("3"));
    promise.set();
    trace.log("check set_success_returned");
    future.add_listener(listener("5"));
    check("try_success", promise.try_set());
    check_call("set_success", [&] { promise.set(); });
  });

  std::vector<Promise<void>> chain;
  step(2, [&] {
    for (std::size_t number = 1; number <= 10; ++number) {
      chain.emplace_back(*loop).future().add_listener([&, number](const Result<void>&) {
        trace.log("listener chain " + std::to_string(number));
        if (number < chain.size()) chain[number].set();
      });
    }
    chain[0].set();
    trace.log("check set_success_returned");
  });

  step(3);
  off_loop([&] {
    Promise<void> promise(*loop);
    promise.future().add_listener([this](const Result<void>&) {
      trace.log("listener on_loop " + describe(loop->in_event_loop()));
    });
    promise.set();
  });

  step(4, [&] {
    Promise<void> promise(*loop);
    check_call("wait_pending", [&] { promise.future().get(); });
    promise.set();
    check_call("wait_finished", [&] { promise.future().get(); });
  });

  step(5, [&] {
    const Promise<void> pending(*loop);
    watch("pending", pending.future());
    check("cancel", pending.future().cancel());
    Promise<void> marked(*loop);
    marked.set_uncancellable();
    check("cancel_uncancellable", marked.future().cancel());
  });
}

// S1 S2 S3 S4 S5 X2 X4
TEST_P(Replay, GracefulShutdown) {
  trace.differs("X2, X4: the write is flushed and sent before the close", 21, 22,
                {"child A flush", "future write_a success", 21});
  if (on_io_uring()) {
    trace.differs(
        "X4: timers last until the drain ends; io_uring: that is in a later turn, whose "
        "tasks come first",
        23, 26, {24, 25, 26, 23});
  }
  trace.differs("X4", 28, 28, {"check peer_received \"a\" eof"});

  accept_unlogged({}, watching_close());
  step(1);
  loop->execute([&] {
    watch("timer", loop->schedule(1h, logs(trace, "loop timer")));
    loop->add_shutdown_hook(logs(trace, "loop shutdown_hook"));
    write("write_a", *child, "a");
    loop->shutdown_gracefully({.quiet_period = 500ms, .timeout = 5s});
    check("shutting_down", loop->is_shutting_down());
  });
  // The loop then stands still until step 2's task is queued, so its quiet period cannot run out.
  drive_until(*loop, [&] { return trace.count("loop shutdown_hook") > 0; });
  check_peer_received_to_end();
  // Or the loop would linger for it, and outlast the quiet period whether that restarts or not.
  peer->close();
  // Some of the first period must pass, to tell it from the second.
  std::this_thread::sleep_for(50ms);

  trace.log("step 2");
  const TimePoint start = loop->now();
  off_loop([&] { loop->execute(logs(trace, "loop task_in_quiet_period")); });
  loop->run();
  check("terminated", loop->is_terminated());
  check("quiet_period_restarted", std::chrono::steady_clock::now() - start >= 500ms);

  step(3);
  check_call("execute", [&] { loop->execute(logs(trace, "loop late_task")); });
}

}  // namespace
}  // namespace seine::test
