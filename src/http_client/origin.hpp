#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "client_core.hpp"

namespace seine::http::detail {

class Call;

/// A call that waits for a stream.
struct Waiter {
  std::shared_ptr<Call> call;
  /// Calls are counted as they come. One that goes first has zero.
  std::uint64_t number;
  Timer deadline = {};
};

/// What one client knows on one loop of a server that may speak HTTP/2. It shares such connections
/// among the calls, and leases each from the pool for as long as it has streams.
///
/// It asks the pool for one connection at a time, since that may be enough for all who wait. Once
/// it has seen HTTP/1.1, each call gets its own. Its calls and its connections keep it. Loop-only.
class Origin : public std::enable_shared_from_this<Origin> {
 public:
  using Name = std::pair<std::uint64_t, std::string>;
  using Table = std::map<Name, std::weak_ptr<Origin>>;

  static std::shared_ptr<Origin> of(const EventLoop& loop, const ClientCore& client,
                                    const PoolKey& key);

  Origin(EventLoop loop, PoolKey key, std::shared_ptr<Table> table, Table::iterator entry);
  Origin(const Origin&) = delete;
  Origin& operator=(const Origin&) = delete;
  ~Origin();

  /// Gives the call a stream or sends it to the pool, now or later, or fails it.
  void serve(const std::shared_ptr<Call>& call, bool is_urgent);
  void withdraw(Call& call);

  /// Takes the lease if its connection speaks HTTP/2, and says so.
  bool adopt(Lease& lease);

  /// Serves those who wait, and gives back the connections that are not needed.
  void advance();

  /// The same, in a task. Without memory for that, at once.
  void wake();

 private:
  struct Carrier {
    /// Null once the connection has closed.
    [[nodiscard]] http2::ClientHandler* connection() const;
    [[nodiscard]] bool serves(std::uint64_t number) const;

    Lease lease;
    http2::ClientHandler* handler;
    /// It serves the calls up to this one even if the pool is done with it, as in a drain.
    std::uint64_t last_owed;
    bool has_had_a_call = false;
  };

  [[nodiscard]] Carrier* find_room(std::uint64_t number);
  /// To the pool, if `carrier` is null.
  static void send(Call& call, Carrier* carrier);
  void enqueue(const std::shared_ptr<Call>& call, std::uint64_t number);
  std::shared_ptr<Call> dequeue(Call& call);
  void dequeue_to(std::list<Waiter>& leaving, Call& call) noexcept;
  void turn_away_excess();
  void give_back_idle();
  void acquire();
  void on_acquired(Result<Lease> lease, std::uint64_t last_call, bool has_waited);

  EventLoop loop_;
  PoolKey key_;
  std::shared_ptr<Table> table_;
  Table::iterator entry_;
  std::list<Carrier> carriers_;
  std::list<Waiter> waiting_;
  std::optional<Future<Lease>> acquiring_;
  std::uint64_t acquires_ = 0;
  std::uint64_t last_call_ = 0;
  /// Those up to this one have been held against `max_waiting`.
  std::uint64_t last_admitted_ = 0;
  /// A further connection has failed. No other is tried while these serve and calls wait.
  bool is_at_capacity_ = false;
  bool speaks_only_old_ = false;
  bool is_awake_ = false;
};

/// The last handler of a client's HTTP/2 connection, which keeps its origin informed.
class CarrierHandler final : public Handler {
 public:
  void user_event_triggered(Context& ctx, Message event) override;
  void exception_caught(Context& ctx, const Error& error) override;
  void channel_inactive(Context& ctx) override;
};

}  // namespace seine::http::detail
