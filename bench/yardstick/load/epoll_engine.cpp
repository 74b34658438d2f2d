#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <span>
#include <utility>
#include <vector>

#include "engine.hpp"
#include "failure.hpp"

namespace load {
namespace {

class EpollEngine final : public Engine {
 public:
  ~EpollEngine() override { close(epoll_); }

  [[nodiscard]] const char* name() const override { return "epoll"; }

  void add(Connection& connection) override {
    epoll_event event{.events = EPOLLIN, .data = {.ptr = &connection}};
    check(epoll_ctl(epoll_, EPOLL_CTL_ADD, connection.fd, &event), "epoll_ctl");
  }

  void send(Connection& connection, std::string_view data) override {
    const ssize_t sent = ::send(connection.fd, data.data(), data.size(), MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN) fail("send", errno);
    if (sent > 0) data.remove_prefix(static_cast<std::size_t>(sent));
    if (!data.empty()) blocked_.emplace_back(&connection, data);
  }

  bool poll(Receiver& receiver) override {
    for (const auto& [connection, rest] : std::exchange(blocked_, {})) send(*connection, rest);
    const int count = epoll_wait(epoll_, events_.data(), static_cast<int>(events_.size()), 0);
    if (count <= 0) return false;
    for (const epoll_event& event : std::span(events_).first(static_cast<std::size_t>(count))) {
      read(*static_cast<Connection*>(event.data.ptr), receiver);
    }
    return true;
  }

 private:
  void read(Connection& connection, Receiver& receiver) {
    const ssize_t size = recv(connection.fd, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (size == 0) fail("the server closed a connection");
    if (size < 0 && errno != EAGAIN) fail("recv", errno);
    if (size > 0) receiver.on_data(connection, {buffer_.data(), static_cast<std::size_t>(size)});
  }

  int epoll_ = check(epoll_create1(0), "epoll_create1");
  std::array<epoll_event, 256> events_{};
  std::vector<char> buffer_ = std::vector<char>(256 << 10);
  std::vector<std::pair<Connection*, std::string_view>> blocked_;
};

}  // namespace

std::unique_ptr<Engine> make_epoll_engine() { return std::make_unique<EpollEngine>(); }

}  // namespace load
