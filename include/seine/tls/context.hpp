#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "seine/base/error.hpp"
#include "seine/base/time.hpp"

namespace seine::tls {

namespace detail {
class ClientState;
class Engine;
class ServerState;
}  // namespace detail

/// A version of TLS.
enum class Version : std::uint8_t {
  tls_1_2,  ///< TLS 1.2, the oldest that Seine speaks.
  tls_1_3,  ///< TLS 1.3.
};

/// The options of a `ServerContext`.
struct ServerContextOptions {
  /// PEM: the server's certificate and its chain, in any order.
  std::string certificate_file = {};
  /// PEM. If empty, the key is in `certificate_file`.
  std::string key_file = {};
  /// For an encrypted key.
  std::string key_password = {};
  /// The protocols to agree on, best first. A client that offers only others is refused.
  std::vector<std::string> alpn = {};
  /// PEM. If set, a client must show a certificate that comes from one of these.
  std::string client_ca_file = {};
  /// Also admit a client that shows none. One that shows a bad certificate is still refused.
  bool client_certificate_optional = false;
  /// The oldest version to agree on.
  Version min_version = Version::tls_1_2;
  /// The newest version to agree on.
  Version max_version = Version::tls_1_3;
  /// OpenSSL's list of ciphers for TLS 1.2. If empty, ECDHE with AES-GCM or ChaCha20.
  std::string ciphers = {};
  /// How long a session can be resumed: from a second to a week. Zero turns resumption off.
  Duration session_lifetime = std::chrono::hours(2);
};

/// The options of a `ClientContext`.
struct ClientContextOptions {
  /// PEM: the certificates to trust. If empty, those of the system.
  std::string ca_file = {};
  /// The protocols to offer, best first.
  std::vector<std::string> alpn = {};
  /// PEM: a certificate and its chain, for a server that asks for one.
  std::string certificate_file = {};
  /// PEM. If empty, the key is in `certificate_file`.
  std::string key_file = {};
  /// For an encrypted key.
  std::string key_password = {};
  /// Accept any certificate. Whoever is on the path can then read and change the traffic.
  bool insecure_skip_verify = false;
  /// The oldest version to agree on.
  Version min_version = Version::tls_1_2;
  /// The newest version to agree on.
  Version max_version = Version::tls_1_3;
  /// OpenSSL's list of ciphers for TLS 1.2. If empty, ECDHE with AES-GCM or ChaCha20.
  std::string ciphers = {};
  /// For how many pairs of host and port to keep sessions. Zero turns resumption off.
  std::size_t session_cache_size = 256;
};

/// A server's certificate and rules, which all its connections share.
///
///     tls::ServerContext context({.certificate_file = "chain.pem", .key_file = "key.pem"});
///
/// A bad file or option throws here, and not in a handshake. A counted handle. Any thread.
class ServerContext {
 public:
  /// Reads the files, on the calling thread. Throws an `Exception` that names the file or the
  /// option, and the cause.
  explicit ServerContext(ServerContextOptions options);

  /// Reads the files again, for the handshakes from now on. If that fails, it throws as the
  /// constructor does, and nothing changes. Sessions stay valid unless the client CAs have changed.
  void reload() const;

  /// Whether its certificate is valid for the host `name`, wildcards included.
  [[nodiscard]] bool covers(std::string_view name) const;

 private:
  friend class detail::Engine;

  std::shared_ptr<detail::ServerState> state_;
};

/// What a client trusts and offers, and the sessions that it can resume.
///
///     tls::ClientContext context({.alpn = {"http/1.1"}});
///
/// Make one and share it, since reading the system's certificates is slow. A bad file or option
/// throws here, and not in a handshake. A counted handle. Any thread.
class ClientContext {
 public:
  /// Reads the files, on the calling thread. Throws an `Exception` that names the file or the
  /// option, and the cause.
  explicit ClientContext(const ClientContextOptions& options = {});

 private:
  friend class detail::Engine;

  std::shared_ptr<detail::ClientState> state_;
};

}  // namespace seine::tls
