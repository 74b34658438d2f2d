#include "seine/bootstrap/bootstrap.hpp"

#include "bootstrap/launch.hpp"
#include "channel/local_channel.hpp"
#include "channel/stream_channel.hpp"

namespace seine {
namespace {

class ClientLaunch final : public detail::Launch {
 public:
  ClientLaunch(const detail::ChannelSetup& setup, Result<Endpoint> target,
               std::optional<Address> local)
      : Launch("connect", setup, std::move(target)), local_(std::move(local)) {}

 private:
  detail::ChannelCore& make_channel() override {
    auto options = std::make_shared<const ChannelOptions>(setup_.options);
    if (is_local()) return *new detail::LocalClient(loop_, std::move(options));
    stream_ = new detail::StreamChannel(loop_, std::move(options), setup_.socket_source);
    return *stream_;
  }

  void attempt(Pipeline& pipeline, const Address& address) override {
    connect_from(local_, pipeline, address);
  }

  [[nodiscard]] bool should_try_next(const Error& error) const override {
    return error != Errc::closed_channel && error != Errc::invalid_option;
  }

  /// Two sockets cannot have one local port.
  [[nodiscard]] Duration race_delay() const override {
    return local_ && local_->port() != 0 ? Duration() : setup_.options.connect_attempt_delay;
  }

  bool allow_race() override { return stream_ && stream_->allow_race(); }

  std::optional<Address> local_;
  detail::StreamChannel* stream_ = nullptr;
};

Future<Channel> launch(const detail::ChannelSetup& setup, Result<Endpoint> target,
                       std::optional<Address> local) {
  if (!setup.loops) Error(Errc::illegal_state, "Bootstrap::connect: no group is set").raise();
  if (!setup.initializer)
    Error(Errc::illegal_state, "Bootstrap::connect: no handler is set").raise();
  return std::make_shared<ClientLaunch>(setup, std::move(target), std::move(local))->start();
}

}  // namespace

Bootstrap& Bootstrap::group(const Loops& loops) {
  setup_.loops = detail::core_of(loops);
  return *this;
}

Bootstrap& Bootstrap::handler(Initializer initializer) {
  setup_.initializer = std::move(initializer);
  return *this;
}

Bootstrap& Bootstrap::options(const ChannelOptions& options) {
  setup_.options = options;
  return *this;
}

Bootstrap& Bootstrap::local_address(const Address& local) {
  local_ = local;
  return *this;
}

Bootstrap& Bootstrap::channel_factory(ChannelFactory factory) {
  setup_.socket_source.factory = std::move(factory);
  return *this;
}

Bootstrap& Bootstrap::socket_hook(SocketHook hook) {
  setup_.socket_source.hook = std::move(hook);
  return *this;
}

Bootstrap& Bootstrap::resolver(Resolver resolver) {
  setup_.resolver = std::move(resolver);
  return *this;
}

Future<Channel> Bootstrap::connect(std::string_view host, std::uint16_t port) const {
  return launch(setup_, Endpoint::parse(host, port), local_);
}

Future<Channel> Bootstrap::connect(const Endpoint& remote) const {
  return launch(setup_, remote, local_);
}

Future<Channel> Bootstrap::connect(std::string_view remote) const {
  return launch(setup_, Endpoint::parse(remote), local_);
}

Future<Channel> Bootstrap::adopt(Descriptor socket) const {
  return launch(setup_.adopting(std::move(socket)), Endpoint(), std::nullopt);
}

}  // namespace seine
