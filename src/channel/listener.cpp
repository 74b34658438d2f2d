#include "channel/listener.hpp"

namespace seine::detail {

void Listener::bind(const Address& local, Completion& done) {
  const auto attempt = [&]() -> Result<Address> {
    if (closing) return failure(Errc::closed_channel);
    if (was_active()) return failure({Errc::illegal_state, "the channel is already bound"});
    return listen(local);
  };
  const Result<Address> bound = attempt();
  if (!bound) {
    return complete(done, failure(bound.error().with_context(
                              local == Address() ? "adopt" : "bind " + local.to_string())));
  }
  set_addresses(*bound, {});
  loop().post([self = wrap<Channel>(*this)] { core_of(self).pipeline().fire_channel_active(); });
  update_reading();
  done.finish();
}

void Listener::write(MessageRef /*message*/, Completion& done) {
  complete(done, failure({Errc::unsupported_message, "a listener cannot be written to"}));
}

void Listener::drain(Duration timeout, Completion done) {
  // Each loop gets its task after the last connection that was handed to it.
  pipeline().abort();
  for (const EventLoop& child_loop : child_loops_->loops()) {
    LoopCore* core = core_of(child_loop).get();
    Runnable drain_children = [core, self = wrap<Channel>(*this), timeout,
                               part = done.split()]() mutable {
      if (core->in_loop()) {
        core->channels().for_each([&](LoopMember& member) {
          auto* child = dynamic_cast<ChannelCore*>(&member);
          if (child && child->parent() == &core_of(self)) child->drain(timeout, part.split());
        });
      }
      part.finish();
    };
    // NOLINTNEXTLINE(bugprone-use-after-move): a failed post leaves it alone
    if (!core->post(std::move(drain_children))) drain_children();
  }
  done.finish();
}

}  // namespace seine::detail
