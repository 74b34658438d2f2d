#include <seine/bootstrap/reconnector.hpp>

#include "bootstrap/per_loop.hpp"
#include "faults/sweep.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

/// A channel that is left without an owner keeps the trial from ending.
void reconnects(Trial& trial) {
  trial.start_loop();
  const Channel listener = [&] {
    const Spared set_up;
    return trial.await(trial.server(add_echo).bind(trial.host()));
  }();
  trial.track(listener);
  trial.fill_timer_heap();
  const Reconnector reconnector(trial.loop(),
                                Bootstrap().options(Trial::options()).handler([](Pipeline&) {}),
                                listener.local_address(), {.max_attempts = 20});
  const Channel first = trial.await(reconnector.when_connected());
  trial.fill_timer_heap();
  if (first.is_open()) first.pipeline().abort();
  const Channel second = trial.await(reconnector.when_connected());
  trial.fill_timer_heap();
  trial.await(reconnector.stop());
  trial.until([&] { return !second.is_open(); });
}

/// The trial's one loop stands for three.
void binds_per_loop(Trial& trial) {
  trial.start_loop();
  const EventLoop loop = trial.loop();
  const auto bind = [&trial](const detail::ChannelSetup& setup, const Endpoint& local) {
    return trial.server(add_echo).options(setup.options).bind(local);
  };
  const Future<std::vector<Channel>> bound = detail::bind_per_loop(
      std::make_shared<detail::LoopSet>(std::vector{loop, loop, loop}), {}, trial.host(), bind);
  trial.until([&] { return bound.is_done(); });
  const Spared copies_the_list;
  for (const Channel& listener : trial.value(bound.result())) trial.track(listener);
}

std::vector<Scenario> bootstrap_scenarios() {
  return {{"Reconnects", reconnects}, {"BindsPerLoop", binds_per_loop}};
}

using BootstrapAllocations = ScenarioTest;
SEINE_ON_EVERY_SCENARIO(BootstrapAllocations, bootstrap_scenarios());

TEST_P(BootstrapAllocations, MayFail) {
  const auto& [scenario, transport] = GetParam();
  expect_no_complaints(sweep(scenario, transport, allocation_faults(record(scenario, transport))));
}

}  // namespace
}  // namespace seine::test
