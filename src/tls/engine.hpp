#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "openssl.hpp"
#include "seine/buffer/buffer.hpp"
#include "seine/tls/handler.hpp"

namespace seine::tls::detail {

/// The most plain text that a record holds.
constexpr std::size_t record_size = std::size_t{16} << 10;

/// OpenSSL's side of one connection, between bytes in memory. It knows no channel, and calls no
/// user's code. After a call that failed, only `take_output` may follow.
///
/// OpenSSL reads `input_` and appends to `output_` through a BIO of our own. That never refuses a
/// write, so none is ever retried. Both are empty while the connection is idle.
class Engine {
 public:
  enum class Reading : std::uint8_t { data, starved, close_notify };

  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  void accept(const ServerContext& context, std::string server_name);

  /// Offers `protocols`, or if there are none the context's. Throws if `host` is neither a name nor
  /// an IP address.
  void connect(const ClientContext& context, std::string_view host,
               const std::vector<std::string>& protocols);

  /// Has a client offer a session that it has from that port of its host, and keep new ones.
  void resume(std::uint16_t port);

  [[nodiscard]] bool is_client() const noexcept { return client_ != nullptr; }

  void feed(Bytes data);
  [[nodiscard]] Bytes& input() noexcept { return input_; }
  [[nodiscard]] bool has_input() const noexcept { return !input_.empty() || has_plain_text_; }

  /// Goes as far as the input allows, and says whether the handshake is complete.
  Result<bool> shake_hands();
  [[nodiscard]] HandshakeComplete summary() const;

  /// Decrypts at most one record.
  Result<Reading> read(Bytes& data);

  /// After the handshake: part of a late message, such as a ticket, has been read. OpenSSL can
  /// write nothing until it has read the rest.
  [[nodiscard]] bool is_mid_message() const noexcept { return SSL_in_init(ssl_.get()) != 0; }

  /// Makes room for the records that hold `size` bytes, so that the output need not move.
  void reserve_output(std::size_t size);
  Result<void> write(std::span<const std::byte> data);
  void write_close_notify();

  [[nodiscard]] std::size_t output_size() const noexcept { return output_.size(); }
  [[nodiscard]] Bytes take_output() noexcept { return output_.freeze(); }

  static int on_new_session(SSL* ssl, SSL_SESSION* session) noexcept;

 private:
  static const BIO_METHOD* bio_method();
  static int read_for_bio(BIO* bio, char* to, std::size_t size, std::size_t* count) noexcept;
  static int write_for_bio(BIO* bio, const char* from, std::size_t size,
                           std::size_t* count) noexcept;

  void attach(SSL_CTX* context);
  void release_write_buffer();
  [[nodiscard]] std::string session_key() const;
  [[nodiscard]] std::string_view protocol() const;
  [[nodiscard]] std::string explain_failure() const;

  std::shared_ptr<ServerState> server_;
  std::shared_ptr<ClientState> client_;
  std::vector<std::string> offered_protocols_;
  Owned<SSL> ssl_;
  Bytes input_;
  Buffer output_;
  /// What OpenSSL has taken of the record that it is reading.
  std::size_t taken_ = 0;
  std::string host_;
  std::uint16_t port_ = 0;
  bool host_is_ip_ = false;
  bool got_ticket_ = false;
  bool has_received_ = false;
  bool has_plain_text_ = false;
};

}  // namespace seine::tls::detail
