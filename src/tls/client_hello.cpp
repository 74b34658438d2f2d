#include "client_hello.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "seine/base/address.hpp"
#include "seine/base/text.hpp"

namespace seine::tls::detail {
namespace {

constexpr std::size_t record_header = 5;
constexpr std::size_t message_header = 4;
constexpr std::size_t max_record = std::size_t{16} << 10;
constexpr char client_hello_type = 1;
constexpr std::size_t server_name_extension = 0;

std::unexpected<Error> refuse(std::string cause) {
  return failure({Errc::handshake_failed, std::move(cause)});
}

/// Reads fields off the front. Going past the end gives empty ones, and is remembered.
class Fields {
 public:
  Fields(std::string_view bytes, bool& overrun) : bytes_(bytes), overrun_(overrun) {}

  [[nodiscard]] bool has_more() const noexcept { return !bytes_.empty() && !overrun_; }

  std::string_view take(std::size_t size) {
    overrun_ |= size > bytes_.size();
    const std::string_view field = bytes_.substr(0, size);
    bytes_.remove_prefix(field.size());
    return field;
  }

  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const char byte : take(width)) value = value << 8 | static_cast<std::uint8_t>(byte);
    return value;
  }

  /// A field behind its length, which is `width` bytes wide.
  std::string_view counted(std::size_t width) { return take(number(width)); }
  Fields nested(std::size_t width) { return {counted(width), overrun_}; }

 private:
  std::string_view bytes_;
  bool& overrun_;
};

std::size_t number_at(std::string_view bytes, std::size_t offset, std::size_t width) {
  bool overrun = false;
  return Fields(bytes.substr(offset), overrun).number(width);
}

}  // namespace

std::string explain_not_tls(std::string_view input) {
  constexpr std::array<std::string_view, 10> http{"GET ",    "HEAD ",  "POST ",    "PUT ",
                                                  "DELETE ", "PATCH ", "OPTIONS ", "CONNECT ",
                                                  "PRI ",    "HTTP/"};
  const bool is_http =
      std::ranges::any_of(http, [&](auto word) { return input.starts_with(word); });
  // The rest of a request may hold its secrets.
  const std::string_view start = input.substr(0, std::min<std::size_t>(input.find('\r', 1), 16));
  return (is_http ? "the peer speaks plain HTTP, not TLS: " : "the peer does not speak TLS: ") +
         ("it sent " + quote(start));
}

std::optional<std::string> normal_host_name(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  if (name.empty() || name.size() > 253 || name.starts_with('.') || name.ends_with('.') ||
      name.contains("..")) {
    return std::nullopt;
  }
  std::string normal = to_lower(name);
  for (const char c : normal) {
    const bool fits =
        (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '.' || c == '_';
    if (!fits) return std::nullopt;
  }
  return normal;
}

Result<bool> ClientHelloReader::read(const Bytes& input) {
  for (;;) {
    const std::string_view rest = input.view().substr(scanned_);
    if ((!rest.empty() && rest[0] != handshake_record) || (rest.size() > 1 && rest[1] != 3)) {
      return refuse(scanned_ == 0 ? explain_not_tls(rest) : "another record cuts the ClientHello");
    }
    if (rest.size() < record_header) return false;
    const std::size_t size = number_at(rest, 3, 2);
    if (size == 0 || size > max_record) {
      return refuse("the ClientHello has a record of " + std::to_string(size) + " bytes");
    }
    if (scanned_ + record_header + size > limit_) return failure(too_long());
    if (rest.size() < record_header + size) return false;
    message_.write(rest.substr(record_header, size));
    scanned_ += record_header + size;

    if (message_.view()[0] != client_hello_type) {
      return refuse("the first message is not a ClientHello");
    }
    if (message_.size() < message_header) continue;
    const std::size_t whole = message_header + number_at(message_.view(), 1, 3);
    if (message_.size() >= whole) return true;
    if (whole > limit_) return failure(too_long());
  }
}

Result<std::string> ClientHelloReader::server_name() const {
  constexpr std::size_t version_and_random = 2 + 32;
  bool overrun = false;
  Fields hello = Fields(message_.view().substr(1), overrun).nested(3);
  hello.take(version_and_random);
  hello.counted(1);  // The session's identifier.
  hello.counted(2);  // The ciphers.
  hello.counted(1);  // The compression methods.

  std::optional<std::string_view> name;
  if (hello.has_more()) {
    for (Fields extensions = hello.nested(2); extensions.has_more() && !name;) {
      const std::size_t type = extensions.number(2);
      Fields body = extensions.nested(2);
      if (type != server_name_extension) continue;
      Fields names = body.nested(2);
      names.take(1);  // The kind of name, of which there is one.
      name = names.counted(2);
    }
  }
  if (overrun) return refuse("the ClientHello is malformed");
  if (!name) return std::string();
  // Some clients send an IP address, which RFC 6066 forbids and which names no host.
  if (Address::parse(*name, 0)) return std::string();
  // A chooser may well put the name in a path or a query.
  if (std::optional<std::string> normal = normal_host_name(*name)) return std::move(*normal);
  return refuse("the server name " + quote(*name) + " is not a host name");
}

Error ClientHelloReader::too_long() const {
  return {Errc::handshake_failed,
          "the ClientHello is too long: option max_client_hello is " + std::to_string(limit_)};
}

}  // namespace seine::tls::detail
