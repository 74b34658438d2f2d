#include "channel/open_socket.hpp"

#include "io/system.hpp"

namespace seine::detail {
namespace {

Result<io::SocketPtr> adopt_from(const ChannelFactory& factory, const Address& address,
                                 io::Backend& backend, io::SocketEvents& events) {
  try {
    Result<Descriptor> socket = factory(address);
    if (!socket) return failure(socket.error());
    if (const Result<void> prepared = io::prepare_for_adoption(*socket); !prepared) {
      return failure(prepared.error());
    }
    return backend.adopt(std::move(*socket), events);
  } catch (...) {
    return failure(Error::from_current_exception());
  }
}

}  // namespace

Result<io::SocketPtr> open_socket(io::Backend& backend, const ChannelFactory& factory,
                                  const Address& address, const SocketOptions& options,
                                  io::SocketEvents& events) {
  const bool has_address = address != Address();
  if (!factory && !has_address) {
    return failure({Errc::invalid_address, "an address or a channel factory is needed"});
  }
  Result<io::SocketPtr> socket = factory ? adopt_from(factory, address, backend, events)
                                         : backend.open(address.family(), events);
  if (!socket) return socket;
  const Address::Family family = (has_address ? address : (*socket)->local_address()).family();
  const Result<void> configured =
      (*socket)->configure(options, has_address ? nullptr : &io::bound_socket_defaults, family);
  if (!configured) return failure(configured.error());
  return socket;
}

}  // namespace seine::detail
