#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_set>
#include <vector>

#include "stress/ledger.hpp"
#include "support/dice.hpp"

namespace seine::test::stress {

constexpr std::size_t loop_count = 3;
constexpr std::size_t thread_count = 3;
/// One on each loop, and one on each plain thread.
constexpr std::size_t actor_count = loop_count + thread_count;

// The streams of a seed's dice. The actors have the first ones.
constexpr std::uint64_t options_stream = actor_count;
constexpr std::uint64_t shutdown_stream = actor_count + 1;
constexpr std::uint64_t first_side_stream = actor_count + 2;

/// The books of one side of a connection. They outlive its channel, and do not keep that alive.
struct Side {
  /// What one actor has written to this side, and what has arrived of its writes to the peer.
  struct Lane {
    Relaxed<std::uint32_t> written;
    /// One past the last record whose completion succeeded.
    Relaxed<std::uint32_t> confirmed;
    Relaxed<std::uint32_t> received;
  };

  std::array<Lane, actor_count> lanes;
  std::atomic<Side*> peer{nullptr};
  /// The first record of each lane whose completion failed. Failures may run on any thread.
  std::mutex failure_mutex;
  std::array<std::optional<std::uint32_t>, actor_count> first_failed;
  Relaxed<bool> is_gone;
  /// It closed because the peer's stream had ended, and so has read all of that.
  Relaxed<bool> has_read_all;
};

struct Connection {
  Channel channel;
  Side* side;
};

/// A handle that any thread may copy or replace, so that any may drop the last reference.
template <class T>
class Shared {
 public:
  [[nodiscard]] std::optional<T> get() const {
    const std::scoped_lock lock(mutex_);
    return value_;
  }

  std::optional<T> exchange(std::optional<T> value) {
    const std::scoped_lock lock(mutex_);
    value_.swap(value);
    return value;
  }

 private:
  mutable std::mutex mutex_;
  std::optional<T> value_;
};

/// Carries the second half of an operation, such as dropping a pause or cancelling a future, to
/// whichever thread comes by next.
class Chores {
 public:
  /// Leaves `chore` in the next place, and runs the one that was there.
  void hand_over(Runnable chore) { replace(std::make_unique<Runnable>(std::move(chore))); }
  void run_one() { replace(nullptr); }

  [[nodiscard]] bool empty() const;

 private:
  void replace(std::unique_ptr<Runnable> chore);

  std::array<std::atomic<Runnable*>, 24> places_{};
  Relaxed<std::size_t> turn_;
};

/// What the actors of one trial share: loops, a listener, and the connections between them.
class Arena {
 public:
  Arena(std::uint64_t seed, LoopGroupOptions options, Ledger& books);

  /// Starts a connection whose two sides will offer themselves.
  Future<Channel> connect(bool by_name);

  /// Puts it in the place of one that has closed, or else of any.
  void offer(Connection connection);

  Side& add_side();
  [[nodiscard]] std::vector<Side*> sides();

  [[nodiscard]] ChannelGroup make_group(Dice& dice) const;
  [[nodiscard]] ConnectionPool make_pool();

  /// Notes that a lease of `channel` begins or ends.
  void note_lease(const Channel& channel, bool begins);

  const std::uint64_t seed;
  Ledger& ledger;
  Chores chores;
  /// Only the actor that shuts it down uses it, and may destroy it.
  std::unique_ptr<EventLoopGroup> owner;
  const std::vector<EventLoop> loops;
  std::array<Shared<Connection>, 10> connections;
  Shared<ChannelGroup> group;
  Shared<ConnectionPool> pool;
  Queue<Bytes> queue{4};

 private:
  const Loops all_loops_;
  /// Keeps the port from other programs once the listener has closed.
  Descriptor reservation_;
  Address address_;
  Bootstrap client_;
  Relaxed<std::size_t> turn_;
  std::mutex sides_mutex_;
  std::deque<Side> sides_;
  std::mutex leased_mutex_;
  std::unordered_set<Channel> leased_;
};

}  // namespace seine::test::stress
