#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "sealer.hpp"
#include "seine/channel/context.hpp"

namespace seine::tls::detail {

/// The output of a connection, from the user's writes to ciphertext.
///
/// A write of modest size is encrypted at once, and the channel's own queue does the rest. The
/// backlog holds the others: writes before the handshake, files and large writes, and whatever
/// follows one of those. It is encrypted as the peer takes it. While it lasts, this class does for
/// it what the channel does for its queue: it counts it, keeps the channel open, stops reading from
/// a slow peer, and puts off a close under a deadline.
///
/// Any call on the context may come back here, so the state is whole before each.
class Writer {
 public:
  enum class Ending : std::uint8_t { shutdown_output, close };

  /// `on_failure` must raise the error and call `stop`.
  Writer(Context& ctx, Engine& engine, Callback<void(const Error&)> on_failure);

  /// The handshake is complete.
  void open();

  /// Gives the backlog to the next handler as it is, for a connection without TLS.
  void pass_on_in_the_clear();

  /// The rest of that, once the handler has left: these run completions, which may write.
  void pass_on_flush_and_endings();

  void on_input_ended();

  /// Takes no more writes, and gives the completions of those that it held.
  [[nodiscard]] std::vector<Completion> stop(const Error& reason);

  /// Passes on a close or a shutdown that has nothing to wait for any more.
  void pass_on_endings();

  void write(Bytes data, Completion&& done);

  /// Adds `Bytes` or a `FileRegion` to the backlog.
  void hold(Message message, Completion&& done);

  void flush();

  /// Encrypts what has been flushed, as far as the peer keeps up.
  void pump();
  void pump_soon();

  void end(Ending ending, Completion&& done);
  void finish();

  /// Sends what OpenSSL has written by itself: handshake messages and alerts.
  void send_protocol_output();

  [[nodiscard]] bool can_send() const { return state_ != State::stopped && !ctx_.is_closing(); }

  /// Whether a close waits for the backlog, or for the handshake before it.
  [[nodiscard]] bool is_closing() const noexcept { return closing_; }

  /// Whether nothing can be encrypted until more has been read.
  [[nodiscard]] bool awaits_peer() const noexcept;

 private:
  enum class State : std::uint8_t { before_handshake, open, stopped };

  struct Held {
    /// `Bytes` or a `FileRegion`.
    Message message;
    Completion done;
    std::size_t weight;
  };

  [[nodiscard]] Result<void> admit(std::size_t weight);
  void report_held();
  void send(bool paced);

  Result<void> seal_from_backlog(std::size_t limit);
  void review_peer(std::uint64_t unsent);
  void check_stall();
  void give_up(const Error& error);

  Context& ctx_;
  Engine& engine_;
  Sealer sealer_;
  Callback<void(const Error&)> on_failure_;
  State state_ = State::before_handshake;
  bool pumping_ = false;
  bool closing_ = false;
  /// Writes are refused, since a close or a shutdown has been asked for.
  bool ending_ = false;
  bool input_ended_ = false;
  /// The input has ended, and the close for that, with its flush and deadline, waits for `hold_`.
  bool winding_up_ = false;
  std::optional<Error> failure_;

  std::list<Held> backlog_;
  /// How many of its writes have been flushed.
  std::size_t flushed_ = 0;
  /// What it takes in memory, and on the wire.
  std::size_t backlog_weight_ = 0;
  std::uint64_t backlog_length_ = 0;
  /// Its ciphertext that the kernel has yet to take.
  std::size_t in_flight_ = 0;
  std::size_t stop_reading_above_ = SIZE_MAX;
  std::uint64_t progress_ = 0;
  std::vector<std::pair<Ending, Completion>> endings_;
  OpenHold hold_;
  ReadPause pause_;
  Timer next_turn_;
  Timer stall_check_;
  Timer end_deadline_;
};

}  // namespace seine::tls::detail
