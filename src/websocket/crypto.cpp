#include "crypto.hpp"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <array>

#include "seine/base/error.hpp"

namespace seine::websocket::detail {
namespace {

[[noreturn]] void raise_openssl_error(const std::string& action) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  Error(Errc::illegal_state, "OpenSSL cannot " + action + ": " + (reason ? reason : "no reason"))
      .raise();
}

/// A static group's loops may still use OpenSSL after the clean-up that it would do at the exit.
bool start_openssl() noexcept { return OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr) == 1; }

}  // namespace

std::string to_base64(std::string_view bytes) {
  // With room for the NUL that OpenSSL adds.
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  text.pop_back();
  return text;
}

void fill_randomly(std::span<std::byte> bytes) {
  auto* data = reinterpret_cast<unsigned char*>(bytes.data());
  if (!start_openssl() || RAND_bytes(data, static_cast<int>(bytes.size())) != 1) {
    raise_openssl_error("make random bytes");
  }
}

std::string random_key() {
  std::array<char, 16> nonce{};
  fill_randomly(std::as_writable_bytes(std::span(nonce)));
  return to_base64({nonce.data(), nonce.size()});
}

bool is_valid_key(std::string_view key) noexcept {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  return key.find_first_not_of(digits) == 22 && key.substr(22) == "==";
}

std::string accept_for(std::string_view key) {
  const std::string text = std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  if (!start_openssl() ||
      EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha1(), nullptr) != 1) {
    raise_openssl_error("compute SHA-1");
  }
  return to_base64({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

}  // namespace seine::websocket::detail
