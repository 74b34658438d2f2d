#pragma once

#include <mutex>
#include <string>

#include "openssl.hpp"
#include "seine/tls/context.hpp"
#include "session_cache.hpp"
#include "ticket_keys.hpp"

namespace seine::tls::detail {

/// ALPN's own format. Throws `Errc::invalid_option`.
std::string encode_protocols(const std::vector<std::string>& protocols);

/// What is behind a `ServerContext`. OpenSSL's callbacks refer to it, so each connection keeps it
/// alive. Any thread.
class ServerState {
 public:
  explicit ServerState(ServerContextOptions options);

  void load();
  [[nodiscard]] std::shared_ptr<SSL_CTX> current() const;

 private:
  const ServerContextOptions options_;
  /// In ALPN's own format.
  std::string protocols_;
  TicketKeys ticket_keys_;
  /// Of two loads at once, the one that read the files last must win.
  std::mutex loading_;
  mutable std::mutex mutex_;
  std::shared_ptr<SSL_CTX> current_;
};

/// What is behind a `ClientContext`. Any thread.
class ClientState {
 public:
  explicit ClientState(const ClientContextOptions& options);

  const std::vector<std::string> protocols;
  const Owned<SSL_CTX> context;
  SessionCache sessions;
};

}  // namespace seine::tls::detail
