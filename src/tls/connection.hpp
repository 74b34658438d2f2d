#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "client_hello.hpp"
#include "engine.hpp"
#include "writer.hpp"

namespace seine::tls::detail {

/// What is behind a `StreamHandler`: the handshake, the input, and how the connection ends.
///
/// Any event that it fires may come back here, or close the channel, so each loop checks the state
/// anew. Loop-only.
class Connection {
 public:
  Connection(ContextChooser choose, const ServerHandlerOptions& options);
  Connection(const ClientContext& context, std::string_view host,
             const ClientHandlerOptions& options);

  void on_added(Context& ctx);
  void on_active();
  void on_read(Bytes data);
  void on_read_complete();
  void on_resumed();
  void on_read_request();
  void on_input_ended(const Result<void>& outcome);
  void on_closed();
  void on_removed();

  /// Raises `error` and closes, with no close_notify.
  void fail(const Error& error);

  [[nodiscard]] Writer& writer() noexcept { return *writer_; }
  [[nodiscard]] std::optional<HandshakeComplete> handshake() const;

 private:
  enum class State : std::uint8_t { inactive, awaiting_hello, handshaking, established, over };

  [[nodiscard]] bool is_in_handshake() const noexcept {
    return state_ == State::awaiting_hello || state_ == State::handshaking;
  }

  [[nodiscard]] bool discards_input() const noexcept;

  void process();
  void advance();
  void read_hello();
  void shake_hands();
  void read_records();
  void end_input(const Result<void>& outcome);
  void catch_up();
  void leave_for_plaintext();
  void fail_to_read(const Error& error);
  void shut_down(const Error& error, bool ends_input);

  Context* ctx_ = nullptr;
  Engine engine_;
  std::optional<Writer> writer_;
  ContextChooser choose_;
  ClientHelloReader hello_;
  Duration handshake_timeout_;
  /// The handshake's deadline, and after that the way out of a call of `read`.
  Timer timer_;
  /// How the transport's input has ended, while records from before that wait.
  std::optional<Result<void>> transport_end_;
  State state_ = State::inactive;
  bool allow_plaintext_ = false;
  bool in_the_clear_ = false;
  bool was_established_ = false;
  bool processing_ = false;
  bool input_ended_ = false;
  /// With `auto_read` off: a `read` has yet to get its data.
  bool read_wanted_ = false;
  /// With `auto_read` off: only the handshake asked for the input, so the rest waits for a `read`.
  bool awaits_read_ = false;
};

}  // namespace seine::tls::detail
