#include "handler/token_bucket.hpp"

#include <algorithm>
#include <utility>

#include "seine/base/error.hpp"

namespace seine::detail {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr double bursts_per_second = 10;
constexpr double slices_per_second = 50;
constexpr double largest_offer = 64 << 10;

void check_rate(const Rate& rate, const std::string& name) {
  if (rate.burst == 0 || rate.bytes_per_second > 0) return;
  Error(Errc::invalid_option, "option " + name + ".burst needs " + name + ".bytes_per_second")
      .raise();
}

}  // namespace

void check_limits(const TrafficLimits& limits) {
  check_rate(limits.read, "read");
  check_rate(limits.write, "write");
}

double TokenBucket::per_second() const noexcept {
  return static_cast<double>(rate_.bytes_per_second);
}

double TokenBucket::burst() const noexcept {
  if (rate_.burst > 0) return static_cast<double>(rate_.burst);
  return std::max(per_second() / bursts_per_second, 1.0);
}

void TokenBucket::set_rate(const Rate& rate) noexcept {
  if (rate == rate_) return;
  ++changes_;
  const Rate old = std::exchange(rate_, rate);
  if (old.bytes_per_second == 0) {
    balance_ = burst();
  } else if (balance_ >= 0) {
    balance_ = std::min(balance_, burst());
  } else {
    const double booked_seconds = -balance_ / static_cast<double>(old.bytes_per_second);
    balance_ = -std::min(booked_seconds, Seconds(horizon).count()) * per_second();
  }
}

void TokenBucket::refill(TimePoint now) noexcept {
  // Another loop may have read its clock later, and got here first.
  if (now <= refilled_) return;
  balance_ = std::min(burst(), balance_ + Seconds(now - refilled_).count() * per_second());
  refilled_ = now;
}

bool TokenBucket::has(TimePoint now, std::uint64_t bytes) noexcept {
  refill(now);
  return !is_limited() || balance_ >= static_cast<double>(bytes);
}

std::uint64_t TokenBucket::offer(TimePoint now) noexcept {
  refill(now);
  const double slice = std::min(per_second() / slices_per_second, burst());
  const double wanted = is_limited() ? std::max(slice, balance_) : largest_offer;
  return static_cast<std::uint64_t>(std::clamp(wanted, 1.0, largest_offer));
}

TimePoint TokenBucket::take(TimePoint now, std::uint64_t bytes) noexcept {
  if (!is_limited()) return now;
  refill(now);
  balance_ -= static_cast<double>(bytes);
  return balance_ >= 0 ? now : deadline_after(refilled_, Seconds(-balance_ / per_second()));
}

}  // namespace seine::detail
