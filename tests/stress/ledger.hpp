#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <seine/seine.hpp>

namespace seine::test::stress {

/// A figure that threads share. It orders nothing, or the test's own books would hide races from
/// ThreadSanitizer.
template <class T>
class Relaxed {
 public:
  Relaxed(T value = {}) noexcept : value_(value) {}

  operator T() const noexcept { return value_.load(std::memory_order_relaxed); }
  void set(T value) noexcept { value_.store(value, std::memory_order_relaxed); }

  /// Gives the value from before.
  T add(T amount = 1) noexcept { return value_.fetch_add(amount, std::memory_order_relaxed); }
  void subtract() noexcept { value_.fetch_sub(1, std::memory_order_relaxed); }

 private:
  std::atomic<T> value_;
};

/// The first five end by themselves. The others may last as long as their channel.
enum class Kind { actor, completion, listener, task, coroutine, handler, attachment, buffer };

/// Counts what a trial has made and what is left of it, and collects the broken promises. Any
/// thread.
class Ledger {
 public:
  void require(bool holds, std::string_view otherwise) {
    if (holds) return;
    const std::scoped_lock lock(mutex_);
    faults_.emplace(otherwise);
  }

  /// For a callback that belongs to `loop`, and may run anywhere once that has terminated.
  void require_on(const EventLoop& loop, std::string_view what) {
    if (loop.in_event_loop() || loop.is_terminated()) return;
    require(false, std::string(what) + " ran beside its loop");
  }

  [[nodiscard]] std::set<std::string> faults() const {
    const std::scoped_lock lock(mutex_);
    return faults_;
  }

  [[nodiscard]] std::size_t live(Kind kind) const { return live_[index(kind)]; }

  /// What is left of the kinds up to `last`, such as `2 tasks, `.
  [[nodiscard]] std::string leftovers(Kind last = Kind::buffer) const {
    std::string text;
    for (std::size_t i = 0; i <= index(last); ++i) {
      if (const std::size_t count = live_[i])
        text += std::to_string(count) + ' ' + names[i] + "s, ";
    }
    return text;
  }

 private:
  friend class Ticket;

  static constexpr std::array names{"actor",     "completion", "listener",   "task",
                                    "coroutine", "handler",    "attachment", "buffer"};

  static std::size_t index(Kind kind) { return static_cast<std::size_t>(kind); }

  std::array<Relaxed<std::size_t>, names.size()> live_;
  mutable std::mutex mutex_;
  std::set<std::string> faults_;
};

/// Travels with something that Seine must destroy, and may run at most once. A completion or a
/// listener must also have run by then.
class Ticket {
 public:
  Ticket(Ledger& ledger, Kind kind) : ledger_(&ledger), kind_(Ledger::index(kind)) {
    ledger.live_[kind_].add();
    is_owed_ = kind == Kind::completion || kind == Kind::listener;
  }

  Ticket(Ticket&& other) noexcept
      : ledger_(std::exchange(other.ledger_, nullptr)),
        kind_(other.kind_),
        is_owed_(other.is_owed_),
        is_punched_(other.is_punched_) {}

  ~Ticket() {
    if (!ledger_) return;
    if (is_owed_ && !is_punched_) complain(" was dropped and never ran");
    ledger_->live_[kind_].subtract();
  }

  void punch() {
    if (std::exchange(is_punched_, true)) complain(" ran twice");
  }

 private:
  void complain(const char* fault) {
    ledger_->require(false, std::string("one ") + Ledger::names[kind_] + fault);
  }

  Ledger* ledger_;
  std::size_t kind_;
  bool is_owed_ = false;
  bool is_punched_ = false;
};

}  // namespace seine::test::stress
