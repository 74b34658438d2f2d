#pragma once

#include <cstddef>

#include <seine/seine.hpp>

namespace examples {

/// Makes the standard streams carry bytes as they are, and report a reader that has gone as an
/// error.
void prepare_console();

/// The next bytes of standard input, in a later turn of `loop`. At its end there are none.
seine::Future<seine::Bytes> read_input(const seine::EventLoop& loop);

/// The same, and it blocks.
seine::Bytes read_input_now();

/// Standard input, a line at a time.
class InputLines {
 public:
  explicit InputLines(std::size_t max_length) noexcept : max_length_(max_length) {}

  /// The next line without its LF or CRLF, which the last may lack, and then `Errc::end_of_stream`.
  /// A longer line than `max_length` is skipped, and gives `Errc::frame_too_long`.
  seine::Task<seine::Result<seine::Bytes>> next();

 private:
  std::size_t max_length_;
  seine::Bytes unread_;
  bool has_ended_ = false;
};

/// Prepares the console, and says where `server` listens.
void announce(const seine::Channel& server);

/// Throws if anything that was written to standard output has failed.
void flush_output();

}  // namespace examples
