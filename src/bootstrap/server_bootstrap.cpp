#include "seine/bootstrap/server_bootstrap.hpp"

#include "bootstrap/acceptor.hpp"
#include "bootstrap/hand_over.hpp"
#include "bootstrap/launch.hpp"
#include "bootstrap/per_loop.hpp"
#include "channel/local_channel.hpp"
#include "channel/socket_listener.hpp"

namespace seine {
namespace {

class ServerLaunch final : public detail::Launch {
 public:
  ServerLaunch(const detail::ChannelSetup& listener, detail::ChannelSetup child,
               Result<Endpoint> target)
      : Launch("bind", listener, std::move(target)), child_(std::move(child)) {}

 private:
  [[nodiscard]] Result<void> validate_more() const override {
    const Result<void> valid = detail::validate(child_.options);
    return valid ? valid : failure(valid.error().with_context("child"));
  }

  detail::ChannelCore& make_channel() override {
    auto options = std::make_shared<const ChannelOptions>(setup_.options);
    if (is_local()) return *new detail::LocalListener(loop_, std::move(options), child_.loops);
    return *new detail::SocketListener(loop_, std::move(options), setup_.socket_source,
                                       child_.loops, child_.options.socket);
  }

  void attempt(Pipeline& pipeline, const Address& address) override {
    // Only now, so that it comes after any handler that `channel_registered` has added.
    if (!pipeline.find<detail::Acceptor>()) {
      pipeline.add_last<detail::Acceptor>(child_, pipeline.channel());
    }
    pipeline.bind(address, attempt_done());
  }

  [[nodiscard]] bool should_try_next(const Error& error) const override {
    return error == std::errc::address_not_available ||
           error == std::errc::address_family_not_supported;
  }

  [[nodiscard]] bool can_cancel_attempt() const override { return false; }

  detail::ChannelSetup child_;
};

void require_settings(const detail::ChannelSetup& listener, const detail::ChannelSetup& child) {
  if (!listener.loops) Error(Errc::illegal_state, "ServerBootstrap::bind: no group is set").raise();
  if (!child.initializer) {
    Error(Errc::illegal_state, "ServerBootstrap::bind: no child_handler is set").raise();
  }
}

Future<Channel> launch(const detail::ChannelSetup& listener, const detail::ChannelSetup& child,
                       Result<Endpoint> target) {
  require_settings(listener, child);
  return std::make_shared<ServerLaunch>(listener, child, std::move(target))->start();
}

}  // namespace

ServerBootstrap& ServerBootstrap::group(const Loops& boss, const Loops& workers) {
  listener_.loops = detail::core_of(boss);
  child_.loops = detail::core_of(workers);
  return *this;
}

ServerBootstrap& ServerBootstrap::child_handler(Initializer initializer) {
  child_.initializer = std::move(initializer);
  return *this;
}

ServerBootstrap& ServerBootstrap::child_options(const ChannelOptions& options) {
  child_.options = options;
  return *this;
}

ServerBootstrap& ServerBootstrap::handler(Initializer initializer) {
  listener_.initializer = std::move(initializer);
  return *this;
}

ServerBootstrap& ServerBootstrap::options(const ChannelOptions& options) {
  listener_.options = options;
  return *this;
}

ServerBootstrap& ServerBootstrap::channel_factory(ChannelFactory factory) {
  listener_.socket_source.factory = std::move(factory);
  return *this;
}

ServerBootstrap& ServerBootstrap::socket_hook(SocketHook hook) {
  listener_.socket_source.hook = std::move(hook);
  return *this;
}

ServerBootstrap& ServerBootstrap::resolver(Resolver resolver) {
  listener_.resolver = std::move(resolver);
  return *this;
}

Future<Channel> ServerBootstrap::bind(std::string_view host, std::uint16_t port) const {
  return launch(listener_, child_, Endpoint::parse(host, port));
}

Future<Channel> ServerBootstrap::bind(const Endpoint& local) const {
  return launch(listener_, child_, local);
}

Future<Channel> ServerBootstrap::bind(std::string_view local) const {
  return launch(listener_, child_, Endpoint::parse(local));
}

Future<std::vector<Channel>> ServerBootstrap::bind_per_loop(const Endpoint& local) const {
  require_settings(listener_, child_);
  return detail::bind_per_loop(
      child_.loops, listener_, local,
      [child = child_](const detail::ChannelSetup& listener, const Endpoint& target) mutable {
        child.loops = listener.loops;
        return launch(listener, child, target);
      });
}

Future<Channel> ServerBootstrap::adopt(Descriptor socket) const {
  return launch(listener_.adopting(std::move(socket)), child_, Endpoint());
}

Future<Channel> ServerBootstrap::take_over_or_bind(std::string_view path,
                                                   const Endpoint& local) const {
  require_settings(listener_, child_);
  return detail::take_over_or_bind(*this, listener_.loops->next(), path, local,
                                   listener_.options.connect_timeout);
}

}  // namespace seine
