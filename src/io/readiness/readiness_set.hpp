#pragma once

#include <cstdint>
#include <vector>

#include "io/backend.hpp"
#include "seine/base/detail/intrusive_list.hpp"
#include "seine/buffer/buffer.hpp"

namespace seine::io {

/// A descriptor in a `ReadinessSet`.
class ReadinessEntry : public detail::ListNode {
 public:
  virtual ~ReadinessEntry() = default;

  [[nodiscard]] virtual int descriptor() const noexcept = 0;
  [[nodiscard]] bool wants_edges() const noexcept { return wants_edges_; }

 protected:
  /// Edges only in a set that `reports_edges`. Other entries are level-triggered.
  explicit ReadinessEntry(bool edges = false) noexcept : wants_edges_(edges) {}

 private:
  friend class ReadinessSet;

  [[nodiscard]] virtual Readiness wanted() const noexcept = 0;
  /// Says whether that was I/O. `error` is the descriptor's, if the set has heard of one.
  virtual bool serve(Readiness ready, int error) = 0;
  virtual void report_broken(std::error_code error) = 0;

  /// Why it could not be registered, until that is reported.
  std::uint16_t error_ = 0;
  /// The set's count of events when it last served this. A wrap at worst changes an order.
  std::uint16_t last_served_ = 0;
  Readiness registered_;
  bool wants_edges_ : 1;
  bool retired_ : 1 = false;
};

/// The descriptors that one loop waits for, with epoll, poll or kqueue.
///
/// - Interests are brought up to date just before each wait, so that only net changes cost a call.
/// - A descriptor without interests is not in the set, where a hang-up would be reported for ever.
/// - Events name entries, not descriptors, and a closed entry lives until the next wait. So an
///   event that is stale cannot reach the new owner of its descriptor's number.
/// - What the kernel would not remove, as when a descriptor was closed first and has a duplicate,
///   goes with the whole instance. Closed entries live until that has been replaced.
/// - Each entry is in one of the lists, so no removal needs memory.
class ReadinessSet {
 public:
  ReadinessSet(const ReadinessSet&) = delete;
  ReadinessSet& operator=(const ReadinessSet&) = delete;
  virtual ~ReadinessSet() { delete_retired(); }

  /// Makes a new instance in the kernel, which takes over the entries of the one before. A failure
  /// changes nothing.
  virtual Result<void> open() = 0;

  [[nodiscard]] virtual bool reports_edges() const noexcept { return false; }

  /// That of the instance.
  [[nodiscard]] int descriptor() const noexcept { return instance_.get(); }

  /// As on `Backend`.
  Result<bool> wait(Duration timeout);
  bool dispatch();
  Result<WatcherPtr> watch(int descriptor, Readiness interest, WatchEvents& events);

  /// Registers the entry now.
  std::error_code add(ReadinessEntry& entry) noexcept;

  /// Notes that what the entry wants may have changed. A new entry may start with this.
  void update(ReadinessEntry& entry) noexcept {
    if (!entry.retired_) changed_.push_back(entry);
  }

  /// Unregisters the entry now and deletes it in the next `apply_changes`.
  void retire(ReadinessEntry& entry) noexcept;

  void apply_changes();

  /// Whether `dispatch` has an error to report, even without a `wait`.
  [[nodiscard]] bool has_broken() const noexcept { return !broken_.empty(); }

  /// Counts the instances.
  [[nodiscard]] unsigned generation() const noexcept { return generation_; }

  /// What the loop's plain reads go into.
  Buffer receive_block;

 protected:
  /// The most that one wait takes from an instance.
  static constexpr std::size_t max_events = 256;

  /// After an error or a hang-up both directions are ready, and the call that is due reports what
  /// happened. With neither, the entry is broken.
  struct Event {
    ReadinessEntry* entry;
    Readiness ready;
    std::uint16_t error = 0;
    std::uint16_t age = 0;
  };

  ReadinessSet() { ready_.reserve(max_events); }

  /// Changes what `instance` waits for. An empty `Readiness` stands for no registration.
  virtual std::error_code change(int instance, ReadinessEntry& entry, Readiness from,
                                 Readiness to) noexcept = 0;

  /// Waits, and adds to `ready_`, within its capacity.
  virtual std::error_code collect(Duration timeout) noexcept = 0;

  /// Refuses what is always ready, as epoll does by itself.
  [[nodiscard]] virtual std::error_code check_watchable(int descriptor) const noexcept;

  /// The rest of `open`.
  std::error_code move_to(Descriptor instance);

  std::vector<Event> ready_;
  /// The instance holds a registration that its entry does not know of.
  bool is_stale_ = false;

 private:
  std::error_code set_interest(ReadinessEntry& entry, Readiness interest) noexcept;
  void put_longest_unserved_first() noexcept;
  void delete_retired() noexcept;

  Descriptor instance_;
  detail::IntrusiveList<ReadinessEntry> settled_;
  detail::IntrusiveList<ReadinessEntry> changed_;
  detail::IntrusiveList<ReadinessEntry> broken_;
  detail::IntrusiveList<ReadinessEntry> retired_;
  unsigned generation_ = 0;
  std::uint16_t served_ = 0;
};

}  // namespace seine::io
