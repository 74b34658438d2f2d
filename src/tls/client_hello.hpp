#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "seine/base/error.hpp"
#include "seine/buffer/buffer.hpp"

namespace seine::tls::detail {

constexpr char handshake_record = 22;

/// Why `input`, a peer's first bytes, is not TLS.
std::string explain_not_tls(std::string_view input);

/// `name` in lower case and without a final dot, or nothing if it cannot be a host's.
std::optional<std::string> normal_host_name(std::string_view name);

/// Waits for a whole ClientHello, and finds the server name in it.
///
/// OpenSSL could do that, but it allocates the length that a client declares, up to 128 KiB, on top
/// of its state for the connection. Here memory grows only with the bytes received.
class ClientHelloReader {
 public:
  explicit ClientHelloReader(std::size_t limit = 0) : limit_(limit) {}

  /// Takes all the input so far, and says whether the message is whole.
  Result<bool> read(const Bytes& input);

  /// Of a whole message. Empty if it names none.
  [[nodiscard]] Result<std::string> server_name() const;

 private:
  [[nodiscard]] Error too_long() const;

  std::size_t limit_;
  /// The size of the records that are joined in `message_`.
  std::size_t scanned_ = 0;
  Buffer message_;
};

}  // namespace seine::tls::detail
