#include "simulation/meddler.hpp"

namespace seine::test {

Meddler::Meddler(Trial& trial)
    : trial_(trial),
      eagerness_(static_cast<double>(trial.up_to(200)) / 1000),
      acts_left_(trial.random().between(0, 24)),
      harms_left_(trial.is_calm ? 0 : trial.random().between(0, 3)) {
  for (std::size_t left = trial.up_to(24); left > 0; --left) {
    trial.some_time([this] { meddle_from_outside(); });
  }
  if (!trial.is_calm && trial.chance(0.25)) trial.some_time([this] { end_a_host(); });
}

std::shared_ptr<const Watched> Meddler::watch(Pipeline& pipeline, const WatchRules& rules) {
  const auto watched = std::make_shared<Watched>(
      Watched{.trial = trial_, .meddler = *this, .channel = pipeline.channel(), .rules = rules});
  for (const auto& earlier : watched_) {
    if (const Target other = earlier.lock(); other && other->channel == watched->channel)
      watched->messages_under_way = other->messages_under_way;
  }
  watched_.push_back(watched);
  add_resident_witness(pipeline, watched);
  for (const Where end : {Where::last, Where::first}) {
    // Often several, since neighbours that go together are a case of their own.
    const std::uint64_t count = trial_.chance(0.3) ? trial_.random().between(1, 3) : 0;
    for (std::uint64_t i = 0; i < count; ++i) add_visiting_witness(pipeline, watched, end, nullptr);
  }
  trial_.track("a channel's close_future", pipeline.channel().close_future());
  return watched;
}

void Meddler::maybe_meddle(const Target& watched) {
  if (acts_left_ == 0 || !trial_.chance(eagerness_)) return;
  --acts_left_;
  trial_.simulation().note("meddles inside an event");
  meddle(watched);
}

bool Meddler::wants_a_throw(Watched& watched) {
  if (harms_left_ == 0 || !trial_.chance(eagerness_ / 20)) return false;
  --harms_left_;
  trial_.simulation().note("throws from a handler");
  return watched.is_harmed = true;
}

void Meddler::meddle_from_outside() {
  std::erase_if(watched_, [](const std::weak_ptr<Watched>& one) { return one.expired(); });
  if (watched_.empty()) return;
  const Target watched = watched_[trial_.random().between(0, watched_.size() - 1)].lock();
  if (trial_.chance(0.5)) return meddle(watched);
  Runnable task = [this, watched, posted = trial_.simulation().elapsed(),
                   ticket = Ticket(trial_, "a task")] {
    ticket.end();
    trial_.require(trial_.simulation().elapsed() - posted < 50ms, "a task wakes its loop");
    meddle(watched);
  };
  // Only a loop that has terminated refuses it.
  if (!watched->channel.loop().try_execute(task)) task();
}

void Meddler::meddle(const Target& watched) {
  if (harms_left_ > 0 && trial_.chance(0.2)) return harm(watched);
  switch (trial_.random().between(0, 7)) {
    case 0:
    case 1:
    case 2:
      return pause(watched);
    case 3:
      return read_by_hand(watched);
    case 4:
      return reconfigure(watched);
    case 5:
      trial_.simulation().note("flushes");
      return watched->channel.flush();
    default:
      return edit(watched);
  }
}

void Meddler::pause(const Target& watched) {
  const int exact = watched->channel.loop().in_event_loop() ? 1 : 0;
  // A long one passes every time-out.
  const bool is_long = !trial_.is_calm && trial_.chance(0.1);
  trial_.simulation().note("pauses");
  ReadPause pause = watched->channel.pause_reading();
  watched->pauses += exact;
  trial_.simulation().after(is_long ? Duration(100s) : trial_.up_to(100ms),
                            [this, watched, exact, pause = std::move(pause)]() mutable {
                              trial_.simulation().note("ends a pause");
                              watched->pauses -= exact;
                              pause.reset();
                            });
}

void Meddler::read_by_hand(const Target& watched) {
  if (!watched->rules.may_read_by_hand) return;
  trial_.simulation().note("turns auto_read off");
  const Channel channel = watched->channel;
  channel.set_auto_read(false);
  const Duration length = trial_.up_to(100ms);
  trial_.simulation().after(length / 2, [channel] { channel.read(); });
  trial_.simulation().after(length, [channel] { channel.set_auto_read(true); });
}

void Meddler::edit(const Target& watched) {
  const auto change = [this, watched](Pipeline& pipeline) {
    const std::vector<Context*>& visitors = watched->visitors;
    Context* const other =
        visitors.empty() ? nullptr : visitors[trial_.random().between(0, visitors.size() - 1)];
    if (other && trial_.chance(0.2)) {
      // An event that is inside one of them then gets to another that has gone too.
      trial_.simulation().note("removes all its visitors");
      while (!visitors.empty())
        pipeline.remove(*visitors[trial_.random().between(0, visitors.size() - 1)]);
      return;
    }
    if (other && trial_.chance(0.3)) {
      trial_.simulation().note("removes a handler");
      return pipeline.remove(*other);
    }
    trial_.simulation().note("adds a handler");
    add_visiting_witness(pipeline, watched, Where(trial_.random().between(0, other ? 4 : 1)),
                         other);
  };
  const Future<void> edited = watched->channel.edit_pipeline(change);
  edited.add_listener([this, watched, ticket = Ticket(trial_, "an edit")](const Result<>& outcome) {
    ticket.end();
    trial_.require(outcome || !watched->channel.is_open(), "an open channel can be edited");
  });
}

void Meddler::reconfigure(const Target& watched) {
  trial_.simulation().note("changes the options");
  const ChannelOptions drawn = trial_.draw_options();
  trial_.track("a change of options", watched->channel.configure([drawn](ChannelOptions& options) {
    options.low_water_mark = drawn.low_water_mark;
    options.high_water_mark = drawn.high_water_mark;
    options.max_read_size = drawn.max_read_size;
  }));
}

void Meddler::harm(const Target& watched) {
  --harms_left_;
  watched->is_harmed = true;
  const Channel& channel = watched->channel;
  const auto act = [&](const char* what, auto call) {
    trial_.simulation().note(what);
    trial_.track(what, call());
  };
  switch (trial_.random().between(0, watched->rules.may_shut_output ? 3 : 2)) {
    case 0:
      return act("a close", [&] { return channel.close(); });
    case 1:
      return act("an abort", [&] { return channel.abort(); });
    case 2:
      return act("a drain", [&] { return channel.drain(trial_.up_to(10s)); });
    default:
      return act("a shutdown of the output", [&] { return channel.shutdown_output(); });
  }
}

void Meddler::end_a_host() {
  const std::vector<SimulatedHost*>& hosts = trial_.hosts();
  if (hosts.empty()) return;
  SimulatedHost& host = *hosts[trial_.random().between(0, hosts.size() - 1)];
  if (trial_.chance(0.2)) return host.crash();
  trial_.simulation().note("shuts " + host.name() + " down");
  trial_.track("a shutdown", host.loops().shutdown_gracefully({.timeout = trial_.up_to(15s)}));
}

}  // namespace seine::test
