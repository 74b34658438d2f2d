#include <sys/eventfd.h>
#include <unistd.h>

#include <csignal>

#include "faults/scenarios.hpp"
#include "io/system.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

Descriptor readable_descriptor() {
  const Spared set_up;
  return Descriptor(::eventfd(1, 0));
}

/// From the making of the loop to a shutdown with channels open.
void loop_life(Trial& trial) {
  trial.start_bare_loop();
  const Channel listener = trial.keep_listener(trial.server(add_echo).bind(trial.host()));
  Client& client = trial.connect(listener.local_address());
  trial.await(trial.loop().rebuild_poller());
  client.channel->write(Bytes::from_static("hello"), trial.completion());
  trial.until_or_error([&] { return client.received == "hello"; });
  client.channel->write(Bytes::from_static("goodbye"), trial.completion());
  trial.shut_down_loop();
  trial.require(!client.channel->is_open() && !listener.is_open(), "a channel outlives its loop");
}

/// The descriptor stays open and ready after its watch, so an event that is left over would show.
void watch(Trial& trial) {
  trial.start_loop();
  const Descriptor ready = readable_descriptor();
  for (const Duration longest : {Duration(Duration::max()), Duration(1ms)}) {
    int calls = 0;
    int ends = 0;
    Watch watch = trial.loop().watch(
        ready.get(), {.read = true}, [&](Readiness) { ++calls; },
        [&](const Result<void>& cause) {
          ++ends;
          if (!cause) trial.report(cause.error());
        });
    trial.until_or_error([&] { return calls > 0; });
    // Each way of sleeping is a call of its own.
    if (ends == 0) trial.loop().poll(longest);
    watch.cancel();
    const int calls_before = calls;
    trial.settle();
    trial.require(ends == 1 && calls == calls_before, "the watch did not end exactly once");
  }
}

void signals(Trial& trial) {
  trial.start_loop();
  trial.afterwards([&trial] {
    trial.settle();
    trial.require(std::signal(SIGUSR1, SIG_DFL) == SIG_DFL, "the signal's action did not return");
  });
  int caught = 0;
  const Watch watch = trial.loop().watch_signals({SIGUSR1}, [&](int) { ++caught; });
  std::raise(SIGUSR1);
  trial.until_or_error([&] { return caught > 0; });
  trial.settle();
  trial.require(caught == 1, "one signal came twice");
}

/// Each task must wake a thread that sleeps without a time-out.
void threads(Trial& trial) {
  {
    const Spared set_up;
    trial.start_bare_loop();
  }
  LoopGroupOptions options{.size = 1, .loop = trial.loop_options()};
  {
    const Spared set_up;
    options.cpus = {io::allowed_cpus().front()};
  }
  const EventLoopGroup group(options);
  const auto has_run = [&](const Future<void>& task) {
    while (!task.is_done()) std::this_thread::yield();
    // A loop that cannot start says why as it terminates.
    if (group[0].is_shutting_down()) trial.await(group[0].termination_future());
    trial.value(task.result());
  };
  for (int i = 0; i < 3; ++i) {
    has_run(group[0].submit([] {}));
    ::usleep(200);
  }
}

}  // namespace

std::vector<Scenario> loop_scenarios() {
  return {{"LoopLife", loop_life}, {"Watch", watch}, {"Signals", signals}, {"Threads", threads}};
}

}  // namespace seine::test
