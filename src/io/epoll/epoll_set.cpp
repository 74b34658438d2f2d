#include "io/epoll/epoll_set.hpp"

#include <sys/epoll.h>

#include <array>

#include "io/makers.hpp"
#include "io/native/system_error.hpp"
#include "io/readiness/readiness_backend.hpp"
#include "io/timeout.hpp"

namespace seine::io {

template <>
Result<std::unique_ptr<Backend>> make<Transport::epoll>() {
  return make_readiness_backend(Transport::epoll, std::make_unique<EpollSet>());
}

Result<void> EpollSet::open() {
  Descriptor epoll(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) return system_failure("epoll_create1");
  const std::error_code error = move_to(std::move(epoll));
  return error ? system_failure("epoll_ctl", error.value()) : Result<void>();
}

std::error_code EpollSet::change(int instance, ReadinessEntry& entry, Readiness from,
                                 Readiness to) noexcept {
  int operation = EPOLL_CTL_MOD;
  if (from == Readiness{}) operation = EPOLL_CTL_ADD;
  if (to == Readiness{}) operation = EPOLL_CTL_DEL;
  epoll_event event{.events = (to.read ? EPOLLIN : 0U) | (to.write ? EPOLLOUT : 0U) |
                              (entry.wants_edges() ? EPOLLET : 0U),
                    .data = {.ptr = &entry}};
  return ::epoll_ctl(instance, operation, entry.descriptor(), &event) < 0 ? system_code()
                                                                          : std::error_code();
}

std::error_code EpollSet::collect(Duration timeout) noexcept {
  std::array<epoll_event, max_events> events;
  const int count = ::epoll_wait(descriptor(), events.data(), max_events, to_milliseconds(timeout));
  if (count < 0) return system_code();
  for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(count))) {
    constexpr std::uint32_t ended = EPOLLERR | EPOLLHUP;
    ready_.push_back({.entry = static_cast<ReadinessEntry*>(event.data.ptr),
                      .ready = {.read = (event.events & (EPOLLIN | ended)) != 0,
                                .write = (event.events & (EPOLLOUT | ended)) != 0}});
  }
  return {};
}

}  // namespace seine::io
