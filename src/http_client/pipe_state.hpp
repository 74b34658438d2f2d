#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "seine/http_client/body_pipe.hpp"

namespace seine::http::detail {

/// What a `BodyPipe` shares with its call: the bytes that wait for it, and the source's pause.
/// Loop-only.
class PipeState {
 public:
  explicit PipeState(Channel source) noexcept : source_(std::move(source)) {}

  // From the pipe.
  void write(Bytes piece);
  void end(Headers trailers);
  void abandon() noexcept;

  // From the call.

  /// Fails unless this is the pipe's first call, and both are on `loop`, as the caller is.
  [[nodiscard]] Result<void> join(const std::shared_ptr<Call>& call, const EventLoop& loop);

  /// They count as unsent until `note_sent`.
  [[nodiscard]] Bytes take() noexcept { return std::move(waiting_); }
  void note_sent(std::size_t size) noexcept;

  /// The call is over, so all that comes is dropped.
  void close() noexcept;

  /// The same, for a request that was refused. Any thread, but only its loop has an effect.
  void close_if_unused() noexcept;

  [[nodiscard]] bool has_waiting() const noexcept { return !waiting_.empty(); }

  /// Set at the end.
  [[nodiscard]] const std::optional<Headers>& trailers() const noexcept { return trailers_; }

 private:
  void require_open(const char* call) const;

  Channel source_;
  std::weak_ptr<Call> call_;
  Bytes waiting_;
  std::optional<Headers> trailers_;
  std::size_t unsent_ = 0;
  ReadPause pause_;
  bool is_joined_ = false;
  bool is_closed_ = false;
};

}  // namespace seine::http::detail
