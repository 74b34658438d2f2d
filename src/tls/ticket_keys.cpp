#include "ticket_keys.hpp"

#include <openssl/core_names.h>
#include <openssl/rand.h>

#include <algorithm>

namespace seine::tls::detail {
namespace {

bool randomize(std::span<unsigned char> bytes) {
  return RAND_bytes(bytes.data(), static_cast<int>(bytes.size())) == 1;
}

/// A resumed session gets a new ticket, so a client could otherwise outlast its certificate.
SSL_TICKET_RETURN judge_ticket(SSL* /*ssl*/, SSL_SESSION* session, const unsigned char* /*name*/,
                               std::size_t /*name_size*/, SSL_TICKET_STATUS status,
                               void* /*argument*/) {
  const bool opened = status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW;
  if (!opened || has_expired(SSL_SESSION_get0_peer(session))) return SSL_TICKET_RETURN_IGNORE_RENEW;
  return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

}  // namespace

void TicketKeys::serve(SSL_CTX* context) {
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  if (lifetime_.count() == 0) {
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
    return;
  }
  if (!cipher_) cipher_.reset(EVP_CIPHER_fetch(nullptr, "AES-256-CBC", nullptr));
  require(cipher_ != nullptr);
  SSL_CTX_set_timeout(context, static_cast<long>(lifetime_.count()));
  require(SSL_CTX_set_ex_data(context, 0, this) == 1);
  require(SSL_CTX_set_tlsext_ticket_key_evp_cb(context, &on_ticket) == 1);
  require(SSL_CTX_set_session_ticket_cb(context, nullptr, &judge_ticket, nullptr) == 1);
}

int TicketKeys::on_ticket(SSL* ssl, unsigned char* name, unsigned char* iv, EVP_CIPHER_CTX* cipher,
                          EVP_MAC_CTX* mac, int sealing) noexcept {
  constexpr int failed = -1;
  constexpr int unknown_key = 0;
  constexpr int ready = 1;
  constexpr int ready_and_renew = 2;

  auto& self = *static_cast<TicketKeys*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(ssl), 0));
  std::optional<Key> key =
      sealing != 0 ? self.key_to_seal() : self.key_to_open(std::span<unsigned char, 16>(name, 16));
  if (sealing != 0) {
    if (!key || !randomize({iv, 16})) return failed;
    std::ranges::copy(key->name, name);
  }
  if (!key) return unknown_key;

  std::array digest = std::to_array("SHA256");
  const std::array parameters{
      OSSL_PARAM_construct_octet_string(OSSL_MAC_PARAM_KEY, key->mac_key.data(),
                                        key->mac_key.size()),
      OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
      OSSL_PARAM_construct_end()};
  if (EVP_CipherInit_ex(cipher, self.cipher_.get(), nullptr, key->cipher_key.data(), iv, sealing) !=
          1 ||
      EVP_MAC_CTX_set_params(mac, parameters.data()) != 1) {
    return failed;
  }
  // In TLS 1.3, a client uses each ticket once.
  return sealing == 0 && SSL_version(ssl) >= TLS1_3_VERSION ? ready_and_renew : ready;
}

std::optional<TicketKeys::Key> TicketKeys::key_to_seal() {
  const std::scoped_lock lock(mutex_);
  if (!keys_[0] || Clock::now() - keys_[0]->made >= lifetime_) {
    Key key{.name = {}, .cipher_key = {}, .mac_key = {}, .made = Clock::now()};
    if (!randomize(key.name) || !randomize(key.cipher_key) || !randomize(key.mac_key)) return {};
    keys_ = {key, keys_[0]};
  }
  return keys_[0];
}

std::optional<TicketKeys::Key> TicketKeys::key_to_open(std::span<const unsigned char, 16> name) {
  const std::scoped_lock lock(mutex_);
  for (const std::optional<Key>& key : keys_) {
    if (key && std::ranges::equal(key->name, name) && Clock::now() - key->made < 2 * lifetime_) {
      return key;
    }
  }
  return {};
}

}  // namespace seine::tls::detail
