// TLS 1.3 around another protocol. The client offers one cipher suite, one group and one kind of
// signature, so every server does the same work. It never resumes a session.

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "failure.hpp"
#include "protocol.hpp"

namespace load {
namespace {

template <auto Free>
struct Freeing {
  void operator()(auto* object) const { Free(object); }
};

[[noreturn]] void fail_in_tls(const char* what) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  fail(std::string(what) + ": " + (reason != nullptr ? reason : "no reason given"));
}

/// Stands in for the socket. Unlike a memory BIO, it reads straight from the engine's buffer.
struct Wire {
  static int read(BIO* bio, char* target, std::size_t room, std::size_t* size) {
    std::string_view& input = static_cast<Wire*>(BIO_get_data(bio))->input;
    BIO_clear_retry_flags(bio);
    if (input.empty()) {
      BIO_set_retry_read(bio);
      return 0;
    }
    *size = input.copy(target, room);
    input.remove_prefix(*size);
    return 1;
  }

  static int write(BIO* bio, const char* source, std::size_t size, std::size_t* written) {
    static_cast<Wire*>(BIO_get_data(bio))->output.append(source, size);
    *written = size;
    return 1;
  }

  static long control(BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
    return command == BIO_CTRL_FLUSH ? 1 : 0;
  }

  /// A read may make OpenSSL write, which must not move bytes that the engine still has.
  std::string_view take_output() {
    sending.swap(output);
    output.clear();
    return sending;
  }

  std::string_view input;
  std::string output;
  std::string sending;
};

using WireMethod = std::unique_ptr<BIO_METHOD, Freeing<BIO_meth_free>>;
using TlsContext = std::unique_ptr<SSL_CTX, Freeing<SSL_CTX_free>>;

WireMethod make_wire_method() {
  WireMethod method(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "wire"));
  if (!method) fail_in_tls("BIO_meth_new");
  BIO_meth_set_read_ex(method.get(), Wire::read);
  BIO_meth_set_write_ex(method.get(), Wire::write);
  BIO_meth_set_ctrl(method.get(), Wire::control);
  return method;
}

TlsContext make_tls_context() {
  TlsContext owner(SSL_CTX_new(TLS_client_method()));
  SSL_CTX* context = owner.get();
  constexpr std::array<unsigned char, 10> alpn{"\x08http/1.1"};
  const bool is_set = context != nullptr &&
                      SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
                      SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") == 1 &&
                      SSL_CTX_set1_groups_list(context, "X25519") == 1 &&
                      SSL_CTX_set1_sigalgs_list(context, "ecdsa_secp256r1_sha256") == 1 &&
                      SSL_CTX_set_alpn_protos(context, alpn.data(), alpn.size() - 1) == 0;
  if (!is_set) fail_in_tls("setting up TLS");
  // Otherwise OpenSSL builds and checks the chain, only to ignore the result.
  SSL_CTX_set_cert_verify_callback(context, [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
  return owner;
}

class Tls final : public Protocol {
 public:
  Tls(unsigned connections, std::unique_ptr<Protocol> inner)
      : inner_(std::move(inner)), sessions_(connections) {}

  [[nodiscard]] std::size_t reply_size() const override { return inner_->reply_size(); }

  std::string_view greeting(Connection& connection) override {
    Session& session = sessions_[connection.id];
    session.ssl.reset(SSL_new(context_.get()));
    if (!session.ssl) fail_in_tls("SSL_new");
    BIO* bio = BIO_new(method_.get());
    if (bio == nullptr) fail_in_tls("BIO_new");
    BIO_set_data(bio, &session.wire);
    BIO_set_init(bio, 1);
    SSL_set_bio(session.ssl.get(), bio, bio);
    shake_hands(session);
    return session.wire.take_output();
  }

  // The first batch also carries the end of the handshake.
  std::string_view next_batch(Connection& connection) override {
    Session& session = sessions_[connection.id];
    const std::string_view batch = inner_->next_batch(connection);
    std::size_t written = 0;
    if (SSL_write_ex(session.ssl.get(), batch.data(), batch.size(), &written) != 1) {
      fail_in_tls("writing TLS");
    }
    return session.wire.take_output();
  }

  bool verify(Connection& connection, std::string_view data) override {
    Session& session = sessions_[connection.id];
    session.wire.input = data;
    bool is_complete = !session.is_established && shake_hands(session);
    // OpenSSL does not read ahead and `record_` holds any record, so nothing stays behind in it.
    while (!session.wire.input.empty()) {
      std::size_t size = 0;
      const int result = SSL_read_ex(session.ssl.get(), record_.data(), record_.size(), &size);
      if (!has_succeeded(session, result, "reading TLS")) continue;
      is_complete = inner_->verify(connection, {record_.data(), size});
    }
    return is_complete;
  }

  std::string_view farewell(Connection& connection) override {
    Session& session = sessions_[connection.id];
    if (SSL_shutdown(session.ssl.get()) < 0) fail_in_tls("closing TLS");
    return session.wire.take_output();
  }

 private:
  struct Session {
    Wire wire;
    std::unique_ptr<SSL, Freeing<SSL_free>> ssl;
    bool is_established = false;
  };

  /// False if the call only lacked input.
  static bool has_succeeded(const Session& session, int result, const char* what) {
    if (result == 1) return true;
    const int error = SSL_get_error(session.ssl.get(), result);
    if (error == SSL_ERROR_ZERO_RETURN) fail("the server closed a connection");
    if (error != SSL_ERROR_WANT_READ) fail_in_tls(what);
    return false;
  }

  static bool shake_hands(Session& session) {
    const int result = SSL_connect(session.ssl.get());
    session.is_established = has_succeeded(session, result, "TLS handshake");
    return session.is_established;
  }

  std::unique_ptr<Protocol> inner_;
  WireMethod method_ = make_wire_method();
  TlsContext context_ = make_tls_context();
  std::vector<Session> sessions_;
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record_{};
};

}  // namespace

std::unique_ptr<Protocol> make_tls(const Options& options, std::unique_ptr<Protocol> inner) {
  return std::make_unique<Tls>(options.connections, std::move(inner));
}

}  // namespace load
