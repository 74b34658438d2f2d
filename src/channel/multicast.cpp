// Joining and leaving multicast groups.

#include <algorithm>

#include "base/ip.hpp"
#include "channel/datagram_channel.hpp"

namespace seine {
namespace {

Future<void> change_on_loop(const Channel& channel, io::MembershipChange change,
                            Membership membership) {
  Promise<void> promise(channel.loop());
  promise.set_uncancellable();
  Future<void> future = promise.future();
  detail::core_of(channel).run_in_order([change, membership = std::move(membership),
                                         promise = std::move(promise)](detail::ChannelCore& core,
                                                                       bool on_loop) mutable {
    const auto attempt = [&]() -> Result<void> {
      auto* const udp = dynamic_cast<detail::DatagramChannel*>(&core);
      if (!udp) return failure({Errc::illegal_state, "this is not a UDP channel"});
      if (!on_loop) return failure(Errc::closed_channel);
      return udp->change_membership(change, membership);
    };
    const Result<void> outcome = attempt();
    if (outcome) return promise.set();
    const Address& group = membership.group;
    promise.set(failure(
        outcome.error().with_context((change == io::MembershipChange::join ? "join " : "leave ") +
                                     (group.is_ip() ? group.host() : group.to_string()))));
  });
  return future;
}

}  // namespace

Result<void> detail::DatagramChannel::change_membership(io::MembershipChange change,
                                                        const Membership& membership) {
  const auto invalid = [](const std::string& text) {
    return failure({Errc::invalid_address, text});
  };
  if (closing) return failure(Errc::closed_channel);
  if (!was_active()) return failure({Errc::illegal_state, "the channel is not bound yet"});
  const Address group = unmapped(membership.group);
  const Address source = unmapped(membership.source);
  const Address local = local_address();
  if (!is_multicast(group)) return invalid("that is not a multicast address");
  if (source != Address() &&
      (source.family() != group.family() || source.is_wildcard() || is_multicast(source))) {
    return invalid("the source must be one host's address, of the same IP version as the group");
  }
  if (!can_reach(group.family())) {
    return invalid("the channel on " + local.to_string() + " is for the other IP version");
  }
  // The kernel would accept that, and never deliver anything.
  if (!local.is_wildcard() && !std::ranges::equal(local.ip(), group.ip())) {
    return invalid("the channel is bound to " + local.to_string() +
                   ", and must be bound to a wildcard or to the group");
  }
  return socket_->change_membership(change, group, source, membership.network_interface);
}

Future<void> join_group(const Channel& channel, Membership membership) {
  return change_on_loop(channel, io::MembershipChange::join, std::move(membership));
}

Future<void> leave_group(const Channel& channel, Membership membership) {
  return change_on_loop(channel, io::MembershipChange::leave, std::move(membership));
}

}  // namespace seine
