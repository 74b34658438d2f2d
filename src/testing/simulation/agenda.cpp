#include "testing/simulation/agenda.hpp"

#include <algorithm>

namespace seine::detail::simulation {

Agenda::Events::iterator Agenda::add(TimePoint time, Runnable event) {
  return events_.emplace(std::max(time, now_), std::move(event));
}

bool Agenda::step(TimePoint limit) {
  if (events_.empty() || events_.begin()->first > limit) {
    now_ = std::max(now_, limit);
    return false;
  }
  const auto event = events_.extract(events_.begin());
  now_ = event.key();
  event.mapped()();
  return true;
}

void Agenda::clear() noexcept {
  // One at a time, since what an event owns may add or cancel others as it goes.
  while (!events_.empty()) events_.extract(events_.begin());
}

void Alarm::set(TimePoint time) {
  cancel();
  if (time == TimePoint::max()) return;
  event_ = agenda_.add(time, [this] {
    event_.reset();
    ring_();
  });
}

void Alarm::cancel() noexcept {
  if (event_) agenda_.events_.erase(*std::exchange(event_, std::nullopt));
}

}  // namespace seine::detail::simulation
