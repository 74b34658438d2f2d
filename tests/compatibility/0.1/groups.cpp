// Several channels together: groups, links and relays.

#include <chrono>
#include <string>
#include <utility>

#include <seine/seine.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

struct Echo : InboundHandler<Bytes> {
  void channel_read(Context& ctx, Bytes data) override { ctx.write(std::move(data)); }
};

struct Inbox : InboundHandler<Bytes> {
  void channel_read(Context& /*ctx*/, Bytes data) override { text += data.view(); }

  std::string text;
};

Channel dial(ManualLoop& loop, const std::string& address) {
  const auto add_inbox = [](Pipeline& p) { p.add_last<Inbox>(); };
  return loop.run_until(Bootstrap{}.group(loop).handler(add_inbox).connect(address));
}

bool receives(ManualLoop& loop, const Channel& channel, const std::string& text) {
  Inbox& inbox = *channel.pipeline().find<Inbox>();
  loop.run_until([&] { return inbox.text.size() >= text.size(); });
  return std::exchange(inbox.text, {}) == text;
}

void check_group(ManualLoop& loop) {
  const ChannelGroup room(ChannelGroupOptions{.on_slow = SlowPolicy::skip,
                                              .grace_period = 5s,
                                              .min_progress = 1000,
                                              .high_water_mark = 1 << 16,
                                              .max_pending_bytes = 1 << 20});
  check(ChannelGroupOptions().on_slow == SlowPolicy::close);
  const Channel ada = dial(loop, "local:echo");
  const Channel bob = dial(loop, "local:echo");
  check(room.add(ada) && room.add(bob) && !room.add(bob));
  check(room.size() == 2 && room.members().size() == 2 && room.is_writable());
  loop.run_until(room.when_writable());

  const BroadcastOptions from_ada{
      .sender = ada, .include_sender = false, .filter = [](const Channel&) { return true; }};
  room.broadcast(Bytes::from_static("psst "), from_ada);
  const BroadcastReport report =
      loop.run_until(room.broadcast_and_report(Bytes::from_static("all")));
  check(report.sent == 2 && report.failures.empty());
  check(receives(loop, ada, "all") && receives(loop, bob, "psst all"));

  const BroadcastReport::Failure skipped{.member = bob, .error = Errc::slow_member};
  const BroadcastReport partial{.sent = 1, .failures = {skipped}};
  check(room.remove(partial.failures[0].member) && !room.contains(bob));
  loop.run_until(room.close());
  check(!ada.is_open() && bob.is_open());

  const ChannelGroup aborted;
  aborted.add(bob);
  loop.run_until(aborted.abort());
  check(bob.close_reason() == Errc::aborted);

  const ChannelGroup drained;
  const Channel eve = dial(loop, "local:echo");
  drained.add(eve);
  loop.run_until(drained.drain(1min));
  check(!eve.is_open());
}

void check_link(ManualLoop& loop) {
  const Channel source = dial(loop, "local:echo");
  const Channel sink = dial(loop, "local:echo");
  ChannelLink link;
  link = ChannelLink(source, sink);
  check(sink.pipeline().context<Inbox>().set_held_bytes(sink.options().high_water_mark + 1));
  check(loop.run_until([&] { return source.pipeline().is_reading_paused(); }));
  link.reset();
  check(loop.run_until([&] { return !source.pipeline().is_reading_paused(); }));
}

void check_relay(ManualLoop& loop) {
  const auto forward = [](Pipeline& client) {
    const Relay relay;
    relay.attach(client);
    const auto attach = [relay](Pipeline& upstream) { relay.attach(upstream); };
    static_cast<void>(Bootstrap{}.group(client.loop()).handler(attach).connect("local:echo"));
  };
  loop.run_until(ServerBootstrap{}.group(loop).child_handler(forward).bind("local:proxy"));
  const Channel channel = dial(loop, "local:proxy");
  channel.write(Bytes::from_static("through"));
  check(receives(loop, channel, "through"));
  channel.shutdown_output();
  loop.run_until(channel.close_future());
  check(channel.close_reason() == Errc::end_of_stream);
}

void check_all() {
  ManualLoop loop;
  const auto add_echo = [](Pipeline& p) { p.add_last<Echo>(); };
  loop.run_until(ServerBootstrap{}.group(loop).child_handler(add_echo).bind("local:echo"));
  check_group(loop);
  check_link(loop);
  check_relay(loop);
}

}  // namespace

int main() { check_all(); }
