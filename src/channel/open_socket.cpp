#include "channel/open_socket.hpp"

#include "io/system.hpp"

namespace seine::detail {
namespace {

Result<io::SocketPtr> adopt_from(const ChannelFactory& factory, const Address& address,
                                 io::Backend& backend, io::SocketEvents& events,
                                 io::SocketType type) {
  try {
    Result<Descriptor> socket = factory(address);
    if (!socket) return failure(socket.error());
    if (const Result<void> prepared = io::prepare_for_adoption(*socket, type); !prepared) {
      return failure(prepared.error());
    }
    return backend.adopt(std::move(*socket), events);
  } catch (...) {
    return failure(Error::from_current_exception());
  }
}

Result<void> run_hook(const SocketHook& hook, const io::Socket& socket,
                      const Address& address) try {
  return hook(socket.descriptor(), address);
} catch (...) {
  return failure(Error::from_current_exception());
}

}  // namespace

Result<io::SocketPtr> open_socket(io::Backend& backend, const SocketSource& source,
                                  const Address& address, const SocketOptions& options,
                                  io::SocketEvents& events, const DatagramOptions* datagram) {
  const ChannelFactory& factory = source.factory;
  const auto type = datagram ? io::SocketType::datagram : io::SocketType::stream;
  const bool has_address = address != Address();
  if (!factory && !has_address) {
    return failure({Errc::invalid_address, "an address is needed"});
  }
  Result<io::SocketPtr> socket = factory ? adopt_from(factory, address, backend, events, type)
                                         : backend.open(address.family(), type, events);
  if (!socket) return socket;
  const Result<Address> local = has_address ? address : local_address_of(**socket);
  if (!local) return failure(local.error());
  const Address::Family family = local->family();
  Result<void> configured =
      (*socket)->configure(options, has_address ? nullptr : &io::bound_socket_defaults, family);
  if (configured && datagram)
    configured = (*socket)->configure_datagrams(*datagram, nullptr, family);
  if (!configured) return failure(configured.error());
  if (!source.hook || !has_address) return socket;
  const Result<void> hooked = run_hook(source.hook, **socket, address);
  if (!hooked) return failure(hooked.error().with_context("socket hook"));
  return socket;
}

Result<Address> local_address_of(const io::Socket& socket) {
  Address local = socket.local_address();
  if (local != Address()) return local;
  return failure(
      {std::make_error_code(std::errc::io_error), "the system does not tell the socket's address"});
}

Result<void> change_options(io::Socket& socket, const SocketOptions& current,
                            const SocketOptions& wanted) {
  if (wanted == current) return {};
  const Result<Address> local = local_address_of(socket);
  if (!local) return failure(local.error().with_context("change socket options"));
  // Tried on another socket first, since not all that went before a bad one could be undone.
  // Not for `reset_on_close`, which a relay changes also when no descriptor is left for a trial.
  SocketOptions others = wanted;
  others.reset_on_close = current.reset_on_close;
  const Result<void> valid = others == current ? Result<void>() : socket.try_options(wanted);
  if (valid) return socket.configure(wanted, &current, local->family());
  // The others may come from making that socket.
  return valid.error() == Errc::invalid_option
             ? valid
             : failure(valid.error().with_context("change socket options"));
}

}  // namespace seine::detail
