#pragma once

#include <memory>
#include <string>
#include <vector>

#include "channel/channel_core.hpp"
#include "seine/bootstrap/detail/channel_setup.hpp"

namespace seine::detail {

/// Gives a new channel its attributes and handlers. On failure it has closed.
Result<void> initialize(ChannelCore& channel, const ChannelSetup& setup);

/// One `bind` or `connect` of a bootstrap: make the channel on its loop, initialise it, resolve the
/// target, and try each address through the pipeline. The steps that are pending keep it alive.
class Launch : public std::enable_shared_from_this<Launch> {
 public:
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  virtual ~Launch() = default;

  Future<Channel> start();

 protected:
  /// `verb` is for errors. `setup` must have its loops.
  Launch(const char* verb, const ChannelSetup& setup, Result<Endpoint> target);

  /// Checks what else could fail before there is a channel.
  [[nodiscard]] virtual Result<void> validate_more() const { return {}; }

  [[nodiscard]] virtual ChannelCore& make_channel() = 0;

  /// Binds or connects, with `attempt_done` as the completion.
  virtual void attempt(Pipeline& pipeline, const Address& address) = 0;

  [[nodiscard]] virtual bool should_try_next(const Error& error) const = 0;

  [[nodiscard]] virtual bool can_cancel_attempt() const { return true; }

  /// How long an attempt runs before the next may start beside it, or zero for never.
  [[nodiscard]] virtual Duration race_delay() const { return {}; }

  /// Prepares the channel for a further attempt, if it is still waiting for an earlier one.
  virtual bool allow_race() { return false; }

  [[nodiscard]] bool is_local() const noexcept {
    return target().address().family() == Address::Family::local;
  }

  /// A completion that ends an attempt.
  Completion attempt_done();

  /// An attempt that connects, after a bind if there is a `local`.
  void connect_from(const std::optional<Address>& local, Pipeline& pipeline, const Address& remote);

  [[nodiscard]] const Endpoint& target() const noexcept { return *target_; }

  const ChannelSetup setup_;
  const EventLoop loop_;

 private:
  class State;

  void open_channel();
  void resolve();
  void take_addresses(const Future<std::vector<Address>>& found);
  void try_next_soon();
  void try_next();
  void cancel_race_timer();
  void finish_attempt(const Result<void>& outcome);

  /// Fails the future, and closes the channel through its pipeline.
  void give_up(const Error& error);
  [[nodiscard]] Error with_target(const Error& error) const noexcept;

  std::shared_ptr<State> state_;
  Promise<Channel> promise_;
  const char* verb_;
  const Result<Endpoint> target_;
  std::optional<Channel> channel_;
  std::vector<Address> addresses_;
  std::size_t tried_ = 0;
  std::size_t in_flight_ = 0;
  std::optional<Future<void>> race_timer_;
  /// The most telling error so far.
  std::optional<Error> cause_;
  bool has_bound_ = false;
  bool next_is_posted_ = false;
  bool succeeded_ = false;
};

}  // namespace seine::detail
