#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>

#include "seine/buffer/byte_queue.hpp"
#include "testing/simulation/agenda.hpp"
#include "testing/simulation/kernel.hpp"

namespace seine::detail::simulation {

/// As much of TCP as a program can tell: a handshake, windows, acknowledgements, sending again with
/// back-off, keep-alive and resets. Its times and its errors are Linux's.
class TcpSocket final : public KernelSocket {
 public:
  TcpSocket(Kernel& owner, Address::Family socket_family);

  void listen(std::optional<int> backlog);
  [[nodiscard]] bool is_listening() const noexcept { return state_ == State::listening; }

  /// Null if no connection waits.
  std::shared_ptr<TcpSocket> accept();

  Result<void> connect(const Address& peer);
  [[nodiscard]] bool is_connecting() const noexcept { return state_ == State::connecting; }

  /// Whether `accept` or `read` has something to say.
  [[nodiscard]] bool is_readable() const noexcept;
  [[nodiscard]] bool is_writable() const noexcept;
  [[nodiscard]] std::size_t unread() const noexcept { return unread_.size(); }

  /// Takes `count` of the unread bytes. With none left, the input has ended; see `take_input_end`.
  Bytes read(std::size_t count);

  /// Empty for a clean end. An error comes only once, here or from `write`.
  std::error_code take_input_end() noexcept;

  /// Takes what there is room for, up to `limit`, and says how much that was.
  Result<std::size_t> write(std::span<const std::span<const std::byte>> pieces, std::size_t limit);

  std::error_code shutdown_output();
  [[nodiscard]] std::size_t unacknowledged() const noexcept { return written_ - acknowledged_; }

  /// Has it follow options that were changed.
  void review_timers();

  /// As if a reset had arrived.
  void take_reset();

  void close() override;
  void forget() noexcept override;

 private:
  enum class State { fresh, listening, connecting, accepting, connected, closed };

  struct Segment {
    enum class Kind { syn, syn_ack, data, fin, ack, probe, reset };

    Kind kind;
    std::uint64_t offset = 0;
    Bytes data = {};
    std::uint64_t acknowledged = 0;
    std::uint64_t window_end = 0;
  };

  std::shared_ptr<TcpSocket> self();

  // On the wire.
  void transmit(Segment segment);
  void arrive(Kernel& there, const Segment& segment);
  void answer_with_reset(Kernel& there);

  // Opening and ending.
  std::shared_ptr<TcpSocket> answer_syn(Kernel& there);
  void finish_accepting();
  void abort();
  void end(std::error_code error);

  // Carrying bytes.
  void receive(const Segment& segment);
  void take_acknowledgement(const Segment& segment);
  void take_data(const Segment& segment);
  void send_more();
  [[nodiscard]] std::uint64_t window_end() const noexcept;

  // Timers.
  [[nodiscard]] bool awaits_answer() const noexcept;
  [[nodiscard]] bool has_user_timeout() const noexcept;
  [[nodiscard]] TimePoint gives_up_at() const noexcept;
  void send_again();
  void check_silence();

  State state_ = State::fresh;
  std::weak_ptr<TcpSocket> peer_;

  std::size_t backlog_ = 0;
  std::deque<std::shared_ptr<TcpSocket>> waiting_;
  std::weak_ptr<TcpSocket> listener_;

  // Offsets count from the stream's start, and its end takes one.
  ByteQueue unsent_;
  std::deque<Segment> in_flight_;
  std::uint64_t written_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t peer_window_end_ = 0;
  bool output_shut_ = false;
  bool fin_sent_ = false;

  ByteQueue unread_;
  std::uint64_t received_ = 0;
  std::uint64_t advertised_end_ = 0;
  bool input_ended_ = false;
  /// Its program has closed it, and it is only finishing.
  bool is_orphan_ = false;

  /// Its segments arrive in order.
  TimePoint last_arrival_;
  TimePoint last_heard_;
  std::optional<TimePoint> unanswered_since_;
  unsigned retries_ = 0;
  int keep_alive_probes_ = 0;
  Alarm retry_;
  Alarm silence_;
};

}  // namespace seine::detail::simulation
