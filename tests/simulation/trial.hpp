#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include <seine/seine.hpp>
#include <seine/testing/simulation.hpp>

namespace seine::test {

using namespace std::chrono_literals;

class Meddler;
class Trial;
struct Watched;

/// Something that must end, and only once.
class Ticket {
 public:
  Ticket(Trial& trial, const char* what);
  void end() const;

 private:
  Trial* trial_;
  const char* what_;
  std::uint64_t number_;
};

/// What may be asked of a watched channel.
struct WatchRules {
  /// The most `pending_bytes` that it may ever have.
  std::size_t max_pending = SIZE_MAX;
  /// Ending its output behind its handlers' back would not forge a good end.
  bool may_shut_output = true;
  /// Nobody else, such as a pool, sets its `auto_read`.
  bool may_read_by_hand = true;
};

/// One seed's run of a scenario. The seed picks the network, the faults, and what is done to the
/// watched channels: pauses, pipeline edits and changes of options, and unless the trial is calm,
/// closes, throws, shutdowns and crashes too.
///
/// All that happens in the first `span`. Then the faults stop, and every ticket must end without
/// further help. Last, the hosts shut down, and must leave nothing open.
class Trial {
 public:
  explicit Trial(std::uint64_t seed);
  ~Trial();

  [[nodiscard]] Simulation& simulation() noexcept { return simulation_; }
  [[nodiscard]] SeededRandom& random() noexcept { return simulation_.random(); }
  [[nodiscard]] bool chance(double probability) noexcept { return random().chance(probability); }

  /// From 0 to `most`, with small values as likely as large ones.
  std::size_t up_to(std::size_t most) noexcept;
  Duration up_to(Duration most) noexcept;

  /// Limits that suit this network's sizes, and keep-alive, so that a dead peer is found.
  ChannelOptions draw_options();

  /// A bound on `pending_bytes` for a channel with such options that answers what it reads, in at
  /// most `messages` of up to `largest` bytes.
  [[nodiscard]] std::size_t pending_limit(std::size_t largest, std::size_t messages) const;

  /// Waits for the binds that `program` tracks.
  SimulatedHost& add_host(std::string_view name, std::function<void(SimulatedHost&)> program = {});
  [[nodiscard]] const std::vector<SimulatedHost*>& hosts() const noexcept { return hosts_; }

  /// State that outlives all handlers.
  template <class T, class... Args>
  T& make(Args&&... arguments) {
    const auto made = std::make_shared<T>(std::forward<Args>(arguments)...);
    state_.push_back(made);
    return *made;
  }

  /// Runs `action` on no loop, at some time of the span.
  void some_time(Runnable action);

  /// Checks the events that get this far in `pipeline`, and meddles with its channel, which must
  /// close in the end.
  std::shared_ptr<const Watched> watch(Pipeline& pipeline, const WatchRules& rules = {});

  void require(bool holds, std::string_view rule);

  /// In a calm trial, nothing may fail. In none may a promise be dropped.
  void allow_unless_calm(const Error& error);

  /// It has a ticket, and must not be dropped.
  Completion completion(const char* what, std::function<void(const Result<void>&)> then = {});

  /// `future` gets a ticket, and its promise must not be dropped.
  template <class T>
  void track(const char* what, const Future<T>& future) {
    future.add_listener([this, ticket = Ticket(*this, what)](const Result<T>& outcome) {
      ticket.end();
      if (!outcome) forbid_drop(outcome.error());
    });
  }

  /// It may fail if the host is being shut down.
  void track_bind(const Future<Channel>& bound);

  /// Runs until every ticket has ended.
  void settle();

  /// Runs `check` once the hosts have shut down.
  void at_end(Runnable check) { final_checks_.push_back(std::move(check)); }

  void finish();

 private:
  friend class Ticket;

  void forbid_drop(const Error& error);

  std::vector<std::shared_ptr<void>> state_;
  std::map<std::uint64_t, const char*> open_tickets_;
  std::uint64_t tickets_made_ = 0;
  std::size_t binds_under_way_ = 0;
  std::vector<SimulatedHost*> hosts_;
  std::vector<Runnable> final_checks_;
  std::unique_ptr<Meddler> meddler_;
  Simulation simulation_;

 public:
  const bool is_calm;
  const Duration span;
  /// What a socket holds. Scenarios scale their traffic to it.
  const std::size_t socket_buffer;
};

/// Runs `scenario`, which sets a trial going, for `seeds` seeds. Each must also give back all its
/// memory, and some are run twice to see that they replay.
void run_trials(std::uint64_t seeds, const std::function<void(Trial&)>& scenario);

/// `size` bytes that depend on `key`, and are poorly compressible.
Bytes payload(std::uint64_t key, std::size_t size);

}  // namespace seine::test
