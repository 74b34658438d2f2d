#include <gtest/gtest.h>

#include "simulation/conversation.hpp"

namespace seine::test {
namespace {

TEST(Trials, FrameServer) {
  run_trials(1000, [](Trial& trial) { converse(trial, {}); });
}

/// As examples/tcp_proxy.cpp, but the sides may be on different loops.
void relay(Trial& trial, SimulatedHost& host, const Conversation& conversation, Pipeline& client) {
  WatchRules rules = conversation.rules(0);
  rules.may_shut_output = false;
  const Relay relay;
  trial.watch(client, rules);
  relay.attach(client);
  trial.track("the proxy's connect", Bootstrap{}
                                         .group(host.loops())
                                         .options(trial.draw_options())
                                         .handler([&trial, relay, rules](Pipeline& server) {
                                           trial.watch(server, rules);
                                           relay.attach(server);
                                         })
                                         .connect("server", conversation.port));
}

void add_proxy(Trial& trial, const std::vector<Conversation*>& conversations) {
  trial.add_host("proxy", [&](SimulatedHost& host) {
    for (const Conversation* conversation : conversations) {
      listen(trial, host, conversation->port,
             [&, conversation](Pipeline& client) { relay(trial, host, *conversation, client); });
    }
  });
}

TEST(Trials, Proxy) {
  run_trials(500, [](Trial& trial) { converse(trial, {.add_proxy = add_proxy}); });
}

}  // namespace
}  // namespace seine::test
