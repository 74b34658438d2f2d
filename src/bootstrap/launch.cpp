#include "bootstrap/launch.hpp"

namespace seine::detail {

ChannelSetup ChannelSetup::adopting(Descriptor socket) const {
  ChannelSetup copy = *this;
  copy.socket_source.factory = [owned = std::make_shared<Descriptor>(std::move(socket))](
                                   const Address&) { return std::move(*owned); };
  return copy;
}

Result<void> initialize(ChannelCore& channel, const ChannelSetup& setup) {
  return channel.initialize([&setup](Pipeline& pipeline) {
    for (const auto& set_attribute : setup.attributes) set_attribute(pipeline.channel());
    if (setup.initializer) setup.initializer(pipeline);
  });
}

/// Passes a cancel on to the channel. A listener would do, but would count as seeing a failure.
class Launch::State final : public FutureState<Channel> {
 public:
  using FutureState::FutureState;

  /// Loop-only.
  std::weak_ptr<Launch> launch;

 private:
  void on_cancelled() override {
    loop()->post([this, self = shared_from_this()] {
      if (const std::shared_ptr<Launch> owner = launch.lock()) owner->give_up(Errc::cancelled);
    });
  }
};

Launch::Launch(const char* verb, const ChannelSetup& setup, Result<Endpoint> target)
    : setup_(setup),
      loop_(setup.loops->next()),
      state_(std::make_shared<State>(loop_)),
      promise_(state_),
      verb_(verb),
      target_(std::move(target)) {}

Future<Channel> Launch::start() {
  Future<Channel> future = promise_.future();
  Result<void> valid = target_ ? validate(setup_.options) : failure(target_.error());
  if (valid) valid = validate_more();
  if (!valid) {
    give_up(with_target(valid.error()));
  } else if (loop_.in_event_loop()) {
    open_channel();
  } else if (!loop_.core()->post([self = shared_from_this()] { self->open_channel(); })) {
    give_up(with_target(Errc::loop_shut_down));
  }
  return future;
}

void Launch::open_channel() {
  if (promise_.is_done()) return;
  if (loop_.is_shutting_down()) return give_up(with_target(Errc::loop_shut_down));
  ChannelCore& channel = make_channel();
  channel_.emplace(channel);
  state_->launch = weak_from_this();
  if (const Result<void> ready = initialize(channel, setup_); !ready) {
    return give_up(with_target(ready.error()));
  }
  if (!target().host_name().empty()) return resolve();
  addresses_ = {target().address()};
  try_next_soon();
}

void Launch::resolve() try {
  const Future<std::vector<Address>> found =
      (setup_.resolver ? setup_.resolver : resolve_with_system)(loop_, target().host_name(),
                                                                target().port());
  // A resolver may take long, and its future may belong to any loop.
  channel_->close_future().add_listener([weak = weak_from_this(), found](const Result<void>&) {
    if (const auto self = weak.lock(); self && self->addresses_.empty()) {
      self->promise_.try_set(failure(self->with_target(*self->channel_->close_reason())));
      found.cancel();
    }
  });
  found.add_listener([self = shared_from_this()](const Result<std::vector<Address>>& addresses) {
    self->loop_.core()->post([self, addresses] {
      if (!addresses) return self->give_up(self->with_target(addresses.error()));
      if (addresses->empty()) return self->give_up(self->with_target(Errc::unknown_host));
      self->addresses_ = *addresses;
      self->try_next_soon();
    });
  });
} catch (...) {
  give_up(with_target(Error::from_current_exception()));
}

/// As a task, so that handlers have seen `channel_registered` through before the attempt.
void Launch::try_next_soon() {
  const bool posted = loop_.core()->post([self = shared_from_this()] {
    if (const std::optional<Error> reason = self->channel_->close_reason()) {
      return self->give_up(self->with_target(*reason));
    }
    // The task that a cancel posts comes later, and by then nothing may keep this alive.
    if (self->can_cancel_attempt() ? self->promise_.is_done()
                                   : !self->promise_.set_uncancellable()) {
      return self->give_up(Errc::cancelled);
    }
    self->attempt(self->channel_->pipeline(), self->addresses_[self->tried_++]);
  });
  if (!posted) give_up(with_target(Errc::loop_shut_down));
}

Completion Launch::attempt_done() {
  return
      [self = shared_from_this()](const Result<void>& outcome) { self->finish_attempt(outcome); };
}

void Launch::finish_attempt(const Result<void>& outcome) {
  if (outcome) {
    if (!promise_.try_set(*channel_)) channel_->abort();
  } else if (tried_ < addresses_.size() && should_try_next(outcome.error())) {
    try_next_soon();
  } else {
    // A channel that the loop closes fails its connect as merely closed.
    if (outcome.error() == Errc::closed_channel && loop_.is_shutting_down()) {
      return give_up(with_target(Errc::loop_shut_down));
    }
    const std::string& name = target().host_name();
    give_up(name.empty() ? outcome.error() : outcome.error().with_context(name));
  }
}

void Launch::give_up(const Error& error) {
  promise_.try_set(failure(error));
  if (!channel_ || !channel_->is_open()) return;
  channel_->core().begin_abort(error);
  channel_->pipeline().abort();
}

Error Launch::with_target(const Error& error) const {
  return error.with_context(target_ ? verb_ + (' ' + target_->to_string()) : verb_);
}

}  // namespace seine::detail
