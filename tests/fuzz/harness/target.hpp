#pragma once

#include <span>
#include <string_view>

#include "fuzz/harness/input.hpp"

namespace seine::fuzz {

/// Checks its rules for any input, and says whether the parser has accepted this one.
using Check = bool (*)(Input& input);

struct Target {
  std::string_view name;
  Check function;
};

std::span<const Target> targets();

/// Runs `target`, and checks that it leaks no input, throws nothing and logs no warning.
bool run(const Target& target, std::string_view bytes);

/// Shows the rule and the input, and aborts. A throw would end in the pipeline under test.
[[noreturn]] void fail(std::string_view rule);

inline void require(bool holds, std::string_view rule) {
  if (!holds) fail(rule);
}

/// Shows both texts if they differ.
void require_equal(std::string_view left, std::string_view right, std::string_view rule);

bool decompression(Input& input);
bool framing(Input& input);
bool http2_client(Input& input);
bool http2_server(Input& input);
bool http_requests(Input& input);
bool http_responses(Input& input);
bool resp(Input& input);
bool static_files(Input& input);
bool system_files(Input& input);
bool text(Input& input);
bool tls_hello(Input& input);
bool websocket_frames(Input& input);
bool websocket_handshake(Input& input);

// Parts of `framing`, `system_files` and `text`, each of which picks one by its first setting.
bool proxy_protocol(Input& input);
bool pem_files(Input& input);
bool urls(Input& input);
bool queries(Input& input);
bool cookies(Input& input);
bool dates(Input& input);
bool field_values(Input& input);

}  // namespace seine::fuzz
