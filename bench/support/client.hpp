// Plain clients of the example servers.

#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "io/native/native_address.hpp"
#include "seine/buffer/buffer.hpp"
#include "support/harness.hpp"

namespace bench {

inline constexpr std::array transports{"io_uring", "epoll"};

template <class T>
void set_option(const Descriptor& socket, int level, int name, const T& value) {
  check(::setsockopt(socket.get(), level, name, &value, sizeof value), "setsockopt");
}

/// Its calls block for at most `patience_ms`. It closes with a reset, which leaves no port waiting.
inline Descriptor connect_to(const Contender& server, Descriptor socket = open_socket()) {
  const timeval patience{.tv_sec = patience_ms / 1000, .tv_usec = 0};
  set_option(socket, SOL_SOCKET, SO_RCVTIMEO, patience);
  set_option(socket, SOL_SOCKET, SO_SNDTIMEO, patience);
  set_option(socket, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  seine::io::NativeAddress native(server.address);
  check(::connect(socket.get(), native.get(), native.length), server.name.c_str());
  return socket;
}

inline void send_all(const Descriptor& socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    bytes.remove_prefix(static_cast<std::size_t>(check(count, "send")));
  }
}

/// Drops up to `most` bytes without copying them, so that the load is lighter than the server.
inline std::size_t discard_some(const Descriptor& socket, std::size_t most, int flags = 0) {
  const ssize_t count = ::recv(socket.get(), nullptr, most, flags | MSG_TRUNC);
  if (count == 0) throw std::runtime_error("a server ended a stream");
  if (count < 0 && errno == EAGAIN && (flags & MSG_DONTWAIT) != 0) return 0;
  return static_cast<std::size_t>(check(count, "recv"));
}

inline void discard(const Descriptor& socket, std::size_t count) {
  while (count > 0) count -= discard_some(socket, count);
}

/// So many frames with a 4-byte length, which suit `echo_server` as well as `frame_server`.
inline std::string frames(std::size_t count, std::size_t size_with_length) {
  const auto payload = static_cast<std::uint32_t>(size_with_length - 4);
  seine::Buffer buffer;
  for (std::size_t i = 0; i < count; ++i) buffer.write<std::uint32_t>(payload).write_zeros(payload);
  return std::string(buffer.view());
}

}  // namespace bench
