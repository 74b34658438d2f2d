// The sides of a conversation as handlers.

#include "simulation/conversation.hpp"
#include "simulation/witness.hpp"

namespace seine::test {
namespace {

using Ending = Conversation::Ending;

/// Tells a flow if its end was a good one.
class Receiver : public InboundHandler<Bytes> {
 public:
  Receiver(Conversation& conversation, Flow& flow, std::shared_ptr<const Watched> watched)
      : conversation_(conversation), trial_(conversation.trial), flow_(flow), watched_(watched) {}

  void user_event_triggered(Context& ctx, Message event) override {
    if (const auto* ended = event.get_if<MessagesEnded>()) {
      if (ended->outcome && !has_closed_) flow_.end_well(*watched_);
      has_own_end_ = true;
    }
    ctx.fire_user_event_triggered(std::move(event));
  }

  void exception_caught(Context& ctx, const Error& error) override {
    has_failed_ = true;
    trial_.allow_unless_calm(error);
    ctx.fire_exception_caught(error);
  }

  void channel_inactive(Context& ctx) override {
    if (!has_own_end_ && !has_failed_ && ctx.channel().close_reason() == Errc::end_of_stream) {
      flow_.end_well(*watched_);
    }
    ctx.fire_channel_inactive();
  }

 protected:
  Conversation& conversation_;
  Trial& trial_;
  bool has_closed_ = false;

 private:
  Flow& flow_;
  const std::shared_ptr<const Watched> watched_;
  bool has_own_end_ = false;
  bool has_failed_ = false;
};

class Server final : public Receiver {
 public:
  explicit Server(Conversation& conversation)
      : Receiver(conversation, conversation.up, conversation.server) {}

  void channel_read(Context& ctx, Bytes message) override {
    conversation_.up.receive(message);
    if (conversation_.ending == Ending::close) return;
    conversation_.down.next();
    // A slice of what was read, as in a real echo.
    ctx.write(std::move(message), conversation_.down.completion());
  }
};

/// Writes through its `Channel` while that is writable, on the loop and off it by turns.
class Sender : public std::enable_shared_from_this<Sender> {
 public:
  Sender(Conversation& conversation, Channel channel)
      : conversation_(conversation), trial_(conversation.trial), channel_(std::move(channel)) {}

  void write_some() {
    Flow& flow = conversation_.up;
    while (!flow.is_written() && channel_.is_writable()) {
      if (trial_.chance(haste_)) return write_later();
      Bytes message = flow.next();
      channel_.write(std::move(message), flow.completion());
    }
    if (!flow.is_written() || std::exchange(has_ended_, true)) return;
    if (conversation_.ending == Ending::after_echoes) return;
    const bool closes = conversation_.ending == Ending::close;
    const Future<void> ended = closes ? channel_.close() : channel_.shutdown_output();
    ended.add_listener(
        [&trial = trial_, ticket = Ticket(trial_, "the client's end")](auto& outcome) {
          ticket.end();
          if (!outcome) trial.allow_unless_calm(outcome.error());
        });
  }

 private:
  void write_later() {
    if (std::exchange(is_planned_, true)) return;
    trial_.simulation().after(trial_.up_to(5ms), [self = shared_from_this()] {
      self->is_planned_ = false;
      self->write_some();
    });
  }

  Conversation& conversation_;
  Trial& trial_;
  const Channel channel_;
  const double haste_ = trial_.chance(0.5) ? 0.3 : 0;
  bool is_planned_ = false;
  bool has_ended_ = false;
};

class Client final : public Receiver {
 public:
  explicit Client(Conversation& conversation)
      : Receiver(conversation, conversation.down, conversation.client) {
    has_closed_ = conversation.ending == Ending::close;
  }

  void channel_active(Context& ctx) override {
    sender_ = std::make_shared<Sender>(conversation_, ctx.channel());
    sender_->write_some();
    close_if_done(ctx);
    ctx.fire_channel_active();
  }

  void channel_writability_changed(Context& ctx) override {
    if (sender_) sender_->write_some();
    ctx.fire_channel_writability_changed();
  }

  void channel_read(Context& ctx, Bytes message) override {
    conversation_.down.receive(message);
    if (const Duration deafness = std::exchange(conversation_.deafness, {}); deafness > 0s) {
      ctx.schedule(deafness, [pause = ctx.pause_reading()] {});
    }
    close_if_done(ctx);
  }

 private:
  void close_if_done(Context& ctx) {
    if (conversation_.ending != Ending::after_echoes || !conversation_.down.is_received()) return;
    has_closed_ = true;
    ctx.close(trial_.completion("the client's close"));
  }

  std::shared_ptr<Sender> sender_;
};

void call(Conversation& conversation, const EventLoop& loop, Bootstrap bootstrap,
          const Endpoint& remote) {
  Trial& trial = conversation.trial;
  const auto initializer = [&,
                            protocol = detail::core_of(bootstrap).initializer](Pipeline& pipeline) {
    protocol(pipeline);
    pipeline.add_last<Client>(conversation);
  };
  const Future<Channel> connected = bootstrap.group(loop).handler(initializer).connect(remote);
  connected.add_listener(
      [&trial, ticket = Ticket(trial, "a connect")](const Result<Channel>& made) {
        ticket.end();
        if (!made) trial.allow_unless_calm(made.error());
      });
  if (!trial.is_calm && trial.chance(0.05)) {
    trial.simulation().after(trial.up_to(20ms), [connected] { connected.cancel(); });
  }
}

}  // namespace

Speakers handlers() {
  return {.serve = [](Conversation& talk, Pipeline& pipeline) { pipeline.add_last<Server>(talk); },
          .call = call};
}

}  // namespace seine::test
