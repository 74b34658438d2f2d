#include "seine/tls/context.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "context_state.hpp"
#include "engine.hpp"
#include "pem.hpp"
#include "seine/base/text.hpp"

namespace seine::tls {
namespace detail {
namespace {

constexpr const char* default_ciphers = "ECDHE+AESGCM+AES128:ECDHE+AESGCM:ECDHE+CHACHA20";
constexpr const char* tls_1_3_ciphers =
    "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256";

[[noreturn]] void reject_option(const std::string& text) {
  Error(Errc::invalid_option, "option " + text).raise();
}

int number_of(Version version) {
  return version == Version::tls_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION;
}

std::chrono::seconds checked_lifetime(Duration lifetime) {
  if (lifetime != Duration::zero() &&
      (lifetime < std::chrono::seconds(1) || lifetime > std::chrono::weeks(1))) {
    reject_option("session_lifetime must be zero, or from a second to a week");
  }
  return std::chrono::floor<std::chrono::seconds>(lifetime);
}

template <class Options>
Owned<SSL_CTX> make_context(const SSL_METHOD* method, const Options& options) {
  if (options.min_version > options.max_version) reject_option("min_version is above max_version");
  // A static group's loops may still use OpenSSL after the clean-up that it would do at the exit.
  require(OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr) == 1);
  clear_errors();
  Owned<SSL_CTX> owner(SSL_CTX_new(method));
  SSL_CTX* const context = owner.get();
  require(context != nullptr);
  require(SSL_CTX_set_min_proto_version(context, number_of(options.min_version)) == 1);
  require(SSL_CTX_set_max_proto_version(context, number_of(options.max_version)) == 1);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  // Without the second, each handshake would look for the chain among the trusted certificates.
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  require(SSL_CTX_set_ciphersuites(context, tls_1_3_ciphers) == 1);
  if (SSL_CTX_set_cipher_list(
          context, options.ciphers.empty() ? default_ciphers : options.ciphers.c_str()) != 1) {
    reject_option("ciphers " + quote(options.ciphers) + ": " + take_error_text());
  }
  return owner;
}

/// Puts each certificate's issuer right behind it, as TLS 1.2 demands.
void order_chain(std::vector<Owned<X509>>& chain) {
  for (auto next = chain.begin() + 1; next < chain.end(); ++next) {
    const auto issuer = std::find_if(next, chain.end(), [&](const Owned<X509>& candidate) {
      return X509_check_issued(candidate.get(), next[-1].get()) == X509_V_OK;
    });
    if (issuer != chain.end()) std::rotate(next, issuer, issuer + 1);
  }
}

template <class Options>
void use_identity(SSL_CTX* context, const Options& options) {
  const PemFile certificate_file("certificate_file", options.certificate_file);
  std::vector<Owned<X509>> chain = certificate_file.certificates();
  std::optional<PemFile> separate;
  if (!options.key_file.empty()) separate.emplace("key_file", options.key_file);
  const PemFile& key_file = separate ? *separate : certificate_file;
  const Owned<EVP_PKEY> key = key_file.key(options.key_password);

  const auto own = std::ranges::find_if(chain, [&](const Owned<X509>& candidate) {
    return X509_check_private_key(candidate.get(), key.get()) == 1;
  });
  if (own == chain.end()) {
    key_file.reject("the key does not match any certificate in " + certificate_file.name());
  }
  std::rotate(chain.begin(), own, own + 1);
  order_chain(chain);

  clear_errors();
  bool usable = SSL_CTX_use_certificate(context, chain[0].get()) == 1 &&
                SSL_CTX_use_PrivateKey(context, key.get()) == 1;
  for (std::size_t i = 1; usable && i < chain.size(); ++i) {
    usable = SSL_CTX_add1_chain_cert(context, chain[i].get()) == 1;
  }
  if (!usable) certificate_file.reject("it cannot be used: " + take_error_text());
}

void trust(SSL_CTX* context, const std::vector<Owned<X509>>& authorities) {
  X509_STORE* const store = SSL_CTX_get_cert_store(context);
  for (const Owned<X509>& authority : authorities) {
    require(X509_STORE_add_cert(store, authority.get()) == 1);
  }
  // What the user has named is trusted, also if it is not a root.
  require(X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN) == 1);
}

void verify_clients(SSL_CTX* context, const ServerContextOptions& options) {
  const auto authorities = PemFile("client_ca_file", options.client_ca_file).certificates();
  trust(context, authorities);
  const int demand = options.client_certificate_optional ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | demand, nullptr);

  // A session resumes only under the same identifier, so a CA that a reload drops is out at once.
  std::string fingerprints;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  for (const Owned<X509>& authority : authorities) {
    require(SSL_CTX_add_client_CA(context, authority.get()) == 1);
    require(X509_digest(authority.get(), EVP_sha256(), digest.data(), nullptr) == 1);
    fingerprints.append(as_text(digest.data(), digest.size()));
  }
  require(SHA256(as_unsigned(fingerprints), fingerprints.size(), digest.data()) != nullptr);
  require(SSL_CTX_set_session_id_context(context, digest.data(), SHA256_DIGEST_LENGTH) == 1);
}

int select_protocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                    const unsigned char* offered, unsigned offered_size, void* argument) {
  const auto& own = *static_cast<const std::string*>(argument);
  unsigned char* match = nullptr;
  if (SSL_select_next_proto(&match, chosen_size, as_unsigned(own),
                            static_cast<unsigned>(own.size()), offered,
                            offered_size) != OPENSSL_NPN_NEGOTIATED) {
    return SSL_TLSEXT_ERR_ALERT_FATAL;
  }
  *chosen = match;
  return SSL_TLSEXT_ERR_OK;
}

}  // namespace

std::string encode_protocols(const std::vector<std::string>& protocols) {
  std::string list;
  for (const std::string& protocol : protocols) {
    if (protocol.empty() || protocol.size() > 255) {
      reject_option("alpn: a name must have from 1 to 255 bytes, unlike " + quote(protocol));
    }
    list.append(1, static_cast<char>(protocol.size())).append(protocol);
  }
  return list;
}

ServerState::ServerState(ServerContextOptions options)
    : options_(std::move(options)),
      protocols_(encode_protocols(options_.alpn)),
      ticket_keys_(checked_lifetime(options_.session_lifetime)) {
  if (options_.client_certificate_optional && options_.client_ca_file.empty()) {
    reject_option("client_certificate_optional needs client_ca_file");
  }
  load();
}

void ServerState::load() {
  const std::scoped_lock one_at_a_time(loading_);
  std::shared_ptr<SSL_CTX> loaded = make_context(TLS_server_method(), options_);
  SSL_CTX* const context = loaded.get();
  SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  use_identity(context, options_);
  if (!options_.client_ca_file.empty()) verify_clients(context, options_);
  if (!protocols_.empty()) SSL_CTX_set_alpn_select_cb(context, &select_protocol, &protocols_);
  ticket_keys_.serve(context);
  const std::scoped_lock lock(mutex_);
  current_.swap(loaded);
}

std::shared_ptr<SSL_CTX> ServerState::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

ClientState::ClientState(const ClientContextOptions& options)
    : protocols(options.alpn),
      context(make_context(TLS_client_method(), options)),
      sessions(options.session_cache_size) {
  SSL_CTX* const ssl = context.get();
  // Each connection offers them itself, but a bad name is refused here.
  encode_protocols(protocols);
  if (!options.certificate_file.empty() || !options.key_file.empty()) use_identity(ssl, options);
  if (!options.ca_file.empty()) {
    trust(ssl, PemFile("ca_file", options.ca_file).certificates());
  } else if (!options.insecure_skip_verify) {
    require(SSL_CTX_set_default_verify_paths(ssl) == 1);
  }
  SSL_CTX_set_verify(ssl, options.insecure_skip_verify ? SSL_VERIFY_NONE : SSL_VERIFY_PEER,
                     nullptr);
  SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  SSL_CTX_sess_set_new_cb(ssl, &Engine::on_new_session);
}

}  // namespace detail

ServerContext::ServerContext(ServerContextOptions options)
    : state_(std::make_shared<detail::ServerState>(std::move(options))) {}

void ServerContext::reload() const { state_->load(); }

bool ServerContext::covers(std::string_view name) const {
  // To OpenSSL, a leading dot stands for any subdomain.
  if (name.empty() || name.starts_with('.')) return false;
  const std::shared_ptr<SSL_CTX> context = state_->current();
  return X509_check_host(SSL_CTX_get0_certificate(context.get()), name.data(), name.size(),
                         X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, nullptr) == 1;
}

ClientContext::ClientContext(const ClientContextOptions& options)
    : state_(std::make_shared<detail::ClientState>(options)) {}

}  // namespace seine::tls
