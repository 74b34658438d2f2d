#include "io/epoll/epoll_set.hpp"

#include <algorithm>
#include <climits>
#include <new>
#include <utility>

#include "io/posix/system_error.hpp"

namespace seine::io {
namespace {

/// Pooled, since io_uring makes one each time that a socket is full.
class EpollWatcher final : public Watcher, public EpollEntry, public detail::Pooled {
 public:
  EpollWatcher(EpollSet& set, int descriptor, Readiness interest, WatchEvents& events)
      : set_(set), events_(events), descriptor_(descriptor), interest_(interest) {}

  void close() noexcept override { set_.retire(*this); }

  [[nodiscard]] std::uint32_t wanted_events() const noexcept override {
    return (interest_.read ? EPOLLIN : 0U) | (interest_.write ? EPOLLOUT : 0U);
  }

 private:
  [[nodiscard]] int descriptor() const noexcept override { return descriptor_; }

  bool serve(Readiness ready) override {
    events_.on_ready(
        {.read = ready.read && interest_.read, .write = ready.write && interest_.write});
    return true;
  }

  void report_broken(std::error_code error) override { events_.on_broken(error); }

  EpollSet& set_;
  WatchEvents& events_;
  int descriptor_;
  Readiness interest_;
};

int to_milliseconds(Duration timeout) {
  if (timeout == Duration::max()) return -1;
  const auto rounded_up = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
  return static_cast<int>(std::min<std::chrono::milliseconds::rep>(rounded_up, INT_MAX));
}

}  // namespace

Result<void> EpollSet::open() {
  Descriptor epoll(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) return system_failure("epoll_create1");
  if (const std::error_code error = copy_registrations(epoll))
    return system_failure("epoll_ctl", error.value());
  epoll_ = std::move(epoll);
  is_stale_ = false;
  ++generation_;
  return {};
}

std::error_code EpollSet::copy_registrations(const Descriptor& instance) {
  std::error_code error;
  const auto copy = [&](EpollEntry& entry) {
    if (error || entry.registered_events_ == 0) return;
    epoll_event event{.events = entry.registered_events_, .data = {.ptr = &entry}};
    if (::epoll_ctl(instance.get(), EPOLL_CTL_ADD, entry.descriptor(), &event) == 0) return;
    if (errno == ENOMEM || errno == ENOSPC) {
      error = system_code();
    } else {
      // Its owner may have closed the descriptor, and hears of that when this fails again.
      entry.registered_events_ = 0;
      is_stale_ = true;
      update(entry);
    }
  };
  for (auto* list : {&changed_, &settled_, &broken_}) list->for_each(copy);
  return error;
}

Result<bool> EpollSet::wait(Duration timeout) {
  apply_changes();
  const int count = ::epoll_wait(epoll_.get(), ready_.data(), static_cast<int>(ready_.size()),
                                 broken_.empty() ? to_milliseconds(timeout) : 0);
  ready_count_ = static_cast<std::size_t>(std::max(count, 0));
  if (count < 0 && broken_.empty()) return failure(system_code());
  return count > 0 || !broken_.empty();
}

bool EpollSet::dispatch() {
  bool served = !broken_.empty();
  while (!broken_.empty()) {
    EpollEntry& entry = broken_.front();
    settled_.push_back(entry);
    entry.report_broken(system_code(entry.error_));
  }

  for (const epoll_event& event : std::span(ready_).first(std::exchange(ready_count_, 0))) {
    auto* entry = static_cast<EpollEntry*>(event.data.ptr);
    if (entry->retired_) continue;
    // After an error or a hang-up, the call that is due reports what happened.
    const bool ended = (event.events & (EPOLLERR | EPOLLHUP)) != 0;
    try {
      served |= entry->serve({.read = ended || (event.events & EPOLLIN) != 0,
                              .write = ended || (event.events & EPOLLOUT) != 0});
    } catch (const std::bad_alloc&) {
      served = true;
      if (!entry->retired_) entry->report_broken(system_code(ENOMEM));
    }
  }
  return served;
}

Result<WatcherPtr> EpollSet::watch(int descriptor, Readiness interest, WatchEvents& events) {
  auto entry = std::make_unique<EpollWatcher>(*this, descriptor, interest, events);
  if (const std::error_code error = add(*entry)) return failure(error);
  return WatcherPtr(entry.release());
}

std::error_code EpollSet::add(EpollEntry& entry) noexcept {
  // Or what is left of the descriptor's last entry would be in the way.
  if (is_stale_) (void)open();
  settled_.push_back(entry);
  return set_events(entry, entry.wanted_events());
}

void EpollSet::retire(EpollEntry& entry) noexcept {
  // Closing alone would leave it in the set while a forked child still holds the descriptor.
  (void)set_events(entry, 0);
  entry.retired_ = true;
  retired_.push_back(entry);
}

std::error_code EpollSet::set_events(EpollEntry& entry, std::uint32_t events) noexcept {
  if (events == entry.registered_events_) return {};
  int operation = EPOLL_CTL_MOD;
  if (entry.registered_events_ == 0) operation = EPOLL_CTL_ADD;
  if (events == 0) operation = EPOLL_CTL_DEL;
  epoll_event event{.events = events, .data = {.ptr = &entry}};
  if (::epoll_ctl(epoll_.get(), operation, entry.descriptor(), &event) < 0) {
    if (operation != EPOLL_CTL_DEL) return system_code();
    is_stale_ = true;
  }
  entry.registered_events_ = events;
  return {};
}

void EpollSet::apply_changes() {
  if (is_stale_) (void)open();
  while (!changed_.empty()) {
    EpollEntry& entry = changed_.front();
    const std::error_code error = set_events(entry, entry.wanted_events());
    entry.error_ = static_cast<std::uint16_t>(error.value());
    (error ? broken_ : settled_).push_back(entry);
  }
  if (!is_stale_) delete_retired();
}

void EpollSet::delete_retired() noexcept {
  while (!retired_.empty()) delete &retired_.front();
}

}  // namespace seine::io
