#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "seine/http/client.hpp"
#include "seine/http/url.hpp"

namespace seine::http::detail {

/// What makes a client's connections. The pool shares it.
class Connector : public std::enable_shared_from_this<Connector> {
 public:
  explicit Connector(ClientOptions options);

  [[nodiscard]] const ClientOptions& options() const noexcept { return options_; }

  /// Loading the system's certificates is slow, so it waits for the first `https`.
  const tls::ClientContext& tls_context();

  /// Succeeds after any handshake.
  Future<Channel> connect(const EventLoop& loop, const PoolKey& key);

 private:
  ClientOptions options_;
  std::once_flag tls_made_;
};

class ClientCore {
 public:
  ClientCore(const Loops& client_loops, const ClientOptions& options);

  Loops loops;
  std::shared_ptr<Connector> connector;
  ConnectionPool pool;
};

/// One request, from the wait for a connection to its outcome. It lives on one loop, and until its
/// future is done, however that comes about.
class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(std::shared_ptr<ClientCore> client, ClientRequest request, const Url& url, PoolKey key,
       Promise<Response> promise);

  void start(const EventLoop& loop, TimePoint asked_at);
  void fail(const Error& error);

  // From its connection.
  void write_request(Context& ctx);
  void on_head(const ResponseHead& head);
  void on_piece(Bytes piece, Context& ctx);
  void on_end(const End& end, bool is_reusable);
  void on_connection_error(const Error& error);

 private:
  enum class Fate : std::uint8_t { reuse, close, abort };

  void acquire();
  void use(Result<Lease> lease);
  void let_go(Fate fate);
  [[nodiscard]] bool may_retry(const Error& error) const;

  std::shared_ptr<ClientCore> client_;
  ClientRequest request_;
  Text target_;
  PoolKey key_;
  Promise<Response> promise_;
  std::optional<Future<void>> deadline_;
  std::optional<Future<Lease>> acquiring_;
  Lease lease_;
  Response response_;
  int attempts_ = 0;
  bool is_sent_ = false;
  bool has_head_ = false;
};

/// The last handler of a client's connection, which joins it to the call that has the lease.
class CallHandler final : public InboundHandler<ResponseHead, Bytes, End> {
 public:
  /// It sets `secured`, if that is given, at the end of the handshake.
  CallHandler(const ClientCodec& codec, Duration stall_timeout,
              std::shared_ptr<Promise<void>> secured);

  void attach(const std::shared_ptr<Call>& call);
  void detach() noexcept;

  void handler_added(Context& ctx) override;
  void channel_read(Context& ctx, ResponseHead head) override;
  void channel_read(Context& ctx, Bytes piece) override;
  void channel_read(Context& ctx, End end) override;
  void channel_read_complete(Context& ctx) override;
  void user_event_triggered(Context& ctx, Message event) override;
  void exception_caught(Context& ctx, const Error& error) override;
  void channel_inactive(Context& ctx) override;

 private:
  void report(const Error& error);
  void check_stall(Context& ctx);

  Context* ctx_ = nullptr;
  const ClientCodec& codec_;
  std::shared_ptr<Promise<void>> secured_;
  std::shared_ptr<Call> call_;
  Timer stall_timer_;
  Duration stall_timeout_;
  TimePoint moved_at_;
  std::uint64_t output_progress_ = 0;
};

}  // namespace seine::http::detail
