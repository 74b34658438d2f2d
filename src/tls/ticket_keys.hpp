#pragma once

#include <array>
#include <chrono>
#include <mutex>
#include <optional>
#include <span>

#include "openssl.hpp"

namespace seine::tls::detail {

/// The keys that seal a server's session tickets. A key seals for one lifetime and opens for one
/// more, so that stealing the keys of a long-running server uncovers only recent traffic.
///
/// Any thread.
class TicketKeys {
 public:
  explicit TicketKeys(std::chrono::seconds lifetime) : lifetime_(lifetime) {}

  /// Has `context` resume by tickets alone, so that clients cost it no memory. This must outlive
  /// the connections of `context`.
  void serve(SSL_CTX* context);

 private:
  using Clock = std::chrono::steady_clock;

  struct Key {
    std::array<unsigned char, 16> name;
    std::array<unsigned char, 32> cipher_key;
    std::array<unsigned char, 32> mac_key;
    Clock::time_point made;
  };

  static int on_ticket(SSL* ssl, unsigned char* name, unsigned char* iv, EVP_CIPHER_CTX* cipher,
                       EVP_MAC_CTX* mac, int sealing) noexcept;

  std::optional<Key> key_to_seal();
  std::optional<Key> key_to_open(std::span<const unsigned char, 16> name);

  const std::chrono::seconds lifetime_;
  /// Fetched once, or OpenSSL would look it up by name for each ticket.
  Owned<EVP_CIPHER> cipher_;
  std::mutex mutex_;
  /// The newest first.
  std::array<std::optional<Key>, 2> keys_;
};

}  // namespace seine::tls::detail
