#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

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
  bool changed_ = false;
  bool retired_ = false;
};

/// An epoll instance and its entries.
///
/// - Interests are brought up to date just before each wait, so that only net changes cost a call.
/// - A descriptor without interests is not in the set, where a hang-up would be reported for ever.
/// - Events name entries, not descriptors, and a closed entry lives until the next wait. So an
///   event that is stale cannot reach the new owner of its descriptor's number.
class EpollSet {
 public:
  EpollSet() = default;
  EpollSet(const EpollSet&) = delete;
  EpollSet& operator=(const EpollSet&) = delete;
  ~EpollSet() { apply_changes(); }

  /// Makes a new instance, which takes over the entries of the one before.
  Result<void> open();

  [[nodiscard]] int descriptor() const noexcept { return epoll_.get(); }

  /// As on `Backend`.
  Result<bool> wait(Duration timeout);
  bool dispatch();
  Result<WatcherPtr> watch(int descriptor, Readiness interest, WatchEvents& events);

  void add(EpollEntry& entry);

  /// Notes that the entry's `wanted_events` may have changed.
  void update(EpollEntry& entry);

  /// Unregisters the entry now and deletes it in the next `apply_changes`.
  void retire(EpollEntry& entry) noexcept;

  void apply_changes();

 private:
  std::error_code set_events(EpollEntry& entry, std::uint32_t events) noexcept;

  Descriptor epoll_;
  detail::IntrusiveList<EpollEntry> entries_;
  std::vector<EpollEntry*> changed_;
  std::vector<std::pair<EpollEntry*, std::error_code>> broken_;
  std::size_t ready_count_ = 0;
  std::array<epoll_event, 256> ready_{};
};

}  // namespace seine::io
