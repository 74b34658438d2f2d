#include "bootstrap/per_loop.hpp"

namespace seine::detail {
namespace {

/// Binds on one loop after the other, since the first may pick the port.
struct PerLoopLaunch : std::enable_shared_from_this<PerLoopLaunch> {
  PerLoopLaunch(std::shared_ptr<LoopSet> all_loops, ChannelSetup each_setup, BindOne bind_one)
      : loops(std::move(all_loops)),
        setup(std::move(each_setup)),
        bind(std::move(bind_one)),
        promise(loops->loops().front()) {
    setup.options.socket.reuse_port = true;
    promise.set_uncancellable();
  }

  void bind_next(const Endpoint& local) {
    setup.loops = Loops(loops->loops()[bound.size()]).set();
    bind(setup, local).add_listener([self = shared_from_this()](const Result<Channel>& channel) {
      if (!channel) return self->give_up(channel.error());
      self->bound.push_back(*channel);
      if (self->bound.size() < self->loops->loops().size())
        return self->bind_next(channel->local_address());
      self->promise.set(std::move(self->bound));
    });
  }

  /// Fails the future once the port is free again.
  void give_up(const Error& error) {
    if (bound.empty()) return promise.set(failure(error));
    const Channel last = bound.back();
    bound.pop_back();
    last.abort().add_listener(
        [self = shared_from_this(), error](const Result<void>&) { self->give_up(error); });
  }

  std::shared_ptr<LoopSet> loops;
  ChannelSetup setup;
  BindOne bind;
  std::vector<Channel> bound;
  Promise<std::vector<Channel>> promise;
};

}  // namespace

Future<std::vector<Channel>> bind_per_loop(std::shared_ptr<LoopSet> loops, ChannelSetup setup,
                                           const Endpoint& local, BindOne bind) {
  const auto launch =
      std::make_shared<PerLoopLaunch>(std::move(loops), std::move(setup), std::move(bind));
  Future<std::vector<Channel>> future = launch->promise.future();
  if (local.address().is_ip() || !local.host_name().empty()) {
    launch->bind_next(local);
  } else {
    launch->give_up({Errc::invalid_address, "bind " + local.to_string() +
                                                ": only TCP and UDP can have a socket per loop"});
  }
  return future;
}

}  // namespace seine::detail
