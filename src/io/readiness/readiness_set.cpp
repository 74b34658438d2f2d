#include "io/readiness/readiness_set.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <new>
#include <utility>

#include "io/native/system_error.hpp"
#include "io/shortage.hpp"

namespace seine::io {
namespace {

/// A shorter turn keeps nobody waiting for long.
constexpr std::size_t fewest_events_to_sort = 16;

/// Pooled, since io_uring makes one each time that a socket is full.
class ReadinessWatcher final : public Watcher, public ReadinessEntry, public detail::Pooled {
 public:
  ReadinessWatcher(ReadinessSet& set, int descriptor, Readiness interest, WatchEvents& events)
      : set_(set), events_(events), descriptor_(descriptor), interest_(interest) {}

  void close() noexcept override { set_.retire(*this); }

 private:
  [[nodiscard]] Readiness wanted() const noexcept override { return interest_; }
  [[nodiscard]] int descriptor() const noexcept override { return descriptor_; }

  bool serve(Readiness ready, int /*error*/) override {
    events_.on_ready(
        {.read = ready.read && interest_.read, .write = ready.write && interest_.write});
    return true;
  }

  void report_broken(std::error_code error) override { events_.on_broken(error); }

  ReadinessSet& set_;
  WatchEvents& events_;
  int descriptor_;
  Readiness interest_;
};

}  // namespace

std::error_code ReadinessSet::move_to(Descriptor instance) {
  std::error_code shortage;
  const auto copy = [&](ReadinessEntry& entry) {
    if (shortage || entry.registered_ == Readiness{}) return;
    const std::error_code error = change(instance.get(), entry, {}, entry.registered_);
    if (is_shortage(error)) {
      shortage = error;
    } else if (error) {
      // Its owner may have closed the descriptor, and hears of that when this fails again.
      (void)set_interest(entry, {});
      update(entry);
    }
  };
  for (auto* list : {&changed_, &settled_, &broken_}) list->for_each(copy);
  if (shortage) return shortage;
  instance_ = std::move(instance);
  is_stale_ = false;
  ++generation_;
  return {};
}

Result<bool> ReadinessSet::wait(Duration timeout) {
  apply_changes();
  ready_.clear();
  const std::error_code error = collect(broken_.empty() ? timeout : Duration());
  if (error && broken_.empty()) return failure(error);
  if (ready_.size() >= fewest_events_to_sort) put_longest_unserved_first();
  return !ready_.empty() || !broken_.empty();
}

/// A level-triggered event keeps its place in the kernel's queue, so it would overtake older input,
/// which under load then waits twice as long as the rest.
void ReadinessSet::put_longest_unserved_first() noexcept {
  for (Event& event : ready_) {
    event.age = static_cast<std::uint16_t>(served_ - event.entry->last_served_);
  }
  std::ranges::sort(ready_, std::greater(), &Event::age);
}

bool ReadinessSet::dispatch() {
  bool served = !broken_.empty();
  while (!broken_.empty()) {
    ReadinessEntry& entry = broken_.front();
    settled_.push_back(entry);
    entry.report_broken(system_code(entry.error_));
  }

  // By index, since an upcall may make room for another entry.
  for (std::size_t i = 0; i < ready_.size(); ++i) {
    const auto [entry, ready, error, age] = ready_[i];
    if (entry->retired_) continue;
    entry->last_served_ = ++served_;
    if (ready == Readiness{}) {
      served = true;
      entry->report_broken(system_code(error));
      continue;
    }
    try {
      served |= entry->serve(ready, error);
    } catch (const std::bad_alloc&) {
      served = true;
      if (!entry->retired_) entry->report_broken(system_code(ENOMEM));
    }
  }
  ready_.clear();
  return served;
}

std::error_code ReadinessSet::check_watchable(int descriptor) const noexcept {
  struct stat status{};
  if (::fstat(descriptor, &status) < 0) return system_code();
  return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ? system_code(EPERM)
                                                            : std::error_code();
}

Result<WatcherPtr> ReadinessSet::watch(int descriptor, Readiness interest, WatchEvents& events) {
  if (const std::error_code error = check_watchable(descriptor)) return failure(error);
  auto entry = std::make_unique<ReadinessWatcher>(*this, descriptor, interest, events);
  if (const std::error_code error = add(*entry)) return failure(error);
  return WatcherPtr(entry.release());
}

std::error_code ReadinessSet::add(ReadinessEntry& entry) noexcept {
  // Or what is left of the descriptor's last entry would be in the way.
  if (is_stale_) (void)open();
  settled_.push_back(entry);
  return set_interest(entry, entry.wanted());
}

void ReadinessSet::retire(ReadinessEntry& entry) noexcept {
  // Closing alone would leave it in an epoll set while a forked child still holds the descriptor.
  (void)set_interest(entry, {});
  entry.retired_ = true;
  retired_.push_back(entry);
}

std::error_code ReadinessSet::set_interest(ReadinessEntry& entry, Readiness interest) noexcept {
  if (interest == entry.registered_) return {};
  if (const std::error_code error = change(instance_.get(), entry, entry.registered_, interest)) {
    if (interest != Readiness{}) return error;
    is_stale_ = true;
  }
  entry.registered_ = interest;
  return {};
}

void ReadinessSet::apply_changes() {
  if (is_stale_) (void)open();
  while (!changed_.empty()) {
    ReadinessEntry& entry = changed_.front();
    const std::error_code error = set_interest(entry, entry.wanted());
    entry.error_ = static_cast<std::uint16_t>(error.value());
    (error ? broken_ : settled_).push_back(entry);
  }
  if (!is_stale_) delete_retired();
}

void ReadinessSet::delete_retired() noexcept {
  while (!retired_.empty()) delete &retired_.front();
}

}  // namespace seine::io
