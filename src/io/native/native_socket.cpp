// How a socket is opened, bound and connected.

#include "io/native/native_socket.hpp"

#include <climits>
#include <string>

#include "base/ip.hpp"
#include "io/backend.hpp"
#include "io/native/calls.hpp"
#include "io/native/dialect.hpp"
#include "io/system.hpp"

namespace seine::io {
namespace {

std::unexpected<Error> unsupported(std::string_view feature) {
  return failure(Error(Errc::unsupported_feature).with_context(feature));
}

Result<void> check_name(const Address& address) {
  if (address.family() != Address::Family::unix_socket) return {};
  if (address.name().starts_with('@'))
    return dialect.has_abstract_names ? Result<void>() : unsupported("abstract socket names");
  constexpr std::size_t longest = sizeof(sockaddr_un::sun_path) - 1;
  if (address.name().size() <= longest) return {};
  return failure({Errc::invalid_address, "the path is longer than the " + std::to_string(longest) +
                                             " bytes that this platform allows"});
}

}  // namespace

Result<Descriptor> open_native_socket(Address::Family family, SocketType type) {
  if (family == Address::Family::local) return failure(std::errc::address_family_not_supported);
  int domain = family == Address::Family::ipv6 ? AF_INET6 : AF_INET;
  if (family == Address::Family::unix_socket) {
    if (!dialect.has_unix_sockets) return unsupported("Unix sockets");
    domain = AF_UNIX;
  }
  Descriptor socket(
      open_socket_handle(domain, type == SocketType::stream ? SOCK_STREAM : SOCK_DGRAM));
  if (!socket) return failure(system_code());
  return socket;
}

Result<SocketPtr> Backend::open(Address::Family family, SocketType type, SocketEvents& events) {
  Result<Descriptor> socket = open_native_socket(family, type);
  if (!socket) return failure(socket.error());
  return adopt(std::move(*socket), events);
}

Result<void> prepare_for_adoption(const Descriptor& socket, SocketType wanted) {
  const Result<int> type = socket ? get_option(socket.get(), SOL_SOCKET, SO_TYPE)
                                  : failure(std::errc::bad_file_descriptor);
  const Result<int> domain = type ? domain_of(socket.get()) : type;
  if (!domain) return failure(domain.error().with_context("the descriptor to adopt"));
  const bool is_ip = *domain == AF_INET || *domain == AF_INET6;
  if (wanted == SocketType::datagram) {
    if (*type != SOCK_DGRAM || !is_ip)
      return failure({Errc::invalid_argument, "the socket to adopt is not a UDP socket"});
  } else if (*type != SOCK_STREAM || (!is_ip && *domain != AF_UNIX)) {
    return failure(
        {Errc::invalid_argument, "the socket to adopt is not a TCP or Unix stream socket"});
  }
  if (!is_ip && !dialect.has_unix_sockets) return unsupported("Unix sockets");
  if (const std::error_code error = prepare_socket(socket.get())) return failure(error);
  return {};
}

Result<void> NativeSocket::configure(const SocketOptions& wanted, const SocketOptions* current,
                                     Address::Family family) {
  return apply_options(descriptor_.get(), wanted, current, family);
}

Result<void> NativeSocket::bind(const Address& local) {
  if (Result<void> valid = check_name(local); !valid) return valid;
  if (!dialect.binds_to_groups && local.is_ip() && detail::is_multicast(local))
    return unsupported("binding to a multicast group");
  NativeAddress native(local);
  if (::bind(descriptor_.get(), native.get(), native.length) < 0) return failure(system_code());
  return {};
}

Result<void> NativeSocket::listen(std::optional<int> backlog) {
  // The kernel lowers the backlog to its own limit.
  if (::listen(descriptor_.get(), backlog.value_or(INT_MAX)) < 0) return failure(system_code());
  listening_ = true;
  return {};
}

Result<void> NativeSocket::connect(const Address& remote) {
  if (remote.family() != Address::Family::none) {
    if (Result<void> valid = check_name(remote); !valid) return valid;
    NativeAddress native(is_ipv6_ ? detail::mapped(remote) : remote);
    if (const std::error_code error = start_connect(descriptor_.get(), native))
      return failure(error);
  } else if (const Address local = local_address();
             (local.is_ip() && local.port() == 0) ||
             get_option(descriptor_.get(), SOL_SOCKET, SO_ACCEPTCONN).value_or(0) != 0) {
    // A socket that listens never turns writable, and only on Linux does one that is not bound.
    return failure(std::errc::not_connected);
  }
  if (const std::error_code error = await_writable()) return failure(error);
  connecting_ = true;
  return {};
}

Address NativeSocket::local_address() const {
  NativeAddress native;
  ::getsockname(descriptor_.get(), native.get(), &native.length);
  return native.to_address();
}

Address NativeSocket::remote_address() const {
  NativeAddress native;
  ::getpeername(descriptor_.get(), native.get(), &native.length);
  return native.to_address();
}

Result<PeerCredentials> NativeSocket::peer_credentials() const {
  return credentials_of_peer(descriptor_.get());
}

std::error_code NativeSocket::shutdown_output() {
  return ::shutdown(descriptor_.get(), SHUT_WR) < 0 ? system_code() : std::error_code();
}

std::optional<std::size_t> NativeSocket::unacknowledged() const {
  return unacknowledged_bytes(descriptor_.get());
}

bool NativeSocket::passes_no_delay_on() const noexcept { return dialect.passes_no_delay_on; }

void NativeSocket::report_writable() {
  if (std::exchange(connecting_, false)) return events_->on_connected(connect_outcome());
  events_->on_sent(0, {});
}

std::error_code NativeSocket::take_known_error() noexcept {
  return known_error_ != 0 ? system_code(std::exchange(known_error_, 0)) : std::error_code();
}

[[gnu::noinline]] std::error_code NativeSocket::connect_outcome() {
  if (const std::error_code known = take_known_error()) return known;
  const Result<int> number = get_option(descriptor_.get(), SOL_SOCKET, SO_ERROR);
  if (!number) return number.error().code();
  if (*number != 0) return system_code(*number);
  const Address remote = remote_address();
  // The BSDs forget a Unix peer that has closed, though what it sent is still there.
  if (remote == Address() && local_address().family() != Address::Family::unix_socket)
    return make_error_code(std::errc::not_connected);
  // With no listener there, the kernel may pick the target port as the source, and the socket
  // connects to itself.
  const bool is_itself = remote.is_ip() && remote == local_address();
  return is_itself ? make_error_code(std::errc::connection_refused) : std::error_code();
}

}  // namespace seine::io
