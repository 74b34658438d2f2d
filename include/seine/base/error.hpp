#pragma once

#include <exception>
#include <expected>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)

namespace seine {

/// Seine's own error codes. Failures of the operating system keep its codes, which compare equal to
/// the same `std::errc` on every platform. Each time-out here also equals `std::errc::timed_out`.
enum class Errc {
  exception = 1,          ///< User code threw; see `Error::exception`.
  cancelled,              ///< A future, a timer or a task was cancelled.
  abandoned,              ///< A promise or a completion was dropped unfinished.
  rejected,               ///< A loop or a pool is full or has shut down.
  would_deadlock,         ///< A loop's thread waited for a pending future.
  illegal_state,          ///< The call is not valid now.
  invalid_argument,       ///< The call is never valid.
  invalid_option,         ///< An option is out of range; the text names it.
  out_of_bounds,          ///< A read or a slice goes past the end of a buffer.
  malformed_varint,       ///< A varint does not fit 64 bits.
  invalid_address,        ///< Text is not an address or a host name.
  unknown_host,           ///< A name has no address.
  transport_unavailable,  ///< The chosen back end cannot be used here.
  loop_shut_down,         ///< The loop has shut down.
  closed_channel,         ///< The channel is closed.
  aborted,                ///< The channel was closed by `abort`.
  end_of_stream,          ///< The peer has finished sending.
  not_connected,          ///< The channel is not connected yet.
  connect_timeout,        ///< `ChannelOptions::connect_timeout` passed.
  close_timeout,          ///< `ChannelOptions::close_timeout` passed with bytes unsent.
  write_stalled,          ///< `ChannelOptions::stall_timeout` passed without progress.
  write_queue_full,       ///< `ChannelOptions::max_pending_bytes` was passed.
  read_timeout,           ///< From `ReadTimeoutHandler`.
  write_timeout,          ///< From `WriteTimeoutHandler`.
  unhandled_message,      ///< A message reached the tail of a pipeline.
  unsupported_message,    ///< The channel cannot send a message of this type.
  unreachable_handler,    ///< A handler sits where none of its messages can arrive.
  pipeline_error,         ///< A `handler_added` or `handler_removed` threw; see `Error::cause`.
  decoder_error,          ///< A decoder failed; see `Error::cause`.
  no_progress,            ///< A decoder emitted a message without consuming input.
  frame_too_long,         ///< A frame is longer than its limit.
  truncated_frame,        ///< The stream ended inside a frame.
  malformed_input,        ///< Bytes do not follow their format; the text says how.
  output_too_large,       ///< Decompressed data is larger than its limit.
  file_truncated,         ///< A file ended before its `FileRegion` did.
  resolve_failed,         ///< No name server gave an answer.
  acquire_timeout,        ///< A pool had no connection to give in time.
  slow_member,            ///< A member of a `ChannelGroup` did not keep up.
  truncated_stream,       ///< The peer left without the mark that ends its stream, as TLS has one.
  handshake_failed,       ///< A protocol's handshake failed; the text says why.
  handshake_timeout,      ///< A protocol's handshake did not end in time.
  tls_error,              ///< A TLS connection failed after its handshake.
  deadline_passed,        ///< From `with_deadline`.
  draining,               ///< The channel is being drained, and reads no more.
  unsupported_feature,    ///< This operating system lacks what was asked for; the text names it.
};

/// Makes `Errc` convert to `std::error_code`.
std::error_code make_error_code(Errc code) noexcept;

}  // namespace seine

/// Lets an `Errc` stand for a `std::error_code`.
template <>
struct std::is_error_code_enum<seine::Errc> : std::true_type {};

namespace seine {

/// Why something failed: an error code, with optional context or a captured exception.
///
///     if (error == std::errc::connection_refused) retry();
///     else std::cerr << error.message();  // "connect 127.0.0.1:80: network is unreachable"
///
/// An immutable value that is cheap to copy. Without memory for its text, it keeps only its code.
/// Any thread.
class Error {
 public:
  /// From a code of any category.
  Error(std::error_code code) noexcept : source_(&code.category()), value_(code.value()) {}

  /// From one of Seine's codes.
  Error(Errc code) noexcept : value_(static_cast<int>(code)) {}

  /// From a portable code of the system.
  Error(std::errc code) noexcept : Error(std::make_error_code(code)) {}

  /// From a code of another enumeration, such as `http2::ErrorCode` or one of your own.
  template <class Code>
    requires std::is_error_code_enum_v<Code>
  Error(Code code) noexcept : Error(std::error_code(code)) {}

  Error(const Error& other) noexcept
      : source_(other.source_), value_(other.value_), has_details_(other.has_details_) {
    if (has_details_) retain();
  }

  /// It copies, so that an error which has been moved from stays what it was.
  Error(Error&& other) noexcept
      : source_(other.source_), value_(other.value_), has_details_(other.has_details_) {
    if (has_details_) retain();
  }

  Error& operator=(Error other) noexcept {
    std::swap(source_, other.source_);
    std::swap(value_, other.value_);
    std::swap(has_details_, other.has_details_);
    return *this;
  }

  ~Error() {
    if (has_details_) release();
  }

  /// An error whose message is `text` in place of the code's own.
  Error(std::error_code code, std::string text);

  /// The same with a portable code of the system.
  Error(std::errc code, std::string text) : Error(std::make_error_code(code), std::move(text)) {}

  /// An error that was brought about by `cause`.
  Error(std::error_code code, Error cause);

  /// The exception being handled. An `Exception` gives back the error that it carries.
  static Error from_current_exception();

  /// The same error with `context` and a colon before its message.
  [[nodiscard]] Error with_context(std::string_view context) const;

  /// What to branch on. It is `Errc::exception` for a captured exception.
  [[nodiscard]] std::error_code code() const noexcept;
  /// The text for people, with its context.
  [[nodiscard]] std::string message() const;

  /// The error behind this one, or null.
  [[nodiscard]] const Error* cause() const noexcept;

  /// The captured exception, or null.
  [[nodiscard]] std::exception_ptr exception() const noexcept;

  /// Throws the captured exception, or else an `Exception` that carries this error.
  [[noreturn]] void raise() const;

  /// Errors compare by their code alone. A `std::errc` equals each code that stands for it.
  ///@{
  bool operator==(const Error& other) const noexcept;
  bool operator==(Errc other) const noexcept {
    return value_ == static_cast<int>(other) && (!source_ || code() == other);
  }
  bool operator==(std::errc other) const noexcept {
    return (source_ || other == std::errc::timed_out) && code() == other;
  }
  ///@}

 private:
  struct Details;

  [[nodiscard]] const Details* details() const noexcept;
  void attach(std::string text, const Error* cause, std::exception_ptr exception);
  void retain() const noexcept;
  void release() noexcept;

  /// The details, or else the code's category, which may be null for an `Errc`.
  const void* source_ = nullptr;
  int value_;
  bool has_details_ = false;
};

/// What Seine throws, also from `Result::value`: an `Error` as a `std::exception`. A plain value.
/// Any thread.
class Exception : public std::bad_expected_access<void> {
 public:
  /// Unlike `Error::raise`, it also wraps an error that has captured another exception.
  explicit Exception(Error error);

  /// The error's message.
  [[nodiscard]] const char* what() const noexcept override { return text_.what(); }

  /// The error that it carries.
  [[nodiscard]] const Error& error() const noexcept { return error_; }

 private:
  /// A string that is copied without a throw.
  std::runtime_error text_;
  Error error_;
};

}  // namespace seine

/// So that the throw of `Result::value` names the cause, and is caught as all of Seine's are.
template <>
class std::bad_expected_access<seine::Error> : public seine::Exception {
 public:
  /// From the `Error` of the `Result`.
  using Exception::Exception;
};

namespace seine {

/// A value, or the reason that there is none. Then `value` throws an `Exception`.
template <class T = void>
using Result = std::expected<T, Error>;

/// A failed `Result` of any type: `return failure(Errc::rejected);`.
inline std::unexpected<Error> failure(Error error) noexcept {
  return std::unexpected<Error>(std::move(error));
}

}  // namespace seine

#pragma GCC visibility pop
