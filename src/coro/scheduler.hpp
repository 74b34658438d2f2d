#pragma once

#include <cstddef>

#include "loop/loop_core.hpp"
#include "seine/coro/detail/strand.hpp"

namespace seine::detail {

/// A loop's strands: the outermost scope, and the list of those that are ready. Loop-only.
class Scheduler final : public Coroutines, public Scope {
 public:
  explicit Scheduler(LoopCore& loop) noexcept;

  static Scheduler& of(LoopCore& loop);

  [[nodiscard]] LoopCore& loop() const noexcept { return loop_; }

  /// The first may still run in this turn. The second waits for the next.
  void make_ready(StrandLink& strand) noexcept;
  void postpone(StrandLink& strand) noexcept;

  /// How many have been placed and have not ended.
  std::size_t strands = 0;

 private:
  [[nodiscard]] bool has_any() const noexcept override { return strands > 0; }
  void run_ready() noexcept override;
  void cancel_all() noexcept override { cancel(); }
  void destroy_all() noexcept override { destroy(Errc::loop_shut_down); }
  void destroy(const Error& reason) noexcept override { destroy_inner(reason); }

  LoopCore& loop_;
  StrandList ready_;
  StrandList postponed_;
};

}  // namespace seine::detail
