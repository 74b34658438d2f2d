#pragma once

// The calls on a socket that differ from system to system. None waits. The folders that are named
// for a system define them.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <system_error>
#include <vector>

#include "io/native/native_address.hpp"
#include "io/native/system_error.hpp"
#include "io/socket.hpp"

namespace seine::io {

/// What a call has done: `count` bytes or datagrams have moved, and then it met one of the others.
struct Transfer {
  std::size_t count = 0;
  /// The socket is empty, or full.
  bool is_blocked = false;
  std::error_code error = {};
};

/// What the last call's failure comes to.
Transfer failed_transfer() noexcept;

/// Does what the process must before its first socket.
void start_sockets() noexcept;

/// These two give a socket that is non-blocking, close-on-exec and raises no `SIGPIPE`, or else
/// `no_handle`. The last error then says why.
NativeHandle open_socket_handle(int domain, int type) noexcept;
NativeHandle accept_now(NativeHandle listener, NativeAddress& peer) noexcept;

/// How many connections wait for `listener`, where asking costs less than an accept that fails.
std::optional<unsigned> waiting_connections(NativeHandle listener) noexcept;

/// Makes any socket like those.
std::error_code prepare_socket(NativeHandle socket) noexcept;

/// For a socket that has just been opened, or `no_handle`: `prepare_socket`, or else a close.
inline NativeHandle prepared(NativeHandle handle) noexcept {
  Descriptor socket(handle);
  const std::error_code error = socket ? prepare_socket(handle) : system_code();
  if (!error) return socket.release();
  socket = {};
  detail::set_last_error(error.value());
  return no_handle;
}

/// Whether a failed accept concerns only the connection that it would have given.
bool is_passing_accept_error(int number) noexcept;

/// No error if it has succeeded or goes on in the background.
std::error_code start_connect(NativeHandle socket, NativeAddress& remote) noexcept;

Result<int> domain_of(NativeHandle socket);
Result<PeerCredentials> credentials_of_peer(NativeHandle socket);
std::optional<std::size_t> unacknowledged_bytes(NativeHandle socket) noexcept;

/// Whether an IPv6 socket takes options at the level of IPv4.
bool takes_ipv4_options(NativeHandle socket) noexcept;

/// A count of zero alone is the end of the stream.
Transfer receive_now(NativeHandle socket, std::span<std::byte> room) noexcept;

/// The same, and adds up to `limit` descriptors to `passed`. More give `std::errc::message_size`.
Transfer receive_now(NativeHandle socket, std::span<std::byte> room, std::size_t limit,
                     std::vector<Descriptor>& passed);

/// Sends from the first `limit` bytes of `queue`, with `passed` on the first.
Transfer send_pieces(NativeHandle socket, const ByteQueue& queue, std::size_t limit,
                     std::span<const Descriptor> passed) noexcept;

/// A count of zero alone is the end of the file.
Transfer send_from_file(NativeHandle socket, const Descriptor& file, std::uint64_t offset,
                        std::size_t length);

/// An error comes only with a count of zero.
Transfer send_datagrams(NativeHandle socket, bool is_ipv6,
                        std::span<const Packet* const> packets) noexcept;

/// Keeps at most `limit` bytes of each.
Transfer receive_datagrams(NativeHandle socket, std::span<Packet> packets, std::size_t limit);

/// For a status of `getaddrinfo`: the system's error, or `Errc::unknown_host` with its words.
Error look_up_error(int status);

template <class T>
std::error_code set_option(NativeHandle socket, int level, int name, const T& value) noexcept {
  const auto* bytes = reinterpret_cast<const char*>(&value);
  return ::setsockopt(socket, level, name, bytes, sizeof value) < 0 ? system_code()
                                                                    : std::error_code();
}

template <class T = int>
Result<T> get_option(NativeHandle socket, int level, int name) noexcept {
  T value{};
  socklen_t length = sizeof value;
  if (::getsockopt(socket, level, name, reinterpret_cast<char*>(&value), &length) < 0)
    return failure(system_code());
  return value;
}

}  // namespace seine::io
