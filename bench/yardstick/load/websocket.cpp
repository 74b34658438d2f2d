// Binary messages at /ws. Both the masked requests and their replies are made ahead of the run, so
// a batch is verified by one comparison. A server must therefore neither fragment nor ping.

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <string>
#include <vector>

#include "failure.hpp"
#include "http.hpp"
#include "protocol.hpp"
#include "script.hpp"

namespace load {
namespace {

const unsigned char* as_unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

std::string base64(const unsigned char* bytes, std::size_t size) {
  std::vector<unsigned char> text((size + 2) / 3 * 4 + 1);
  const int length = EVP_EncodeBlock(text.data(), bytes, static_cast<int>(size));
  return {text.begin(), text.begin() + length};
}

std::string accept_key_for(const std::string& key) {
  const std::string text = key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(as_unsigned(text), text.size(), digest.data());
  return base64(digest.data(), digest.size());
}

/// A whole binary message. An empty `mask` gives a server's frame.
std::string binary_frame(std::string payload, std::string_view mask) {
  const std::size_t size = payload.size();
  const std::size_t length_bytes = size < 126 ? 0 : size <= 0xffff ? 2 : 8;
  const std::size_t length_code = length_bytes == 0 ? size : length_bytes == 2 ? 126 : 127;
  std::string frame = "\x82";
  frame += static_cast<char>(mask.empty() ? length_code : length_code | 0x80);
  for (std::size_t i = length_bytes; i > 0; --i) frame += static_cast<char>(size >> (i - 1) * 8);
  if (!mask.empty()) {
    for (std::size_t i = 0; i < size; ++i) payload[i] ^= mask[i % 4];
  }
  return frame.append(mask).append(payload);
}

class WebSocket final : public Protocol {
 public:
  explicit WebSocket(const Options& options)
      : awaited_(options.connections), upgrades_(options.connections) {
    for (std::size_t i = 0; i < options.depth + Script::variants; ++i) {
      const std::string payload = noise_.take(options.size);
      requests_.add_message(binary_frame(payload, noise_.take(4)), options.depth);
      replies_.add_message(binary_frame(payload, {}), options.depth);
    }
  }

  [[nodiscard]] std::size_t reply_size() const override { return replies_.batch_size; }

  std::string_view greeting(Connection& connection) override {
    const std::string nonce = noise_.take(16);
    const std::string key = base64(as_unsigned(nonce), nonce.size());
    auto& upgrade = upgrades_[connection.id] = std::make_unique<Upgrade>();
    upgrade->accept_key = accept_key_for(key);
    upgrade->request =
        "GET /ws HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " +
        key + "\r\n\r\n";
    return upgrade->request;
  }

  std::string_view next_batch(Connection& connection) override {
    awaited_[connection.id] = replies_.batch(connection.turn);
    return requests_.batch(connection.turn++);
  }

  bool verify(Connection& connection, std::string_view data) override {
    std::string_view& awaited = awaited_[connection.id];
    if (awaited.empty()) return verify_upgrade(upgrades_[connection.id], data);
    if (!awaited.starts_with(data)) fail("the WebSocket messages differ from those that were sent");
    awaited.remove_prefix(data.size());
    return awaited.empty();
  }

 private:
  struct Upgrade {
    std::string request;
    std::string accept_key;
    HeadReader reader;
  };

  static bool verify_upgrade(std::unique_ptr<Upgrade>& upgrade, std::string_view data) {
    if (!upgrade) fail("surplus WebSocket data");
    const auto head = upgrade->reader.read(data, "101");
    if (!head) return false;
    head->require("upgrade", "websocket");
    head->require("connection", "upgrade");
    if (head->find("sec-websocket-accept") != upgrade->accept_key) {
      fail("wrong Sec-WebSocket-Accept");
    }
    if (head->find("sec-websocket-extensions")) fail("the server chose an extension unasked");
    if (!data.empty()) fail("surplus WebSocket data");
    upgrade.reset();
    return true;
  }

  Noise noise_;
  Script requests_;
  Script replies_;
  std::vector<std::string_view> awaited_;
  /// Null once a connection is upgraded.
  std::vector<std::unique_ptr<Upgrade>> upgrades_;
};

}  // namespace

std::unique_ptr<Protocol> make_websocket(const Options& options) {
  return std::make_unique<WebSocket>(options);
}

}  // namespace load
