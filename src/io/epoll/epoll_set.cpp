#include "io/epoll/epoll_set.hpp"

#include <algorithm>
#include <climits>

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
  epoll_ = std::move(epoll);
  entries_.for_each([this](EpollEntry& entry) {
    entry.registered_events_ = 0;
    update(entry);
  });
  return {};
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
  for (const auto& [entry, error] : broken_) {
    if (!entry->retired_) entry->report_broken(error);
  }
  broken_.clear();

  for (const epoll_event& event : std::span(ready_).first(std::exchange(ready_count_, 0))) {
    auto* entry = static_cast<EpollEntry*>(event.data.ptr);
    if (entry->retired_) continue;
    // After an error or a hang-up, the call that is due reports what happened.
    const bool ended = (event.events & (EPOLLERR | EPOLLHUP)) != 0;
    served |= entry->serve({.read = ended || (event.events & EPOLLIN) != 0,
                            .write = ended || (event.events & EPOLLOUT) != 0});
  }
  return served;
}

Result<WatcherPtr> EpollSet::watch(int descriptor, Readiness interest, WatchEvents& events) {
  auto entry = std::make_unique<EpollWatcher>(*this, descriptor, interest, events);
  if (const std::error_code error = set_events(*entry, entry->wanted_events())) {
    return failure(error);
  }
  entries_.push_back(*entry);
  return WatcherPtr(entry.release());
}

void EpollSet::add(EpollEntry& entry) {
  entries_.push_back(entry);
  update(entry);
}

void EpollSet::update(EpollEntry& entry) {
  if (!std::exchange(entry.changed_, true)) changed_.push_back(&entry);
}

void EpollSet::retire(EpollEntry& entry) noexcept {
  // Closing alone would leave it in the set while a forked child still holds the descriptor.
  (void)set_events(entry, 0);
  entry.retired_ = true;
  entry.unlink();
  update(entry);
}

std::error_code EpollSet::set_events(EpollEntry& entry, std::uint32_t events) noexcept {
  if (events == entry.registered_events_) return {};
  int operation = EPOLL_CTL_MOD;
  if (entry.registered_events_ == 0) operation = EPOLL_CTL_ADD;
  if (events == 0) operation = EPOLL_CTL_DEL;
  epoll_event event{.events = events, .data = {.ptr = &entry}};
  if (::epoll_ctl(epoll_.get(), operation, entry.descriptor(), &event) < 0) return system_code();
  entry.registered_events_ = events;
  return {};
}

void EpollSet::apply_changes() {
  for (EpollEntry* entry : changed_) {
    entry->changed_ = false;
    if (entry->retired_) {
      delete entry;
    } else if (const std::error_code error = set_events(*entry, entry->wanted_events())) {
      broken_.emplace_back(entry, error);
    }
  }
  changed_.clear();
}

}  // namespace seine::io
