#pragma once

#include <list>
#include <memory>
#include <new>
#include <optional>

#include "client_core.hpp"
#include "origin.hpp"
#include "pipe_state.hpp"
#include "seine/http/url.hpp"

namespace seine::http::detail {

/// An error with the text that `compose` gives, or without it if there is no memory for that.
template <class F>
Error explained(std::error_code code, F compose) noexcept try {
  return {code, compose()};
} catch (const std::bad_alloc&) {
  return code;
}

/// One request, from the wait for a connection to its outcome. It lives on one loop, and until its
/// future is done, however that comes about. A step that finds no memory fails it, and does not
/// throw; what its connection calls may, and comes back through `on_connection_error`.
class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(std::shared_ptr<ClientCore> client, ClientRequest request, const Url& url, PoolKey key,
       Promise<Response> promise);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// For a request that gets no call.
  static void drop_pipe(const ClientRequest& request) noexcept;

  /// Before `start`, on the caller's thread. It does nothing for another kind of body.
  [[nodiscard]] Result<void> join_pipe(const EventLoop& loop);
  void start(const EventLoop& loop, TimePoint asked_at);
  void fail(const Error& error);

  // From its pipe.
  void on_pipe_input();

  // From its origin.
  [[nodiscard]] const ClientCore& client() const noexcept { return *client_; }
  void lease_connection();
  void use(Result<Lease> lease);
  void use_stream_of(http2::ClientHandler& connection);

  /// While it waits there.
  std::optional<std::list<Waiter>::iterator> waiting_place;

  // From its connection or its stream.
  void write_request(Context& ctx);
  void on_interim(const ResponseHead& head);
  void on_head(const ResponseHead& head);
  void on_piece(Bytes piece, Context& ctx);
  void on_end(const End& end, bool is_reusable);
  void on_connection_error(const Error& error);

 private:
  enum class Fate : std::uint8_t { reuse, close, abort };

  void acquire();
  [[nodiscard]] bool frame_piped_body();
  void send_head_soon(const EventLoop& loop);
  void begin_chunked_body();
  [[nodiscard]] Completion outcome_of_write(Context& ctx, bool is_last);
  void write_piped();
  void let_go(Fate fate);
  [[nodiscard]] Error named(const Error& error) const noexcept;
  [[nodiscard]] bool may_retry(const Error& error) const;

  std::shared_ptr<ClientCore> client_;
  ClientRequest request_;
  Text target_;
  PoolKey key_;
  Promise<Response> promise_;
  std::optional<Future<void>> deadline_;
  std::optional<Future<Lease>> acquiring_;
  /// Only where HTTP/2 may be spoken.
  std::shared_ptr<Origin> origin_;
  /// It has one of these two.
  Lease lease_;
  std::optional<Channel> stream_;
  std::shared_ptr<PipeState> pipe_;
  /// Where the rest of a piped body goes, while there is a connection and a rest.
  Context* pipe_sink_ = nullptr;
  Response response_;
  int attempts_ = 0;
  /// Only the pipe can tell whether the request has a body, and the head waits for that.
  bool awaits_pipe_ = false;
  bool is_reused_ = false;
  bool has_spent_body_ = false;
  bool is_sent_ = false;
  bool has_head_ = false;
};

}  // namespace seine::http::detail
