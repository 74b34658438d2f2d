#include "handshake.hpp"

#include "seine/base/error.hpp"
#include "seine/base/text.hpp"

namespace seine::websocket::detail {
namespace {

void check_range(const char* name, int value, int least, int most) {
  if (value >= least && value <= most) return;
  refuse_option(name + (" must be from " + std::to_string(least)) + " to " + std::to_string(most) +
                ", not " + std::to_string(value));
}

}  // namespace

std::string_view only_value(const http::Headers& headers, std::string_view name) {
  const std::vector<std::string_view> values = headers.get_all(name);
  return values.size() == 1 ? values.front() : std::string_view();
}

void check_options(const ConnectionOptions& options, const std::vector<std::string>& subprotocols) {
  if (options.max_message_size == 0) refuse_option("max_message_size must be at least 1");
  if (const std::optional<DeflateOptions>& deflate = options.deflate) {
    check_range("level", deflate->level, 0, 9);
    check_range("server_max_window_bits", deflate->server_max_window_bits, 8, 15);
    check_range("client_max_window_bits", deflate->client_max_window_bits, 8, 15);
  }
  for (const std::string& name : subprotocols) {
    if (http::is_token(name)) continue;
    refuse_option("subprotocols has " + quote(name) + ", which is no token");
  }
}

void refuse_option(const std::string& name_and_rule) {
  Error(Errc::invalid_option, "option " + name_and_rule).raise();
}

}  // namespace seine::websocket::detail
