#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "seine/base/callback.hpp"
#include "seine/base/time.hpp"

namespace seine::detail::simulation {

/// The virtual clock, and what is going to happen. Events of one moment keep their order.
class Agenda {
 public:
  /// Not zero, which a program may take for "never".
  static constexpr TimePoint start{std::chrono::hours(1)};

  [[nodiscard]] TimePoint now() const noexcept { return now_; }
  [[nodiscard]] bool empty() const noexcept { return events_.empty(); }

  void at(TimePoint time, Runnable event) { add(time, std::move(event)); }
  void after(Duration delay, Runnable event) { add(deadline_after(now_, delay), std::move(event)); }

  /// Runs the next event. If none is due by `limit`, it moves the clock there and gives false.
  bool step(TimePoint limit);

  void clear() noexcept;

 private:
  friend class Alarm;

  using Events = std::multimap<TimePoint, Runnable>;

  Events::iterator add(TimePoint time, Runnable event);

  TimePoint now_ = start;
  Events events_;
};

/// An event that can be moved or called off. Its owner must outlive the call.
class Alarm {
 public:
  Alarm(Agenda& agenda, Runnable ring) noexcept : agenda_(agenda), ring_(std::move(ring)) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm() { cancel(); }

  /// `TimePoint::max()` if it is not set.
  [[nodiscard]] TimePoint time() const noexcept {
    return event_ ? (*event_)->first : TimePoint::max();
  }
  [[nodiscard]] bool is_set() const noexcept { return event_.has_value(); }

  void set(TimePoint time);
  void cancel() noexcept;

 private:
  Agenda& agenda_;
  Runnable ring_;
  std::optional<Agenda::Events::iterator> event_;
};

}  // namespace seine::detail::simulation
