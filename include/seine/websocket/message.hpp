#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "seine/buffer/bytes.hpp"
#include "seine/http/message.hpp"

#pragma GCC visibility push(default)

/// \file
/// What a WebSocket pipeline reads, writes and fires. All are plain values that any thread may own.
///
///     struct Echo : InboundHandler<Text, Binary> {
///       void channel_read(Context& ctx, Text text) override { ctx.write(std::move(text)); }
///       void channel_read(Context& ctx, Binary data) override { ctx.write(std::move(data)); }
///     };

namespace seine::websocket {

/// A whole message of UTF-8. Writing one that is not UTF-8 fails with `Errc::invalid_argument`.
struct Text {
  /// The message.
  Bytes data = {};

  /// What it counts against a channel's limits.
  [[nodiscard]] std::size_t size() const noexcept { return data.size(); }
  bool operator==(const Text&) const = default;
};

/// A whole message of any bytes.
struct Binary {
  /// The message.
  Bytes data = {};

  /// What it counts against a channel's limits.
  [[nodiscard]] std::size_t size() const noexcept { return data.size(); }
  bool operator==(const Binary&) const = default;
};

/// A part of a message, to write one whose end is not yet known. Text may be cut at any byte. No
/// other message may be written before the last part. Parts that arrive are always joined.
struct Fragment {
  /// This part.
  Bytes data = {};
  /// The same for all the parts of a message.
  bool is_text = false;
  /// It ends the message.
  bool is_last = false;

  /// What it counts against a channel's limits.
  [[nodiscard]] std::size_t size() const noexcept { return data.size(); }
  bool operator==(const Fragment&) const = default;
};

/// At most 125 bytes. One that arrives is answered, and then fired as a user event.
struct Ping {
  /// What the `Pong` repeats.
  Bytes data = {};

  /// What it counts against a channel's limits.
  [[nodiscard]] std::size_t size() const noexcept { return data.size(); }
  bool operator==(const Ping&) const = default;
};

/// At most 125 bytes. One that arrives is fired as a user event.
struct Pong {
  /// That of the `Ping`, if it answers one.
  Bytes data = {};

  /// What it counts against a channel's limits.
  [[nodiscard]] std::size_t size() const noexcept { return data.size(); }
  bool operator==(const Pong&) const = default;
};

/// The codes of RFC 6455. Those from 3000 to 4999 are for applications.
namespace close_code {
/// The connection has done its job.
inline constexpr std::uint16_t normal = 1000;
/// A server shuts down, or a page is left.
inline constexpr std::uint16_t going_away = 1001;
/// The peer has broken RFC 6455.
inline constexpr std::uint16_t protocol_error = 1002;
/// A kind of message that this side does not take.
inline constexpr std::uint16_t unsupported_data = 1003;
/// Stands for a Close frame without a code.
inline constexpr std::uint16_t none = 1005;
/// Stands for an end without a Close frame, and cannot be written.
inline constexpr std::uint16_t abnormal = 1006;
/// A message that is not what its kind says, such as text that is not UTF-8.
inline constexpr std::uint16_t invalid_data = 1007;
/// A refusal for which no other code fits.
inline constexpr std::uint16_t policy_violation = 1008;
/// A message past this side's limit.
inline constexpr std::uint16_t too_big = 1009;
/// A client needs an extension that the server has not agreed to.
inline constexpr std::uint16_t missing_extension = 1010;
/// This side has failed.
inline constexpr std::uint16_t internal_error = 1011;
}  // namespace close_code

/// Writing it begins the closing handshake, as `close` does, with a code and a reason.
struct Close {
  /// One of `close_code`, or an application's own.
  std::uint16_t code = close_code::normal;
  /// At most 123 bytes of UTF-8.
  std::string reason = {};

  bool operator==(const Close&) const = default;
};

/// User event: the opening handshake has succeeded. It comes before the first message.
struct Opened {
  /// What the client asked.
  http::RequestHead request;
  /// The server's 101.
  http::ResponseHead response;
  /// Empty if none was agreed.
  std::string subprotocol = {};
  /// Whether permessage-deflate was agreed.
  bool is_compressed = false;

  bool operator==(const Opened&) const = default;
};

/// User event: no more messages will arrive. It follows each `Opened` once, however the connection
/// ends, and the channel then closes by itself.
struct Closed {
  /// The peer's if `is_clean`. Otherwise the code for the rule that it broke, or `abnormal`.
  std::uint16_t code = close_code::abnormal;
  /// The peer's if `is_clean`, and otherwise what went wrong.
  std::string reason = {};
  /// Whether the peer has sent a Close frame.
  bool is_clean = false;

  bool operator==(const Closed&) const = default;
};

}  // namespace seine::websocket

#pragma GCC visibility pop
