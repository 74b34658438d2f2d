#include "support/peer.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <random>
#include <stdexcept>
#include <system_error>

#include "io/posix/native_address.hpp"

namespace seine::test {
namespace {

template <class T>
T check(T result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

Descriptor open_socket(const Address& address) {
  const int domain = io::NativeAddress(address).storage.ss_family;
  return Descriptor(check(::socket(domain, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
}

Address bound_address(int socket) {
  io::NativeAddress native;
  check(::getsockname(socket, native.get(), &native.length), "getsockname");
  return native.to_address();
}

void await(int socket, short events, ManualLoop* loop) {
  const auto is_ready = [&](std::chrono::milliseconds timeout) {
    pollfd entry{.fd = socket, .events = events, .revents = 0};
    return ::poll(&entry, 1, static_cast<int>(timeout.count())) != 0;
  };
  if (loop) return drive_until(*loop, [&] { return is_ready({}); });
  if (!is_ready(patience)) throw std::runtime_error("the peer waited in vain");
}

}  // namespace

Peer Peer::connect(const Address& server, ManualLoop* loop, std::optional<int> receive_buffer) {
  Descriptor socket = open_socket(server);
  if (receive_buffer) {
    check(::setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &*receive_buffer, sizeof(int)),
          "setsockopt");
  }
  io::NativeAddress native(server);
  check(::connect(socket.get(), native.get(), native.length), "connect");
  return Peer(std::move(socket), loop);
}

void Peer::send(std::string_view bytes) {
  while (!bytes.empty()) {
    await(socket_.get(), POLLOUT, loop_);
    bytes.remove_prefix(send_some(bytes));
  }
}

std::size_t Peer::send_some(std::string_view bytes) {
  const ssize_t count =
      ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) return 0;
  return static_cast<std::size_t>(check(count, "send"));
}

std::string Peer::receive(std::size_t count) {
  std::string bytes;
  while (bytes.size() < count) {
    if (ended_) throw std::runtime_error("the stream ended after " + std::to_string(bytes.size()));
    await(socket_.get(), POLLIN, loop_);
    bytes += receive_some(std::min<std::size_t>(count - bytes.size(), 65536));
  }
  return bytes;
}

std::string Peer::receive_some(std::size_t limit) {
  std::string bytes(limit, '\0');
  const ssize_t count = ::recv(socket_.get(), bytes.data(), limit, MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) return {};
  bytes.resize(static_cast<std::size_t>(check(count, "recv")));
  ended_ = count == 0;
  return bytes;
}

std::string Peer::receive_to_end() {
  std::string bytes;
  while (!ended_) {
    await(socket_.get(), POLLIN, loop_);
    bytes += receive_some();
  }
  return bytes;
}

void Peer::shutdown_output() { check(::shutdown(socket_.get(), SHUT_WR), "shutdown"); }

void Peer::reset() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  check(::setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once), "setsockopt");
  close();
}

Address Peer::local_address() const { return bound_address(socket_.get()); }

PeerListener::PeerListener(std::optional<int> backlog, const Address& local)
    : socket_(open_socket(local)) {
  io::NativeAddress native(local);
  check(::bind(socket_.get(), native.get(), native.length), "bind");
  if (backlog) check(::listen(socket_.get(), *backlog), "listen");
}

Peer PeerListener::accept(ManualLoop* loop) {
  await(socket_.get(), POLLIN, loop);
  return Peer(Descriptor(check(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept")),
              loop);
}

Address PeerListener::address() const { return bound_address(socket_.get()); }

std::string pattern(std::size_t size, unsigned seed) {
  std::mt19937_64 random(seed);
  std::string bytes(size, '\0');
  for (std::size_t offset = 0; offset < size; offset += sizeof(std::uint64_t)) {
    const std::uint64_t word = random();
    std::memcpy(&bytes[offset], &word, std::min(sizeof word, size - offset));
  }
  return bytes;
}

}  // namespace seine::test
