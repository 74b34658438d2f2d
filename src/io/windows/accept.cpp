#include "io/windows/accept.hpp"

#include <cstring>

#include "io/windows/calls.hpp"

namespace seine::io {
namespace {

/// How long an accept may take when a connection was waiting a moment ago.
constexpr DWORD patience_in_milliseconds = 5;

/// Gives the error's number, or zero.
int accept_waiting(NativeHandle listener, Acceptance& acceptance) noexcept {
  WSAPOLLFD request{.fd = listener, .events = POLLRDNORM, .revents = 0};
  if (::WSAPoll(&request, 1, 0) == 0) return WSAEWOULDBLOCK;
  PrivateOverlapped overlapped;
  if (!overlapped.event) return detail::last_error();
  if (!acceptance.start(listener, overlapped)) {
    if (detail::last_error() != ERROR_IO_PENDING) return detail::last_error();
    if (!overlapped.wait(patience_in_milliseconds))
      ::CancelIoEx(detail::to_handle(listener), &overlapped);
    overlapped.wait(INFINITE);
    DWORD count = 0;
    DWORD flags = 0;
    if (!::WSAGetOverlappedResult(listener, &overlapped, &count, FALSE, &flags))
      return detail::last_error() == WSA_OPERATION_ABORTED ? WSAEWOULDBLOCK : detail::last_error();
  }
  return acceptance.finish(listener) ? 0 : detail::last_error();
}

}  // namespace

bool Acceptance::start(NativeHandle listener, OVERLAPPED& overlapped) noexcept {
  NativeAddress local;
  if (::getsockname(listener, local.get(), &local.length) != 0) return false;
  socket = Descriptor(open_socket_handle(local.storage.ss_family, SOCK_STREAM));
  DWORD count = 0;
  return socket && ::AcceptEx(listener, socket.get(), addresses_.data(), 0, address_room,
                              address_room, &count, &overlapped);
}

bool Acceptance::finish(NativeHandle listener) noexcept {
  // That also copies the listener's settings, so Seine's own come after it.
  is_finished_ = !set_option(socket.get(), SOL_SOCKET, SO_UPDATE_ACCEPT_CONTEXT, listener) &&
                 !prepare_socket(socket.get());
  return is_finished_;
}

NativeAddress Acceptance::peer() noexcept {
  sockaddr* local = nullptr;
  sockaddr* remote = nullptr;
  int local_size = 0;
  NativeAddress peer;
  ::GetAcceptExSockaddrs(addresses_.data(), 0, address_room, address_room, &local, &local_size,
                         &remote, &peer.length);
  std::memcpy(&peer.storage, remote, static_cast<std::size_t>(peer.length));
  return peer;
}

/// Not `accept`, which blocks if another process takes the connection first.
NativeHandle accept_now(NativeHandle listener, NativeAddress& peer) noexcept {
  Acceptance acceptance;
  const int error = accept_waiting(listener, acceptance);
  if (error == 0) {
    peer = acceptance.peer();
    return acceptance.socket.release();
  }
  acceptance.socket = {};
  ::WSASetLastError(error);
  return no_handle;
}

std::optional<unsigned> waiting_connections(NativeHandle /*listener*/) noexcept {
  return std::nullopt;
}

bool is_passing_accept_error(int number) noexcept {
  return number == WSAECONNRESET || number == WSAECONNABORTED || number == WSAENOTCONN ||
         number == ERROR_NETNAME_DELETED;
}

}  // namespace seine::io
