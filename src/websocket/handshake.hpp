#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "seine/http/headers.hpp"
#include "seine/websocket/options.hpp"

/// What the two sides of the opening handshake share.
namespace seine::websocket::detail {

constexpr std::string_view key_header = "Sec-WebSocket-Key";
constexpr std::string_view accept_header = "Sec-WebSocket-Accept";
constexpr std::string_view version_header = "Sec-WebSocket-Version";
constexpr std::string_view protocol_header = "Sec-WebSocket-Protocol";
constexpr std::string_view extensions_header = "Sec-WebSocket-Extensions";
constexpr std::string_view protocol_version = "13";

inline void name_upgrade(http::Headers& headers) {
  headers.set("Upgrade", "websocket").set("Connection", "Upgrade");
}

/// The value of a field that is there exactly once, or else nothing.
std::string_view only_value(const http::Headers& headers, std::string_view name);

/// Throws `Errc::invalid_option`.
void check_options(const ConnectionOptions& options, const std::vector<std::string>& subprotocols);

[[noreturn]] void refuse_option(const std::string& name_and_rule);

}  // namespace seine::websocket::detail
