// The options and the multicast groups of a POSIX datagram socket.

#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <string>

#include "base/text.hpp"
#include "io/posix/native_address.hpp"
#include "io/posix/posix_socket.hpp"
#include "io/posix/system_error.hpp"

namespace seine::io {
namespace {

/// Zero for no text, which leaves the choice to the kernel.
Result<unsigned> interface_index(std::string_view text) {
  const std::string name(detail::trim(text));
  if (name.empty()) return 0U;
  std::array<char, IF_NAMESIZE> unused{};
  errno = ENODEV;
  if (const auto index = detail::parse_decimal<unsigned>(name)) {
    if (*index == 0 || ::if_indextoname(*index, unused.data())) return *index;
  } else if (const unsigned found = name.contains('\0') ? 0 : ::if_nametoindex(name.c_str())) {
    return found;
  }
  // Both calls need a socket of their own.
  if (errno != ENODEV && errno != ENXIO)
    return system_failure("look up network interface " + quote(text));
  return failure({std::make_error_code(std::errc::no_such_device),
                  "there is no network interface " + quote(text)});
}

/// Sets options until one fails. Those of IPv4 also go to an IPv6 socket, which may serve both.
class Setter {
 public:
  Setter(int socket, Address::Family family) noexcept
      : socket_(socket), ipv6_(family == Address::Family::ipv6) {}

  template <class T>
  void set(const char* name, int level, int option, const T& value) {
    if (!outcome || (level == IPPROTO_IPV6 && !ipv6_)) return;
    if (::setsockopt(socket_, level, option, &value, sizeof value) < 0)
      outcome = system_failure(name);
  }

  void set_both(const char* name, int ipv4_option, int ipv6_option, int value) {
    set(name, IPPROTO_IP, ipv4_option, value);
    set(name, IPPROTO_IPV6, ipv6_option, value);
  }

  Result<void> outcome;

 private:
  int socket_;
  bool ipv6_;
};

Error membership_error(MembershipChange change, int number) {
  const std::error_code code = system_code(number);
  // Which of these the kernel gives depends on whether there is a source.
  if (change == MembershipChange::join && (number == EADDRINUSE || number == EADDRNOTAVAIL))
    return {code, "the channel is a member already"};
  if (change == MembershipChange::leave && (number == EINVAL || number == EADDRNOTAVAIL))
    return {code, "the channel is not a member"};
  if (number == ENODEV) return {code, "no interface has a route to it; name one"};
  if (number == ENOBUFS) return {code, "the system allows one socket no more groups or sources"};
  return code;
}

}  // namespace

Result<void> PosixSocket::configure_datagrams(const DatagramOptions& wanted,
                                              const DatagramOptions* current,
                                              Address::Family family) {
  const DatagramOptions defaults;
  const DatagramOptions& before = current ? *current : defaults;
  Setter setter(descriptor_.get(), family);
  // First, since only this can be refused, and nothing must have changed by then.
  if (wanted.multicast_interface != before.multicast_interface) {
    const char* const name = "option datagram.multicast_interface";
    const Result<unsigned> index = interface_index(wanted.multicast_interface);
    if (!index) return failure({Errc::invalid_option, index.error().with_context(name).message()});
    ip_mreqn request{};
    request.imr_ifindex = static_cast<int>(*index);
    setter.set(name, IPPROTO_IP, IP_MULTICAST_IF, request);
    setter.set(name, IPPROTO_IPV6, IPV6_MULTICAST_IF, *index);
  }
  if (wanted.broadcast != before.broadcast)
    setter.set("option datagram.broadcast", SOL_SOCKET, SO_BROADCAST, int{wanted.broadcast});
  if (wanted.multicast_hops != before.multicast_hops) {
    setter.set_both("option datagram.multicast_hops", IP_MULTICAST_TTL, IPV6_MULTICAST_HOPS,
                    wanted.multicast_hops);
  }
  if (wanted.multicast_loopback != before.multicast_loopback) {
    setter.set_both("option datagram.multicast_loopback", IP_MULTICAST_LOOP, IPV6_MULTICAST_LOOP,
                    wanted.multicast_loopback);
  }
  // Otherwise Linux gives it the groups that any socket on the machine has joined.
  if (!current) setter.set_both("IP_MULTICAST_ALL", IP_MULTICAST_ALL, IPV6_MULTICAST_ALL, 0);
  return setter.outcome;
}

Result<void> PosixSocket::report_destinations(Address::Family family) {
  Setter setter(descriptor_.get(), family);
  setter.set_both("IP_PKTINFO", IP_PKTINFO, IPV6_RECVPKTINFO, 1);
  return setter.outcome;
}

Result<void> PosixSocket::change_membership(MembershipChange change, const Address& group,
                                            const Address& source,
                                            std::string_view network_interface) {
  const Result<unsigned> named = interface_index(network_interface);
  if (!named) return failure(named.error());
  const unsigned index = *named != 0 ? *named : group.scope();
  const int level = group.family() == Address::Family::ipv6 ? IPPROTO_IPV6 : IPPROTO_IP;
  const auto set = [&](int join, int leave, const auto& request) -> Result<void> {
    const int option = change == MembershipChange::join ? join : leave;
    if (::setsockopt(descriptor_.get(), level, option, &request, sizeof request) == 0) return {};
    return failure(membership_error(change, errno));
  };
  if (!source.is_ip()) {
    return set(MCAST_JOIN_GROUP, MCAST_LEAVE_GROUP,
               group_req{.gr_interface = index, .gr_group = NativeAddress(group).storage});
  }
  return set(MCAST_JOIN_SOURCE_GROUP, MCAST_LEAVE_SOURCE_GROUP,
             group_source_req{.gsr_interface = index,
                              .gsr_group = NativeAddress(group).storage,
                              .gsr_source = NativeAddress(source).storage});
}

}  // namespace seine::io
