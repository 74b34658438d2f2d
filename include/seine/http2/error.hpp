#pragma once

#include <cstdint>
#include <system_error>
#include <type_traits>

namespace seine::http2 {

/// The codes of RFC 9113. An `Error` has one when the peer has reset a stream or given up the
/// connection. It then also equals `std::errc::connection_reset`.
///
///     if (error.code() == http2::ErrorCode::refused_stream) send_again();
enum class ErrorCode : std::uint32_t {
  no_error = 0,
  protocol_error = 1,
  internal_error = 2,
  flow_control_error = 3,
  settings_timeout = 4,
  stream_closed = 5,
  frame_size_error = 6,
  /// The server has not acted on the request, so it is safe to send again, whatever its method.
  refused_stream = 7,
  cancel = 8,
  compression_error = 9,
  connect_error = 10,
  enhance_your_calm = 11,
  inadequate_security = 12,
  http_1_1_required = 13,
};

/// Makes `ErrorCode` convert to `std::error_code`.
std::error_code make_error_code(ErrorCode code) noexcept;

/// Written to a stream, it resets that with `code`, behind the earlier writes, and closes its
/// channel. `abort` resets at once, with `cancel`.
struct Reset {
  ErrorCode code = ErrorCode::cancel;
};

}  // namespace seine::http2

template <>
struct std::is_error_code_enum<seine::http2::ErrorCode> : std::true_type {};
