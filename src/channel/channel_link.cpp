// No wake-up is lost, since both ends do the same thing: under the link's mutex, they make the
// pause agree with the sink's writability. An event follows each turn to writable, so the last to
// take the mutex has seen it.

#include "seine/channel/channel_link.hpp"

#include <mutex>
#include <set>

#include "base/ordinal.hpp"
#include "channel/channel_core.hpp"
#include "seine/channel/events.hpp"

namespace seine {

/// Any thread. Its calls run no handler.
class detail::LinkState {
 public:
  LinkState(Channel from, Channel to) : source(std::move(from)), sink(std::move(to)) {}

  void update() {
    const std::scoped_lock lock(mutex_);
    if (ended_ || sink.is_writable()) {
      pause_.reset();
    } else if (!pause_) {
      pause_ = source.pause_reading();
    }
  }

  void end() noexcept {
    const std::scoped_lock lock(mutex_);
    ended_ = true;
    pause_.reset();
  }

  const Channel source;
  const Channel sink;
  const std::uint64_t ordinal = next_ordinal();

 private:
  std::mutex mutex_;
  ReadPause pause_;
  bool ended_ = false;
};

namespace {

using Link = std::shared_ptr<detail::LinkState>;

struct IsOlder {
  bool operator()(const Link& one, const Link& other) const noexcept {
    return one->ordinal < other->ordinal;
  }
};

/// One handler serves all the links of a channel, so that they do not lengthen its pipeline.
template <class Base>
class LinkEnd : public Base {
 public:
  using Emits = Types<>;

  void handler_removed(Context& /*ctx*/) override { end_all(); }

  void end_all() noexcept {
    for (const Link& link : std::exchange(links, {})) link->end();
  }

  std::set<Link, IsOlder> links;
};

/// Writes from another loop make the sink unwritable at once, but a busy sink fires its event late.
/// So the source looks for itself after each read.
class LinkSource final : public LinkEnd<InboundHandler<Bytes, Message>> {
 public:
  void channel_read(Context& ctx, Bytes data) override {
    ctx.fire_channel_read(std::move(data));
    check_sinks();
  }

  void channel_read(Context& ctx, Message message) override {
    ctx.fire_channel_read(std::move(message));
    check_sinks();
  }

 private:
  void check_sinks() {
    for (const Link& link : links) {
      if (!link->sink.is_writable()) link->update();
    }
  }
};

class LinkSink final : public LinkEnd<Handler> {
 public:
  void channel_writability_changed(Context& ctx) override {
    for (const Link& link : links) link->update();
    ctx.fire_channel_writability_changed();
  }

  void user_event_triggered(Context& ctx, Message event) override {
    if (event.is<OutputShutdown>()) end_all();
    ctx.fire_user_event_triggered(std::move(event));
  }
};

template <class End>
void join(const Channel& channel, const Link& link) {
  detail::core_of(channel).run_in_order([link](detail::ChannelCore& core, bool on_loop) {
    if (!on_loop || !core.is_open()) return link->end();
    // Such a sink stays unwritable, and no event will follow.
    if (std::is_same_v<End, LinkSink> && core.has_output_ended()) return link->end();
    End* end = core.pipeline().find<End>();
    (end ? *end : core.pipeline().add_first<End>()).links.insert(link);
    link->update();
  });
}

template <class End>
void leave(const Channel& channel, const Link& link) {
  if (!channel.is_open()) return;
  detail::core_of(channel).run_in_order([link](detail::ChannelCore& core, bool on_loop) {
    End* end = on_loop ? core.pipeline().find<End>() : nullptr;
    if (!end) return;
    end->links.erase(link);
    if (end->links.empty()) core.pipeline().remove<End>();
  });
}

}  // namespace

ChannelLink::ChannelLink(const Channel& source, const Channel& sink)
    : state_(std::make_shared<detail::LinkState>(source, sink)) {
  join<LinkSink>(sink, state_);
  join<LinkSource>(source, state_);
}

void ChannelLink::reset() noexcept {
  const Link link = std::move(state_);
  if (!link) return;
  link->end();
  leave<LinkSource>(link->source, link);
  leave<LinkSink>(link->sink, link);
}

}  // namespace seine
