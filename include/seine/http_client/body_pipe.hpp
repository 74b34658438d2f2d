#pragma once

#include <memory>

#include "seine/channel/channel.hpp"
#include "seine/http/headers.hpp"

namespace seine::http {

namespace detail {
class Call;
class PipeState;
}  // namespace detail

/// The body of one `ClientRequest`, passed on piece by piece as another channel reads it.
///
///     const http::BodyPipe body(ctx.channel());
///     auto response = client.send({.url = url, .method = "POST", .body = body});
///     body.write(std::move(piece));
///     body.end();
///
/// While more than 64 KiB are unsent, that channel is paused. Once the request has failed or has
/// been answered, the rest is dropped: only its future tells. Dropping the last handle before `end`
/// fails the request with `Errc::abandoned`, so the server never takes a part for the whole.
///
/// A counted handle. Loop-only, on that channel's loop, which must be one of the client's.
class BodyPipe {
 public:
  /// `source` is the channel that the pieces come from.
  explicit BodyPipe(const Channel& source);

  /// Sends the next piece. Throws `Errc::illegal_state` after `end`, or on another thread.
  void write(Bytes piece) const;

  /// Ends the body. Throws as `write` does, or `Errc::invalid_argument` for a bad trailer.
  void end(Headers trailers = {}) const;

 private:
  friend class detail::Call;
  struct Handle;

  [[nodiscard]] const std::shared_ptr<detail::PipeState>& state() const noexcept;

  std::shared_ptr<Handle> handle_;
};

}  // namespace seine::http
