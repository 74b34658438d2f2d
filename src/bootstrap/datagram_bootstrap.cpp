#include "seine/bootstrap/datagram_bootstrap.hpp"

#include "bootstrap/launch.hpp"
#include "bootstrap/per_loop.hpp"
#include "channel/datagram_channel.hpp"

namespace seine {
namespace {

using Role = detail::DatagramChannel::Role;

class DatagramLaunch final : public detail::Launch {
 public:
  DatagramLaunch(Role role, const detail::ChannelSetup& setup, Result<Endpoint> target,
                 std::optional<Address> local)
      : Launch(role == Role::server ? "bind" : "connect", setup, std::move(target)),
        role_(role),
        local_(std::move(local)) {}

 private:
  detail::ChannelCore& make_channel() override {
    return *new detail::DatagramChannel(
        loop_, std::make_shared<const ChannelOptions>(setup_.options), setup_.socket_source, role_);
  }

  void attempt(Pipeline& pipeline, const Address& address) override {
    if (role_ == Role::server) return pipeline.bind(address, attempt_done());
    connect_from(local_, pipeline, address);
  }

  [[nodiscard]] bool should_try_next(const Error& error) const override {
    if (role_ == Role::client)
      return error != Errc::closed_channel && error != Errc::invalid_option;
    return error == std::errc::address_not_available ||
           error == std::errc::address_family_not_supported;
  }

  [[nodiscard]] bool can_cancel_attempt() const override { return role_ == Role::client; }

  Role role_;
  std::optional<Address> local_;
};

void require_settings(const detail::ChannelSetup& setup) {
  if (!setup.loops) Error(Errc::illegal_state, "DatagramBootstrap: no group is set").raise();
  if (!setup.initializer)
    Error(Errc::illegal_state, "DatagramBootstrap: no handler is set").raise();
}

Future<Channel> launch(Role role, const detail::ChannelSetup& setup, Result<Endpoint> target,
                       std::optional<Address> local = {}) {
  require_settings(setup);
  return std::make_shared<DatagramLaunch>(role, setup, std::move(target), std::move(local))
      ->start();
}

}  // namespace

DatagramBootstrap& DatagramBootstrap::group(const Loops& loops) {
  setup_.loops = detail::core_of(loops);
  return *this;
}

DatagramBootstrap& DatagramBootstrap::handler(Initializer initializer) {
  setup_.initializer = std::move(initializer);
  return *this;
}

DatagramBootstrap& DatagramBootstrap::options(const ChannelOptions& options) {
  setup_.options = options;
  return *this;
}

DatagramBootstrap& DatagramBootstrap::local_address(const Address& local) {
  local_ = local;
  return *this;
}

DatagramBootstrap& DatagramBootstrap::channel_factory(ChannelFactory factory) {
  setup_.socket_source.factory = std::move(factory);
  return *this;
}

DatagramBootstrap& DatagramBootstrap::socket_hook(SocketHook hook) {
  setup_.socket_source.hook = std::move(hook);
  return *this;
}

DatagramBootstrap& DatagramBootstrap::resolver(Resolver resolver) {
  setup_.resolver = std::move(resolver);
  return *this;
}

Future<Channel> DatagramBootstrap::bind(const Endpoint& local) const {
  return launch(Role::server, setup_, local);
}

Future<Channel> DatagramBootstrap::bind(std::string_view host, std::uint16_t port) const {
  return launch(Role::server, setup_, Endpoint::parse(host, port));
}

Future<Channel> DatagramBootstrap::bind(std::string_view local) const {
  return launch(Role::server, setup_, Endpoint::parse(local));
}

Future<std::vector<Channel>> DatagramBootstrap::bind_per_loop(const Endpoint& local) const {
  require_settings(setup_);
  return detail::bind_per_loop(setup_.loops, setup_, local,
                               [](const detail::ChannelSetup& setup, const Endpoint& target) {
                                 return launch(Role::server, setup, target);
                               });
}

Future<Channel> DatagramBootstrap::connect(const Endpoint& remote) const {
  return launch(Role::client, setup_, remote, local_);
}

Future<Channel> DatagramBootstrap::connect(std::string_view host, std::uint16_t port) const {
  return launch(Role::client, setup_, Endpoint::parse(host, port), local_);
}

Future<Channel> DatagramBootstrap::connect(std::string_view remote) const {
  return launch(Role::client, setup_, Endpoint::parse(remote), local_);
}

Future<Channel> DatagramBootstrap::adopt(Descriptor socket) const {
  return launch(Role::server, setup_.adopting(std::move(socket)), Endpoint());
}

}  // namespace seine
