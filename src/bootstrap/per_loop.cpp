#include "bootstrap/per_loop.hpp"

#include "bootstrap/connect_attempt.hpp"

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
    bound.reserve(loops->loops().size());
  }

  void bind_next(const Endpoint& local) {
    setup.loops = core_of(Loops(loops->loops()[bound.size()]));
    const Future<Channel> binding = bind(setup, local);
    try {
      binding.add_listener(
          [self = shared_from_this()](const Result<Channel>& channel) { self->take(channel); });
    } catch (const std::bad_alloc&) {
      abandon_connect(binding);
      throw;
    }
  }

  void take(const Result<Channel>& channel) try {
    if (!channel) return give_up(channel.error());
    bound.push_back(*channel);
    if (bound.size() < loops->loops().size()) return bind_next(channel->local_address());
    promise.set(std::move(bound));
  } catch (const std::bad_alloc&) {
    give_up(Error::from_current_exception());
  }

  /// Fails the future once the port is free again, or at once if there is no memory to wait with.
  void give_up(const Error& error) try {
    if (bound.empty()) return promise.set(failure(error));
    bound.back().abort().add_listener([self = shared_from_this(), error](const Result<void>&) {
      self->bound.pop_back();
      self->give_up(error);
    });
  } catch (const std::bad_alloc&) {
    for (const Channel& channel : bound) abort_unwanted(channel);
    promise.set(failure(error));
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
