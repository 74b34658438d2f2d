#include "bootstrap/launch.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace seine::detail {
namespace {

/// Refuses what could not be a name, so that it never goes to a resolver or into a query.
Result<void> check_host_name(std::string_view host) {
  constexpr std::size_t longest = 253;
  const auto invalid = [](const char* problem) {
    return failure({Errc::invalid_address, problem});
  };
  const auto is_digit_or_dot = [](char c) { return (c >= '0' && c <= '9') || c == '.'; };
  const auto is_allowed = [&](char c) {
    return is_digit_or_dot(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' ||
           c == '_';
  };
  if (host.empty()) return invalid("the host is empty");
  if (host.size() > longest + (host.ends_with('.') ? 1 : 0)) {
    return invalid("the host name is longer than 253 characters");
  }
  if (std::ranges::all_of(host, is_digit_or_dot)) return invalid("the host is not an IPv4 address");
  if (host.contains(':')) {
    return invalid("the host is not an IPv6 address; a port or a scheme does not belong in it");
  }
  if (!std::ranges::all_of(host, is_allowed)) {
    return invalid("a host name may have only letters, digits, hyphens, underscores and dots");
  }
  if (host.starts_with('.') || host.contains("..")) return invalid("the host has a stray dot");
  return {};
}

Target normalise(Target target) {
  if (auto* name = std::get_if<HostAndPort>(&target)) {
    if (const Result<Address> address = Address::parse(name->host, name->port)) return *address;
    name->host = trim(name->host);
  }
  return target;
}

}  // namespace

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

Launch::Launch(const char* verb, const ChannelSetup& setup, Target target)
    : setup_(setup),
      loop_(setup.loops->next()),
      state_(std::make_shared<State>(loop_)),
      promise_(state_),
      verb_(verb),
      target_(normalise(std::move(target))) {}

Future<Channel> Launch::start() {
  Future<Channel> future = promise_.future();
  Result<void> valid = validate(setup_.options);
  if (valid) valid = validate_more();
  if (const auto* name = std::get_if<HostAndPort>(&target_); name && valid) {
    valid = check_host_name(name->host);
  }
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
  if (const auto* name = std::get_if<HostAndPort>(&target_)) return resolve(*name);
  addresses_ = {std::get<Address>(target_)};
  try_next_soon();
}

void Launch::resolve(const HostAndPort& name) try {
  const Future<std::vector<Address>> found =
      (setup_.resolver ? setup_.resolver : resolve_with_system)(loop_, name.host, name.port);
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
    const auto* name = std::get_if<HostAndPort>(&target_);
    give_up(name ? outcome.error().with_context(name->host) : outcome.error());
  }
}

void Launch::give_up(const Error& error) {
  promise_.try_set(failure(error));
  if (!channel_ || !channel_->is_open()) return;
  channel_->core().begin_abort(error);
  channel_->pipeline().abort();
}

Error Launch::with_target(const Error& error) const {
  if (const auto* address = std::get_if<Address>(&target_)) {
    return error.with_context(verb_ + (' ' + address->to_string()));
  }
  const auto& name = std::get<HostAndPort>(target_);
  const std::string host = check_host_name(name.host) ? name.host : quote(name.host);
  return error.with_context(verb_ + (' ' + host + ':' + std::to_string(name.port)));
}

}  // namespace seine::detail
