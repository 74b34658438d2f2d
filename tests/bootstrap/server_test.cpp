// Binding, listening, handing children to loops, and draining.

#include "bootstrap/helpers.hpp"

namespace seine::test {
namespace {

constexpr AttributeKey<std::string> label;

using Bind = BootstrapTest;
SEINE_ON_EVERY_BACKEND(Bind);

// B1
TEST_P(Bind, ThrowsWithoutAGroupOrAChildHandler) {
  const Error no_group =
      error_of([] { (void)ServerBootstrap{}.child_handler(add_echo).bind(loopback()); });
  EXPECT_EQ(no_group, Errc::illegal_state);
  EXPECT_THAT(no_group.message(), HasSubstr("group"));
  const Error no_handler =
      error_of([&] { (void)ServerBootstrap{}.group(loop()).bind(loopback()); });
  EXPECT_EQ(no_handler, Errc::illegal_state);
  EXPECT_THAT(no_handler.message(), HasSubstr("child_handler"));
}

// B3, B4, C3
TEST_P(Bind, RegistersThenBindsThenCompletesThenTurnsActive) {
  const Future<Channel> bound = noted(server().handler(journal()).bind(loopback()));
  EXPECT_THAT(events, ElementsAre("registered"));
  until_event("active");
  EXPECT_THAT(events, ElementsAre("registered", "bind", "succeeded", "active"));
  EXPECT_TRUE(bound.get().is_active());
  EXPECT_NE(bound.get().local_address().port(), 0);
}

// B3
TEST_P(Bind, PutsTheAcceptorAfterHandlersAddedOnRegistration) {
  struct AddsGate : Handler {
    void channel_registered(Context& ctx) override {
      ctx.pipeline().add_last<OnConnection>([](const IncomingConnection&) { return false; });
    }
  };
  const Channel listener = listen(server().handler([](Pipeline& p) { p.add_last<AddsGate>(); }));
  EXPECT_EQ(Peer::connect(listener.local_address(), &loop()).receive_to_end(), "");
  EXPECT_THAT(children, IsEmpty());
}

// B4
TEST_P(Bind, FailsTheFutureAndThenClosesThroughThePipeline) {
  const PeerListener taken;
  const Error error = failure_of(noted(server().handler(journal()).bind(taken.address())));
  EXPECT_EQ(error, std::errc::address_in_use);
  EXPECT_EQ(error.message(), "bind " + taken.address().to_string() + ": address already in use");
  until_event("unregistered");
  EXPECT_THAT(events, ElementsAre("registered", "bind", "failed", "close", "unregistered"));
}

// B2
TEST_P(Bind, FailsIfTheInitializerThrows) {
  const LogCapture log;
  const auto bound =
      server().handler([](Pipeline&) { throw std::runtime_error("no luck"); }).bind(loopback());
  EXPECT_THAT(failure_of(bound).message(), HasSubstr("no luck"));
}

// B2
TEST_P(Bind, FailsOnceTheGroupHasGone) {
  ServerBootstrap bootstrap = server();
  bootstrap.group(EventLoopGroup(group_options()));
  EXPECT_EQ(failure_of(bootstrap.bind(loopback())), Errc::loop_shut_down);
}

// B2, B5
TEST_P(Bind, GivesEachChannelItsOwnAttributesAndOptionsBeforeItsInitializer) {
  const auto take_label = [this](Pipeline& p) {
    events.push_back(std::exchange(*p.channel().attribute(label), "used") + ' ' +
                     std::to_string(p.channel().options().max_read_size));
  };
  const Channel listener = listen(server(take_label)
                                      .handler(take_label)
                                      .attribute(label, "parent")
                                      .options({.max_read_size = 1})
                                      .child_attribute(label, "child")
                                      .child_options({.max_read_size = 2}));
  const Peer first = join(listener);
  const Peer second = join(listener);
  EXPECT_THAT(events, ElementsAre("parent 1", "child 2", "child 2"));
}

TEST_P(Bind, TakesACopyOfTheSettings) {
  ServerBootstrap bootstrap = server();
  const Future<Channel> bound = bootstrap.bind(loopback());
  bootstrap.child_handler([](Pipeline& p) { p.abort(); });
  Peer peer = join(await(bound));
  EXPECT_TRUE(echoes(peer));
}

// F6
TEST_P(Bind, CanBeCancelledBeforeItStarts) {
  const Future<Channel> bound = server().handler(journal()).bind(loopback());
  EXPECT_TRUE(bound.cancel());
  until_event("unregistered");
  EXPECT_THAT(events, ElementsAre("registered", "close", "unregistered"));
}

// F6
TEST_P(Bind, CannotBeCancelledOnceItHasStarted) {
  struct HoldsBind : Handler {
    void bind(Context&, const Address&, Completion&& done) override { held = std::move(done); }
    Completion held;
  };
  HoldsBind* holder = nullptr;
  const Future<Channel> bound =
      server().handler([&](Pipeline& p) { holder = &p.add_last<HoldsBind>(); }).bind(loopback());
  until([&] { return static_cast<bool>(holder->held); });
  EXPECT_FALSE(bound.cancel());
  holder->held.finish(failure(std::errc::permission_denied));
  EXPECT_EQ(failure_of(bound), std::errc::permission_denied);
}

TEST_P(Bind, RefusesASecondBindAndWrites) {
  const Channel listener = listen(server());
  Promise<void> bound(loop());
  Promise<void> written(loop());
  const Future<void> second_bind = bound.future();
  const Future<void> write = written.future();
  listener.pipeline().bind(loopback(), std::move(bound));
  listener.write(Bytes::from_static("x"), std::move(written));
  EXPECT_EQ(failure_of(second_bind), Errc::illegal_state);
  EXPECT_EQ(failure_of(write), Errc::unsupported_message);
  Peer peer = join(listener);
  EXPECT_TRUE(echoes(peer));
}

// C8
TEST_P(Bind, CanTakeAPortAgainAsSoonAsItsListenerHasClosed) {
  const Channel first = listen(server());
  Peer peer = join(first);
  first.close();
  const Channel second = await(server().bind(first.local_address()));
  EXPECT_EQ(second.local_address(), first.local_address());
  EXPECT_TRUE(echoes(peer)) << "closing a listener leaves its children open";
}

TEST_P(Bind, ServesIpv6) {
  if (!has_ipv6()) GTEST_SKIP() << "no IPv6";
  const Channel listener = await(server().bind(loopback6()));
  Peer peer = join(listener);
  EXPECT_TRUE(echoes(peer));
  EXPECT_EQ(children[0].remote_address(), peer.local_address());
  EXPECT_EQ(listener.local_address().host(), "::1");
}

using Children = BootstrapTest;
SEINE_ON_EVERY_BACKEND(Children);

// B1, B5
TEST_P(Children, AreRegisteredAndActiveAndKnowTheirParentAndAddresses) {
  const Channel listener = listen(server(journal()));
  const Peer peer = join(listener);
  EXPECT_THAT(events, ElementsAre("registered", "active"));
  EXPECT_EQ(children[0].parent(), listener);
  EXPECT_EQ(children[0].local_address(), listener.local_address());
  EXPECT_EQ(children[0].remote_address(), peer.local_address());
}

// B5, X8
TEST_P(Children, GoToTheWorkerLoopsInTurnAndAreInitializedThere) {
  const EventLoopGroup workers(group_options(3));
  const Channel listener = listen(server().group(loop(), workers).child_handler([&](Pipeline& p) {
    const auto index = std::find(workers.begin(), workers.end(), *EventLoop::current());
    p.write(Bytes::copy_of(std::to_string(index - workers.begin())));
  }));
  std::string order;
  for (int i = 0; i < 6; ++i) order += Peer::connect(listener.local_address(), &loop()).receive(1);
  EXPECT_EQ(order, "012012");
}

// B5
TEST_P(Children, PassTheListenersHandlersWhichMayDropThem) {
  std::vector<Address> seen;
  const Channel listener = listen(server().handler([&](Pipeline& p) {
    p.add_last<OnConnection>([&](const IncomingConnection& connection) {
      seen.push_back(connection.remote_address);
      return seen.size() > 1;
    });
  }));
  Peer dropped = Peer::connect(listener.local_address(), &loop());
  EXPECT_EQ(dropped.receive_to_end(), "");
  const Peer admitted = join(listener);
  EXPECT_THAT(seen, ElementsAre(dropped.local_address(), admitted.local_address()));
  EXPECT_EQ(children.size(), 1U);
}

// B5
TEST_P(Children, AreClosedIfTheirLoopHasShutDown) {
  EventLoopGroup workers(group_options());
  const Channel listener = listen(server().group(loop(), workers));
  await(workers.shutdown_gracefully());
  EXPECT_EQ(Peer::connect(listener.local_address(), &loop()).receive_to_end(), "");
  EXPECT_TRUE(listener.is_open());
}

// B5, P11
TEST_P(Children, CloseAloneIfTheirInitializerThrows) {
  const LogCapture log;
  const Channel listener = listen(server([this](Pipeline& p) {
    if (children.size() == 1) throw std::runtime_error("no luck");
    add_echo(p);
  }));
  EXPECT_EQ(join(listener).receive_to_end(), "");
  Peer next = join(listener);
  EXPECT_TRUE(echoes(next));
}

using ListenerDrain = BootstrapTest;
SEINE_ON_EVERY_BACKEND(ListenerDrain);

/// Keeps `Draining`, as a handler with work under way does.
struct KeepsDraining : EchoBytes {
  void user_event_triggered(Context& ctx, Message /*event*/) override {
    ctx.write(Bytes::from_static("soon"));
  }
};

// X4
TEST_P(ListenerDrain, ClosesTheListenerAndLetsChildrenSendWhatTheyHold) {
  const Channel listener = listen(server());
  Peer peer = join(listener, 64 << 10);
  const std::string reply = pattern(8 << 20);
  children[0].write(Bytes::copy_of(reply));
  const Future<void> drained = listener.drain(patience);
  settle();
  EXPECT_FALSE(listener.is_open());
  EXPECT_FALSE(drained.is_done());
  EXPECT_TRUE(peer.receive_to_end() == reply);
  await(drained);
}

// X4
TEST_P(ListenerDrain, WaitsForAChildWithWorkUnderWay) {
  const Channel listener = listen(server([](Pipeline& p) { p.add_last<KeepsDraining>(); }));
  Peer peer = join(listener);
  const Future<void> drained = listener.drain(patience);
  EXPECT_EQ(peer.receive(4), "soon");
  EXPECT_TRUE(echoes(peer));
  EXPECT_FALSE(drained.is_done());
  children[0].close();
  await(drained);
}

// X4
TEST_P(ListenerDrain, AbortsChildrenAtItsDeadline) {
  const Channel listener = listen(server([](Pipeline& p) { p.add_last<KeepsDraining>(); }));
  const Peer peer = join(listener);
  await(listener.drain(10ms));
  EXPECT_EQ(children[0].close_reason().value(), Errc::aborted);
}

// X4
TEST_P(ListenerDrain, ReachesEveryLoopAndSparesOtherListenersChildren) {
  const EventLoopGroup workers(group_options(2));
  const ServerBootstrap bootstrap = server().group(loop(), workers).child_handler(add_echo);
  const Channel listener = listen(bootstrap);
  Peer bystander = Peer::connect(listen(bootstrap).local_address(), &loop());
  ASSERT_TRUE(echoes(bystander));
  std::vector<Peer> peers;
  for (int i = 0; i < 4; ++i) {
    ASSERT_TRUE(echoes(peers.emplace_back(Peer::connect(listener.local_address(), &loop()))));
  }
  await(listener.close());
  await(listener.drain(patience));
  for (Peer& peer : peers) EXPECT_EQ(peer.receive_to_end(), "");
  EXPECT_TRUE(echoes(bystander));
}

// X4
TEST_P(ListenerDrain, SucceedsAfterTheWorkersHaveGone) {
  EventLoopGroup workers(group_options());
  const Channel listener = listen(server().group(loop(), workers));
  await(workers.shutdown_gracefully());
  await(listener.drain(patience));
  EXPECT_FALSE(listener.is_open());
}

}  // namespace
}  // namespace seine::test
