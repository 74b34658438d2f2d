#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>

#include "io/backend.hpp"
#include "seine/base/intrusive_list.hpp"

namespace seine::io {

/// A descriptor in an `EpollSet`.
class EpollEntry : public detail::ListNode {
 public:
  virtual ~EpollEntry() = default;

 private:
  friend class EpollSet;

  [[nodiscard]] virtual int descriptor() const noexcept = 0;
  [[nodiscard]] virtual std::uint32_t wanted_events() const noexcept = 0;
  /// Says whether that was I/O.
  virtual bool serve(Readiness ready) = 0;
  virtual void report_broken(std::error_code error) = 0;

  std::uint32_t registered_events_ = 0;
  /// Why it could not be registered, until that is reported.
  std::uint16_t error_ = 0;
  bool retired_ = false;
};

/// An epoll instance and its entries.
///
/// - Interests are brought up to date just before each wait, so that only net changes cost a call.
/// - A descriptor without interests is not in the set, where a hang-up would be reported for ever.
/// - Events name entries, not descriptors, and a closed entry lives until the next wait. So an
///   event that is stale cannot reach the new owner of its descriptor's number.
/// - What the kernel would not remove, as when a descriptor was closed first and has a duplicate,
///   goes with the whole instance. Closed entries live until that has been replaced.
/// - Each entry is in one of the lists, so no change needs memory.
class EpollSet {
 public:
  EpollSet() = default;
  EpollSet(const EpollSet&) = delete;
  EpollSet& operator=(const EpollSet&) = delete;
  ~EpollSet() { delete_retired(); }

  /// Makes a new instance, which takes over the entries of the one before. A failure changes
  /// nothing.
  Result<void> open();

  [[nodiscard]] int descriptor() const noexcept { return epoll_.get(); }

  /// As on `Backend`.
  Result<bool> wait(Duration timeout);
  bool dispatch();
  Result<WatcherPtr> watch(int descriptor, Readiness interest, WatchEvents& events);

  /// Registers the entry now.
  std::error_code add(EpollEntry& entry) noexcept;

  /// Notes that the entry's `wanted_events` may have changed. A new entry may start with this.
  void update(EpollEntry& entry) noexcept {
    if (!entry.retired_) changed_.push_back(entry);
  }

  /// Unregisters the entry now and deletes it in the next `apply_changes`.
  void retire(EpollEntry& entry) noexcept;

  void apply_changes();

  /// Whether `dispatch` has an error to report, even without a `wait`.
  [[nodiscard]] bool has_broken() const noexcept { return !broken_.empty(); }

  /// Counts the instances.
  [[nodiscard]] unsigned generation() const noexcept { return generation_; }

 private:
  std::error_code set_events(EpollEntry& entry, std::uint32_t events) noexcept;
  std::error_code copy_registrations(const Descriptor& instance);
  void delete_retired() noexcept;

  Descriptor epoll_;
  detail::IntrusiveList<EpollEntry> settled_;
  detail::IntrusiveList<EpollEntry> changed_;
  detail::IntrusiveList<EpollEntry> broken_;
  detail::IntrusiveList<EpollEntry> retired_;
  unsigned generation_ = 0;
  /// The instance holds a registration that its entry does not know of.
  bool is_stale_ = false;
  std::size_t ready_count_ = 0;
  std::array<epoll_event, 256> ready_{};
};

}  // namespace seine::io
