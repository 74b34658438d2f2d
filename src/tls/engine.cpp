#include "engine.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <utility>

#include "client_hello.hpp"
#include "context_state.hpp"
#include "seine/base/address.hpp"
#include "seine/base/text.hpp"

namespace seine::tls::detail {
namespace {

/// With the default ciphers. Others only make the output grow.
constexpr std::size_t record_overhead = 29;
constexpr char alert_record = 21;

std::string_view text_of(const ASN1_STRING* string) {
  return as_text(ASN1_STRING_get0_data(string),
                 static_cast<std::size_t>(ASN1_STRING_length(string)));
}

template <std::size_t size>
std::string host_of(std::string_view bytes) {
  std::array<std::uint8_t, size> ip{};
  std::memcpy(ip.data(), bytes.data(), size);
  return Address(ip, 0).host();
}

std::string subject_of(const X509* certificate) {
  const Owned<BIO> text(BIO_new(BIO_s_mem()));
  require(text && X509_NAME_print_ex(text.get(), X509_get_subject_name(certificate), 0,
                                     XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB) >= 0);
  char* data = nullptr;
  const long size = BIO_ctrl(text.get(), BIO_CTRL_INFO, 0, static_cast<void*>(&data));
  return {data, data + size};
}

std::vector<std::string> names_of(const X509* certificate) {
  const Owned<GENERAL_NAMES> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> found;
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int kind = 0;
    const void* const value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &kind);
    if (kind != GEN_DNS && kind != GEN_URI && kind != GEN_EMAIL && kind != GEN_IPADD) continue;
    const std::string text(text_of(static_cast<const ASN1_STRING*>(value)));
    if (kind != GEN_IPADD) {
      found.push_back((kind == GEN_DNS ? "DNS:" : kind == GEN_URI ? "URI:" : "email:") + text);
    } else if (text.size() == 4 || text.size() == 16) {
      found.push_back("IP:" + (text.size() == 4 ? host_of<4>(text) : host_of<16>(text)));
    }
  }
  return found;
}

std::string explain_verdict(long verdict, const std::string& host) {
  const std::string detail = X509_verify_cert_error_string(verdict);
  switch (verdict) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return "the peer's certificate has expired";
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return "the peer's certificate is not valid for the host " + quote(host);
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
      return "the peer's certificate comes from an unknown CA: " + detail;
    default:
      return "the peer's certificate is not acceptable: " + detail;
  }
}

std::string name_of_alert(int alert) {
  // OpenSSL 3.0 calls these two "unknown".
  if (alert == SSL_AD_CERTIFICATE_REQUIRED) return "certificate required";
  if (alert == SSL_AD_NO_APPLICATION_PROTOCOL) return "no application protocol";
  return SSL_alert_desc_string_long(alert);
}

/// Whether OpenSSL failed for want of memory, which is not the peer's fault. It clears that error.
bool take_memory_error() {
  if (ERR_GET_REASON(ERR_peek_error()) != ERR_R_MALLOC_FAILURE) return false;
  ERR_clear_error();
  return true;
}

}  // namespace

const BIO_METHOD* Engine::bio_method() {
  // Never freed, since a static group's loops may still close connections as the program exits.
  static const BIO_METHOD* const shared = [] {
    BIO_METHOD* const method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "seine");
    require(method != nullptr);
    BIO_meth_set_read_ex(method, &read_for_bio);
    BIO_meth_set_write_ex(method, &write_for_bio);
    BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return method;
  }();
  return shared;
}

int Engine::read_for_bio(BIO* bio, char* to, std::size_t size, std::size_t* count) noexcept {
  Engine& self = *static_cast<Engine*>(BIO_get_data(bio));
  BIO_clear_retry_flags(bio);
  *count = std::min(size, self.input_.size());
  if (*count == 0) {
    BIO_set_retry_read(bio);
    return 0;
  }
  std::memcpy(to, self.input_.data(), *count);
  self.input_.skip(*count);
  self.taken_ += *count;
  if (self.input_.empty()) self.input_ = {};
  return 1;
}

int Engine::write_for_bio(BIO* bio, const char* from, std::size_t size,
                          std::size_t* count) noexcept {
  BIO_clear_retry_flags(bio);
  try {
    static_cast<Engine*>(BIO_get_data(bio))->output_.write(std::string_view(from, size));
  } catch (const std::bad_alloc&) {
    ERR_raise(ERR_LIB_BIO, ERR_R_MALLOC_FAILURE);
    return 0;
  }
  *count = size;
  return 1;
}

int Engine::on_new_session(SSL* ssl, SSL_SESSION* session) noexcept {
  Engine& self = *static_cast<Engine*>(BIO_get_data(SSL_get_rbio(ssl)));
  self.got_ticket_ = true;
  try {
    self.client_->sessions.put(self.session_key(), session);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it only costs a resumption
  }
  return 0;
}

void Engine::attach(SSL_CTX* context) {
  clear_errors();
  ssl_.reset(SSL_new(context));
  require(ssl_ != nullptr);
  BIO* const bio = BIO_new(bio_method());
  require(bio != nullptr);
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
}

void Engine::accept(const ServerContext& context, std::string server_name) {
  server_ = context.state_;
  host_ = std::move(server_name);
  attach(server_->current().get());
  SSL_set_accept_state(ssl_.get());
}

void Engine::connect(const ClientContext& context, std::string_view host,
                     const std::vector<std::string>& protocols) {
  const Result<Address> ip = Address::parse(host, 0);
  const std::optional<std::string> name = ip ? ip->host() : normal_host_name(host);
  if (!name) {
    Error(Errc::invalid_address, "TLS: " + quote(host) + " is not a host name or an IP address")
        .raise();
  }
  client_ = context.state_;
  host_ = *name;
  host_is_ip_ = ip.has_value();
  attach(client_->context.get());
  SSL_set_connect_state(ssl_.get());
  offered_protocols_ = protocols.empty() ? client_->protocols : protocols;
  const std::string list = encode_protocols(offered_protocols_);
  require(SSL_set_alpn_protos(ssl_.get(), as_unsigned(list), static_cast<unsigned>(list.size())) ==
          0);
  X509_VERIFY_PARAM* const checks = SSL_get0_param(ssl_.get());
  if (ip) return require(X509_VERIFY_PARAM_set1_ip(checks, ip->ip().data(), ip->ip().size()) == 1);
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  require(X509_VERIFY_PARAM_set1_host(checks, host_.data(), host_.size()) == 1);
  require(SSL_ctrl(ssl_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                   host_.data()) == 1);
}

void Engine::resume(std::uint16_t port) {
  port_ = port;
  const Owned<SSL_SESSION> session = client_->sessions.take(session_key());
  if (session) require(SSL_set_session(ssl_.get(), session.get()) == 1);
}

std::string Engine::session_key() const { return host_ + ' ' + std::to_string(port_); }

void Engine::feed(Bytes data) { input_.append(std::move(data)); }

Result<bool> Engine::shake_hands() {
  if (!input_.empty() && !std::exchange(has_received_, true)) {
    const char type = input_.view()[0];
    if (type != handshake_record && type != alert_record) {
      return failure({Errc::handshake_failed, explain_not_tls(input_.view())});
    }
  }
  clear_errors();
  const int result = SSL_do_handshake(ssl_.get());
  taken_ = 0;
  if (result != 1) {
    if (SSL_get_error(ssl_.get(), result) == SSL_ERROR_WANT_READ) return false;
    if (take_memory_error()) return failure(std::errc::not_enough_memory);
    return failure({Errc::handshake_failed, explain_failure()});
  }
  // Not every OpenSSL checks this.
  if (client_ && !protocol().empty() && std::ranges::count(offered_protocols_, protocol()) == 0) {
    return failure({Errc::handshake_failed, "the server chose the protocol " + quote(protocol()) +
                                                ", which was not offered"});
  }
  // TLS 1.2 uses a session again. It goes back only now, or one that a server fails on would stay.
  if (client_ && SSL_session_reused(ssl_.get()) == 1 && SSL_version(ssl_.get()) < TLS1_3_VERSION) {
    on_new_session(ssl_.get(), SSL_get_session(ssl_.get()));
  }
  // A read makes OpenSSL give back the buffer that the handshake used.
  has_plain_text_ = true;
  return true;
}

std::string_view Engine::protocol() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_.get(), &name, &size);
  return as_text(name, size);
}

HandshakeComplete Engine::summary() const {
  const SSL* const ssl = ssl_.get();
  const X509* const peer = SSL_get0_peer_certificate(ssl);
  return {.protocol = std::string(protocol()),
          .server_name = host_is_ip_ ? "" : host_,
          .version = SSL_version(ssl) == TLS1_2_VERSION ? Version::tls_1_2 : Version::tls_1_3,
          .cipher = SSL_CIPHER_standard_name(SSL_get_current_cipher(ssl)),
          .is_resumed = SSL_session_reused(ssl) == 1,
          .peer_subject = peer ? subject_of(peer) : "",
          .peer_names = peer ? names_of(peer) : std::vector<std::string>()};
}

Result<Engine::Reading> Engine::read(Bytes& data) {
  // No larger than the record can be, so that a short message on its own needs no copy below.
  Buffer plain;
  const std::size_t most = has_plain_text_ ? record_size : taken_ + input_.size();
  const std::span<std::byte> room = plain.prepare(std::min(most, record_size));
  std::size_t count = 0;
  clear_errors();
  if (SSL_read_ex(ssl_.get(), room.data(), room.size(), &count) == 1) {
    plain.commit(count);
    data = plain.freeze();
    // Or each of a read's many tiny records would pin 16 KiB.
    data.compact();
    taken_ = 0;
    has_plain_text_ = SSL_pending(ssl_.get()) > 0;
    release_write_buffer();
    return Reading::data;
  }
  has_plain_text_ = false;
  switch (SSL_get_error(ssl_.get(), 0)) {
    case SSL_ERROR_WANT_READ:
      release_write_buffer();
      return Reading::starved;
    case SSL_ERROR_ZERO_RETURN:
      return Reading::close_notify;
    default:
      if (take_memory_error()) return failure(std::errc::not_enough_memory);
      return failure({Errc::tls_error, explain_failure()});
  }
}

/// Reading a ticket makes OpenSSL allocate its write buffer, which only a write gives back. An
/// empty one sends nothing. `SSL_free_buffers` is not safe before 3.0.14 (CVE-2024-4741).
void Engine::release_write_buffer() {
  if (!got_ticket_ || is_mid_message() || SSL_get_shutdown(ssl_.get()) != 0) return;
  got_ticket_ = false;
  std::size_t count = 0;
  if (SSL_write_ex(ssl_.get(), "", 0, &count) != 1) ERR_clear_error();
}

void Engine::reserve_output(std::size_t size) {
  output_.reserve(size + (size + record_size - 1) / record_size * record_overhead);
}

Result<void> Engine::write(std::span<const std::byte> data) {
  std::size_t count = 0;
  clear_errors();
  if (SSL_write_ex(ssl_.get(), data.data(), data.size(), &count) == 1) return {};
  if (SSL_get_error(ssl_.get(), 0) == SSL_ERROR_WANT_READ) {
    return failure({Errc::tls_error, "TLS: the peer has sent only part of a handshake message"});
  }
  if (take_memory_error()) return failure(std::errc::not_enough_memory);
  return failure({Errc::tls_error, "TLS: " + explain_failure()});
}

void Engine::write_close_notify() {
  clear_errors();
  // It does not wait for the peer's. A failure leaves the alert out, which the peer will notice.
  if (SSL_shutdown(ssl_.get()) < 0) ERR_clear_error();
}

std::string Engine::explain_failure() const {
  const unsigned long last = ERR_peek_last_error();
  const int reason = ERR_GET_LIB(last) == ERR_LIB_SSL ? ERR_GET_REASON(last) : 0;
  std::string text = take_error_text();
  if (reason > SSL_AD_REASON_OFFSET && reason <= SSL_AD_REASON_OFFSET + 255) {
    return "the peer sent the alert: " + name_of_alert(reason - SSL_AD_REASON_OFFSET);
  }
  switch (reason) {
    case SSL_R_CERTIFICATE_VERIFY_FAILED:
      return explain_verdict(SSL_get_verify_result(ssl_.get()), host_);
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
      return "the client showed no certificate, and option client_ca_file asks for one";
    case SSL_R_NO_APPLICATION_PROTOCOL:
      return "the client offers none of the protocols of option alpn";
    case SSL_R_UNSUPPORTED_PROTOCOL:
      return "the peer has no version of TLS between options min_version and max_version";
    default:
      return last == 0 ? "the peer sent close_notify" : text;
  }
}

}  // namespace seine::tls::detail
