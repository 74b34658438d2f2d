#include "bootstrap/launch.hpp"

#include <algorithm>

namespace seine::detail {
namespace {

/// The order of RFC 8305, section 4: the best address first, and then the families take turns.
std::vector<Address> alternate_families(const std::vector<Address>& addresses) {
  std::vector<Address> preferred;
  std::vector<Address> others;
  for (const Address& address : addresses) {
    (address.family() == addresses.front().family() ? preferred : others).push_back(address);
  }
  std::vector<Address> ordered;
  for (std::size_t i = 0; ordered.size() < addresses.size(); ++i) {
    if (i < preferred.size()) ordered.push_back(preferred[i]);
    if (i < others.size()) ordered.push_back(others[i]);
  }
  return ordered;
}

/// What a machine without IPv6, or without IPv4, says of every such address.
bool is_missing_family(const Error& error) {
  return error == std::errc::network_unreachable || error == std::errc::address_not_available ||
         error == std::errc::address_family_not_supported;
}

}  // namespace

ChannelSetup ChannelSetup::adopting(Descriptor socket) const {
  ChannelSetup copy = *this;
  copy.socket_source.factory = [owned = std::make_shared<Descriptor>(std::move(socket))](
                                   const Address&) { return std::move(*owned); };
  return copy;
}

Result<void> initialize(ChannelCore& channel, const ChannelSetup& setup) {
  return channel.initialize([&setup](Pipeline& pipeline) {
    for (const auto& set_attribute : setup.attributes) set_attribute(pipeline.channel());
    if (!setup.initializer) return;
    const RunningCallback running(Role::initializer, setup.initializer);
    setup.initializer(pipeline);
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
      promise_(wrap<Promise<Channel>>(state_)),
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
  } else if (!core_of(loop_)->post_or_throw(
                 [self = shared_from_this()] { self->open_channel(); })) {
    give_up(with_target(Errc::loop_shut_down));
  }
  return future;
}

void Launch::open_channel() try {
  if (promise_.is_done()) return;
  if (loop_.is_shutting_down()) return give_up(with_target(Errc::loop_shut_down));
  ChannelCore& channel = make_channel();
  channel_ = wrap<Channel>(channel);
  state_->launch = weak_from_this();
  if (const Result<void> ready = initialize(channel, setup_); !ready) {
    return give_up(with_target(ready.error()));
  }
  if (!target().host_name().empty()) return resolve();
  addresses_ = {target().address()};
  try_next_soon();
} catch (...) {
  give_up(with_target(Error::from_current_exception()));
}

void Launch::resolve() {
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
  found.add_listener([self = shared_from_this(), found](const Result<std::vector<Address>>&) {
    core_of(self->loop_)->post([self, found] { self->take_addresses(found); });
  });
}

void Launch::take_addresses(const Future<std::vector<Address>>& found) try {
  const Result<std::vector<Address>> addresses = found.result();
  if (!addresses) return give_up(with_target(addresses.error()));
  if (addresses->empty()) return give_up(with_target(Errc::unknown_host));
  addresses_ = race_delay() > Duration::zero() ? alternate_families(*addresses) : *addresses;
  try_next_soon();
} catch (...) {
  give_up(with_target(Error::from_current_exception()));
}

/// As a task, so that handlers have seen `channel_registered` through before the attempt.
void Launch::try_next_soon() {
  if (std::exchange(next_is_posted_, true)) return;
  const bool posted = core_of(loop_)->post([self = shared_from_this()] { self->try_next(); });
  if (!posted) give_up(with_target(Errc::loop_shut_down));
}

void Launch::try_next() try {
  next_is_posted_ = false;
  if (succeeded_ || (in_flight_ > 0 && channel_->is_active())) return;
  if (const std::optional<Error> reason = channel_->close_reason()) {
    return give_up(with_target(*reason));
  }
  // The task that a cancel posts comes later, and by then nothing may keep this alive.
  if (can_cancel_attempt() ? promise_.is_done() : !promise_.set_uncancellable()) {
    return give_up(Errc::cancelled);
  }
  cancel_race_timer();
  ++in_flight_;
  attempt(channel_->pipeline(), addresses_[tried_++]);
  if (tried_ == addresses_.size() || race_delay() == Duration::zero() || promise_.is_done()) return;
  race_timer_ = loop_.schedule(race_delay(), [weak = weak_from_this()] {
    const std::shared_ptr<Launch> self = weak.lock();
    if (self && self->allow_race()) self->try_next_soon();
  });
} catch (...) {
  give_up(with_target(Error::from_current_exception()));
}

Completion Launch::attempt_done() {
  return
      [self = shared_from_this()](const Result<void>& outcome) { self->finish_attempt(outcome); };
}

void Launch::connect_from(const std::optional<Address>& local, Pipeline& pipeline,
                          const Address& remote) {
  if (!local) return pipeline.connect(remote, attempt_done());
  pipeline.bind(*local, [this, self = shared_from_this(), remote](const Result<void>& bound) {
    // A connect that a handler has vetoed leaves its socket bound, for the next attempt.
    const bool is_left_over =
        !bound && bound.error() == Errc::illegal_state && has_bound_ && in_flight_ == 1;
    has_bound_ |= bound.has_value();
    if (!bound && !is_left_over) return finish_attempt(bound);
    try {
      channel_->pipeline().connect(remote, attempt_done());
    } catch (const std::bad_alloc&) {
      finish_attempt(failure(Error::from_current_exception()));
    }
  });
}

void Launch::finish_attempt(const Result<void>& outcome) {
  --in_flight_;
  if (succeeded_) return;
  const bool connected = channel_->is_active();
  const bool goes_on = !outcome && !connected && should_try_next(outcome.error());
  if (!outcome && (!cause_ || !goes_on || !is_missing_family(outcome.error()))) {
    cause_ = outcome.error();
  }
  if (outcome) {
    succeeded_ = true;
    cancel_race_timer();
    if (!promise_.try_set(*channel_)) channel_->pipeline().abort();
  } else if (goes_on && tried_ < addresses_.size()) {
    try_next_soon();
  } else if (in_flight_ == 0 || !(goes_on || connected)) {
    // A channel that the loop closes fails its connect as merely closed.
    if (outcome.error() == Errc::closed_channel && loop_.is_shutting_down()) {
      return give_up(with_target(Errc::loop_shut_down));
    }
    const std::string& name = target().host_name();
    give_up(name.empty() ? *cause_ : cause_->with_context(name));
  }
}

void Launch::cancel_race_timer() {
  if (race_timer_) std::exchange(race_timer_, std::nullopt)->cancel();
}

void Launch::give_up(const Error& error) {
  cancel_race_timer();
  promise_.try_set(failure(error));
  if (!channel_ || !channel_->is_open()) return;
  core_of(*channel_).begin_abort(error);
  channel_->pipeline().abort();
}

Error Launch::with_target(const Error& error) const noexcept try {
  if (!target_) return error.with_context(verb_);
  return error.with_context(*target_ == Endpoint() ? "adopt"
                                                   : verb_ + (' ' + target_->to_string()));
} catch (const std::bad_alloc&) {
  return error;
}

}  // namespace seine::detail
