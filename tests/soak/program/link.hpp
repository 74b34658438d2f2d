#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include <seine/seine.hpp>
#include <seine/tls/context.hpp>

#include "soak/program/protocol.hpp"

namespace soak {

struct Target {
  std::array<std::uint16_t, listener_count> ports;
  seine::tls::ClientContext tls;
};

/// A client's connection in any of the protocols. It sends a known sequence of bytes, and compares
/// all that comes back. Its waits throw for a wrong reply, and when `patience` runs out. Destroying
/// it resets a connection that is still open. Loop-only.
class Link {
 public:
  static constexpr std::size_t max_message = std::size_t{32} << 10;

  /// `salt` sets its bytes apart from those of other links. It adds what comes back to
  /// `echoed_bytes`, which must outlive the loop.
  Link(Protocol protocol, std::size_t salt, std::size_t& echoed_bytes);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  seine::Task<> open(const Target& target, Temper temper);
  seine::Task<> close();

  /// Lets only `count` more bytes reach the socket, below TLS. Later replies are not looked at.
  void cut_after(std::size_t count);

  void send_message(std::size_t size);

  /// An upload has no length: it is a chunked body, or a series of messages.
  void begin_upload();
  void upload(std::size_t size);
  void end_upload();

  /// Ends the output as the protocol would, or for a link that was cut, with a bare FIN.
  void half_close();

  /// For HTTP/2, it holds back the latest stream.
  [[nodiscard]] seine::ReadPause pause_reading() const { return carrier_->pause_reading(); }

  [[nodiscard]] std::size_t unanswered() const;
  [[nodiscard]] bool is_echoed() const;
  [[nodiscard]] bool is_cut() const;
  [[nodiscard]] bool is_writable() const { return carrier_->is_writable(); }
  /// For HTTP/2, the first is about the latest stream.
  [[nodiscard]] bool is_dropped() const { return !carrier_->is_open(); }
  [[nodiscard]] bool is_closed() const { return !connection_->is_open(); }

  /// Waits for anything to happen, and says whether it did within `limit`.
  seine::Task<bool> await_event(seine::Duration limit);

  /// Waits for `condition`, and throws if the connection closes without it.
  seine::Task<> await(bool (Link::*condition)() const, const char* what);

  /// What the handlers share with it.
  struct State;

 private:
  void open_carrier();
  seine::Bytes next_bytes(std::size_t size);

  const Protocol protocol_;
  const std::shared_ptr<State> state_;
  std::size_t position_;
  std::optional<seine::Channel> connection_;
  /// What messages are written to: the connection, or a stream of it.
  std::optional<seine::Channel> carrier_;
};

}  // namespace soak
