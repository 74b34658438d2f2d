#pragma once

#include "loop/loop_core.hpp"
#include "seine/coro/detail/strand.hpp"

namespace seine::detail {

/// Wakes the running strand at a time. It outlasts a shutdown's other timers, since a shielded task
/// may rely on it to end.
class Alarm final : private TimerNode {
 public:
  explicit Alarm(TimePoint deadline) { strand_.loop().timers().arm(*this, deadline); }

  ~Alarm() override {
    if (is_armed()) strand_.loop().timers().disarm(*this);
  }

  [[nodiscard]] bool has_rung() const noexcept { return has_rung_; }

 private:
  void expire() noexcept override {
    has_rung_ = true;
    strand_.wake();
  }

  [[nodiscard]] bool survives_shutdown() const noexcept override { return true; }

  Strand& strand_ = *running_strand;
  bool has_rung_ = false;
};

}  // namespace seine::detail
