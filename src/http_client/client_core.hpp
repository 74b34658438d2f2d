#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "seine/http_client/client.hpp"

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

  /// What follows TLS, if there is any.
  void add_protocol(Pipeline& pipeline, Version version) const;

  /// What follows `codec`, or fills a stream if that is null.
  void add_call_handlers(Pipeline& pipeline, const ClientCodec* codec) const;

 private:
  [[nodiscard]] http2::ClientOptions http2_options() const;

  ClientOptions options_;
  std::once_flag tls_made_;
};

class ClientCore {
 public:
  ClientCore(const Loops& client_loops, const ClientOptions& options);

  /// No other client has had it.
  std::uint64_t number;
  Loops loops;
  std::shared_ptr<Connector> connector;
  ConnectionPool pool;
};

}  // namespace seine::http::detail
