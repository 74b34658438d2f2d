#pragma once

#include "io/backend.hpp"
#include "seine/channel/channel_factory.hpp"

namespace seine::detail {

/// A socket for `address` with `options` applied: the factory's, or else a new one. Without an
/// address, the factory's socket is bound or connected already. With `datagram`, it is for UDP.
Result<io::SocketPtr> open_socket(io::Backend& backend, const SocketSource& source,
                                  const Address& address, const SocketOptions& options,
                                  io::SocketEvents& events,
                                  const DatagramOptions* datagram = nullptr);

/// Applies what differs. If the kernel refuses an option, none has changed.
Result<void> change_options(io::Socket& socket, const SocketOptions& current,
                            const SocketOptions& wanted);

/// Fails where the socket would give no address.
Result<Address> local_address_of(const io::Socket& socket);

}  // namespace seine::detail
