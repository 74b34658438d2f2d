// What macOS and FreeBSD have in common.

#include "base/ip.hpp"
#include "io/native/dialect.hpp"
#include "io/posix/calls.hpp"
#include "io/posix/envelope.hpp"
#include "io/unbatched/datagram.hpp"

namespace seine::io {

std::optional<unsigned> waiting_connections(NativeHandle /*listener*/) noexcept {
  return std::nullopt;
}

bool is_passing_accept_error(int number) noexcept {
  return number == ECONNABORTED || number == EINTR;
}

Result<int> domain_of(NativeHandle socket) {
  NativeAddress local;
  if (::getsockname(socket, local.get(), &local.length) < 0) return failure(system_code());
  return local.storage.ss_family;
}

bool takes_ipv4_options(NativeHandle /*socket*/) noexcept { return false; }

Transfer send_datagram(NativeHandle socket, std::span<const std::byte> data, const Address& peer,
                       const Address& local) noexcept {
  msghdr message;
  Envelope envelope;
  const bool is_mapped = dialect.maps_sources && peer.family() == Address::Family::ipv6;
  envelope.prepare_send(message, data, peer, is_mapped ? detail::mapped(local) : local);
  return transfer_of(retry_interrupted([&] { return ::sendmsg(socket, &message, MSG_NOSIGNAL); }));
}

Transfer receive_datagram(NativeHandle socket, std::span<std::byte> room, Packet& packet) noexcept {
  msghdr message;
  Envelope envelope;
  envelope.prepare_receive(message, room);
  const ssize_t count = retry_interrupted([&] { return ::recvmsg(socket, &message, 0); });
  if (count >= 0) {
    packet.peer = envelope.sender();
    packet.local = Envelope::destination(message);
  }
  return transfer_of(count);
}

}  // namespace seine::io
