#pragma once

#include <cstdint>
#include <system_error>
#include <type_traits>

#pragma GCC visibility push(default)

namespace seine::http2 {

/// The codes of RFC 9113. An `Error` has one when the peer has reset a stream or given up the
/// connection. It then also equals `std::errc::connection_reset`.
///
///     if (error.code() == http2::ErrorCode::refused_stream) send_again();
enum class ErrorCode : std::uint32_t {
  /// Nothing is wrong, as in a drain or after an early response.
  no_error = 0,
  /// A breach of the protocol for which no other code fits.
  protocol_error = 1,
  /// The sender has failed.
  internal_error = 2,
  /// A window was overrun.
  flow_control_error = 3,
  /// SETTINGS were not acknowledged in time.
  settings_timeout = 4,
  /// A frame came for a stream that had ended.
  stream_closed = 5,
  /// A frame has the wrong size.
  frame_size_error = 6,
  /// The server has not acted on the request, so it is safe to send again, whatever its method.
  refused_stream = 7,
  /// The stream is no longer wanted.
  cancel = 8,
  /// A block of fields cannot be decoded.
  compression_error = 9,
  /// A tunnel's far connection has failed.
  connect_error = 10,
  /// The peer causes too much work.
  enhance_your_calm = 11,
  /// The TLS below is too weak.
  inadequate_security = 12,
  /// Send the request again in HTTP/1.1.
  http_1_1_required = 13,
};

/// Makes `ErrorCode` convert to `std::error_code`.
std::error_code make_error_code(ErrorCode code) noexcept;

/// Written to a stream, it resets that with `code`, behind the earlier writes, and closes its
/// channel. `abort` resets at once, with `cancel`.
struct Reset {
  /// What the peer is told.
  ErrorCode code = ErrorCode::cancel;
};

}  // namespace seine::http2

/// Lets an `ErrorCode` stand for a `std::error_code`.
template <>
struct std::is_error_code_enum<seine::http2::ErrorCode> : std::true_type {};

#pragma GCC visibility pop
