#include "seine/base/error.hpp"

#include <atomic>
#include <cstddef>
#include <new>
#include <optional>
#include <utility>

#include "base/os.hpp"
#include "seine/base/text.hpp"

namespace seine {
namespace {

const char* text_of(Errc code) {
  switch (code) {
    case Errc::exception:
      return "exception";
    case Errc::cancelled:
      return "cancelled";
    case Errc::abandoned:
      return "the promise or completion was dropped before it was finished";
    case Errc::rejected:
      return "rejected";
    case Errc::would_deadlock:
      return "waiting would block an event loop";
    case Errc::illegal_state:
      return "illegal state";
    case Errc::invalid_argument:
      return "invalid argument";
    case Errc::invalid_option:
      return "invalid option";
    case Errc::out_of_bounds:
      return "out of bounds";
    case Errc::malformed_varint:
      return "varint does not fit 64 bits";
    case Errc::invalid_address:
      return "invalid address";
    case Errc::unknown_host:
      return "unknown host";
    case Errc::transport_unavailable:
      return "transport unavailable";
    case Errc::loop_shut_down:
      return "the event loop has shut down";
    case Errc::closed_channel:
      return "the channel is closed";
    case Errc::aborted:
      return "the channel was aborted";
    case Errc::end_of_stream:
      return "end of stream";
    case Errc::not_connected:
      return "the channel is not connected yet";
    case Errc::connect_timeout:
      return "connect timed out";
    case Errc::close_timeout:
      return "close timed out";
    case Errc::write_stalled:
      return "the peer has stopped reading";
    case Errc::write_queue_full:
      return "too many bytes are waiting to be sent";
    case Errc::read_timeout:
      return "read timed out";
    case Errc::write_timeout:
      return "write timed out";
    case Errc::unhandled_message:
      return "unhandled message";
    case Errc::unsupported_message:
      return "unsupported message";
    case Errc::unreachable_handler:
      return "unreachable handler";
    case Errc::pipeline_error:
      return "pipeline error";
    case Errc::decoder_error:
      return "decoder error";
    case Errc::no_progress:
      return "a message was emitted without consuming input";
    case Errc::frame_too_long:
      return "frame too long";
    case Errc::truncated_frame:
      return "the stream ended inside a frame";
    case Errc::malformed_input:
      return "malformed input";
    case Errc::output_too_large:
      return "the output is too large";
    case Errc::file_truncated:
      return "the file is shorter than its region";
    case Errc::resolve_failed:
      return "no name server answered";
    case Errc::acquire_timeout:
      return "no connection became free in time";
    case Errc::slow_member:
      return "the member does not keep up with its group";
    case Errc::truncated_stream:
      return "the stream was cut short";
    case Errc::handshake_failed:
      return "the handshake failed";
    case Errc::handshake_timeout:
      return "the handshake timed out";
    case Errc::tls_error:
      return "TLS error";
    case Errc::deadline_passed:
      return "the deadline has passed";
    case Errc::draining:
      return "the channel is being drained";
    case Errc::unsupported_feature:
      return "not supported on this platform";
  }
  return "unknown error";
}

class Category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "seine"; }
  [[nodiscard]] std::string message(int code) const override {
    return text_of(static_cast<Errc>(code));
  }
  [[nodiscard]] std::error_condition default_error_condition(int code) const noexcept override {
    switch (static_cast<Errc>(code)) {
      case Errc::connect_timeout:
      case Errc::close_timeout:
      case Errc::write_stalled:
      case Errc::read_timeout:
      case Errc::write_timeout:
      case Errc::acquire_timeout:
      case Errc::handshake_timeout:
      case Errc::deadline_passed:
        return std::errc::timed_out;
      default:
        return {code, *this};
    }
  }
};

/// The system's messages start with a capital, which reads badly after a context.
std::string text_of(std::error_code code) {
  std::string text = detail::message_of(code);
  const bool capitalised =
      text.size() > 1 && text[0] >= 'A' && text[0] <= 'Z' && !(text[1] >= 'A' && text[1] <= 'Z');
  if (capitalised) text[0] = to_lower(text[0]);
  return text;
}

}  // namespace

std::error_code make_error_code(Errc code) noexcept {
  // Never destroyed, since the loops of a static group still make errors while the program exits.
  alignas(Category) static std::byte storage[sizeof(Category)];
  static const Category* const category = ::new (storage) Category;
  return {static_cast<int>(code), *category};
}

struct Error::Details {
  const std::error_category& category;
  std::string text;
  std::optional<Error> cause;
  std::exception_ptr exception;
  mutable std::atomic<std::size_t> references{1};
};

const Error::Details* Error::details() const noexcept {
  return has_details_ ? static_cast<const Details*>(source_) : nullptr;
}

/// Only for an error that has none yet.
void Error::attach(std::string text, const Error* cause, std::exception_ptr exception) {
  source_ = new Details{.category = code().category(),
                        .text = std::move(text),
                        .cause = cause ? std::optional(*cause) : std::nullopt,
                        .exception = std::move(exception)};
  has_details_ = true;
}

void Error::retain() const noexcept {
  static_cast<const Details*>(source_)->references.fetch_add(1, std::memory_order_relaxed);
}

void Error::release() noexcept {
  const auto* shared = static_cast<const Details*>(source_);
  if (shared->references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete shared;
}

std::error_code Error::code() const noexcept {
  if (const Details* more = details()) return {value_, more->category};
  if (!source_) return static_cast<Errc>(value_);
  return {value_, *static_cast<const std::error_category*>(source_)};
}

// These are made where something has failed already, which may be an allocation. So without memory
// an error keeps its code, and goes without its text.

Error::Error(std::error_code code, std::string text) : Error(code) {
  try {
    attach(std::move(text), nullptr, nullptr);
  } catch (const std::bad_alloc&) {
    return;
  }
}

Error::Error(std::error_code code, Error cause) : Error(code) {
  try {
    attach(text_of(code) + ": " + cause.message(), &cause, nullptr);
  } catch (const std::bad_alloc&) {
    return;
  }
}

Error Error::from_current_exception() {
  Error error = Errc::exception;
  const char* text = "unknown exception";
  // It keeps `text` alive.
  const std::exception_ptr thrown = std::current_exception();
  try {
    throw;
  } catch (const Exception& exception) {
    return exception.error();
  } catch (const std::bad_alloc&) {
    error = std::errc::not_enough_memory;
    text = "cannot allocate memory";
  } catch (const std::system_error& exception) {
    error = exception.code();
    text = exception.what();
  } catch (const std::exception& exception) {
    text = exception.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch): `thrown` holds it
  }
  try {
    error.attach(text, nullptr, thrown);
  } catch (const std::bad_alloc&) {
    return error;
  }
  return error;
}

Error Error::with_context(std::string_view context) const try {
  Error error = code();
  error.attach(std::string(context) + ": " + message(), cause(), exception());
  return error;
} catch (const std::bad_alloc&) {
  return *this;
}

std::string Error::message() const {
  const Details* more = details();
  return more ? more->text : text_of(code());
}

const Error* Error::cause() const noexcept {
  const Details* more = details();
  return more && more->cause ? &*more->cause : nullptr;
}

std::exception_ptr Error::exception() const noexcept {
  const Details* more = details();
  return more ? more->exception : nullptr;
}

bool Error::operator==(const Error& other) const noexcept {
  const auto stands_for = [](std::error_code code, std::error_code portable) {
    return portable.category() == std::generic_category() &&
           code == static_cast<std::errc>(portable.value());
  };
  const std::error_code ours = code();
  const std::error_code theirs = other.code();
  return ours == theirs || stands_for(ours, theirs) || stands_for(theirs, ours);
}

void Error::raise() const {
  if (const std::exception_ptr captured = exception()) std::rethrow_exception(captured);
  throw Exception(*this);
}

Exception::Exception(Error error) : text_(error.message()), error_(std::move(error)) {}

}  // namespace seine
