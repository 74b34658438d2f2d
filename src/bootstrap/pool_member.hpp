#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <optional>

#include "seine/channel/context.hpp"

namespace seine::detail {

class PoolBucket;

enum class PoolStage : std::uint8_t {
  connecting,
  /// Still connecting, after a waiter gave up on it. It may hang, so no other counts on it.
  overdue,
  idle,
  checking,
  /// It has passed its health check, and is about to be leased.
  passed,
  leased,
  closing,
};
constexpr std::size_t pool_stage_count = 7;

/// One connection of a pool, from the start of its connect step until it has closed. Loop-only, but
/// for `channel` and `input`, which its lease uses.
class PoolMember : public std::enable_shared_from_this<PoolMember> {
 public:
  /// What becomes of input.
  enum class Input : std::uint8_t {
    /// It passes, as the server of a new connection may speak first.
    greeting,
    /// It passes: the connection is in use.
    expected,
    /// It is dropped, and evicts the connection.
    unsolicited,
  };

  /// Takes the connect step's channel, and starts to watch it. Without memory, it aborts that.
  [[nodiscard]] Result<void> adopt(const Channel& connected);

  /// Whether a message may go on. If not, it has evicted the connection.
  [[nodiscard]] bool admit_input();

  /// Whether the connection could serve another request.
  [[nodiscard]] bool is_sound(TimePoint now) const noexcept;

  /// Whether all that has been read has passed the pipeline, and more would be read.
  [[nodiscard]] bool is_quiet() const noexcept;

  /// Reads while nobody uses the connection, even without `auto_read`, to see it close.
  void start_watching();
  void stop_watching();

  std::optional<Channel> channel;
  std::atomic<Input> input{Input::greeting};

  // Its bucket's own.

  /// Null once it has left.
  PoolBucket* bucket = nullptr;
  PoolStage stage = PoolStage::connecting;
  std::list<std::shared_ptr<PoolMember>>::iterator place;
  /// Holds its node of the shard's idle order while it is not idle, so that a release allocates
  /// none.
  std::list<PoolMember*> parked{this};
  const std::list<PoolMember*>::iterator idle_place = parked.begin();
  /// Ends the time that it may stay idle, or its health check.
  Timer timer;
  TimePoint idle_since;
  TimePoint retire_at = TimePoint::max();
  std::optional<Future<Channel>> connect;
  /// The number of the last waiter that came before its connect began.
  std::uint64_t last_waiter = 0;
  std::optional<Future<void>> check;

 private:
  class Sentry;

  /// Null once the handler has been removed.
  Context* sentry_ = nullptr;
  unsigned reads_in_progress_ = 0;
  /// One direction has ended, or the channel is being drained.
  bool ending_ = false;
  bool reads_on_request_ = false;
};

}  // namespace seine::detail
