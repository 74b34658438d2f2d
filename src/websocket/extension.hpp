#pragma once

#include <optional>
#include <string>

#include "seine/base/error.hpp"
#include "seine/http/headers.hpp"
#include "seine/websocket/options.hpp"

/// The negotiation of permessage-deflate, through `Sec-WebSocket-Extensions`.
namespace seine::websocket::detail {

/// Adds a client's offer to its request.
void offer_deflate(const DeflateOptions& wanted, http::Headers& request);

/// Takes the first valid offer, if there is one, and says so in `response`. Gives what is agreed.
std::optional<DeflateOptions> accept_deflate(const DeflateOptions& wanted,
                                             const http::Headers& request, http::Headers& response);

/// What a server has agreed to, or an error if that is not what was offered.
Result<std::optional<DeflateOptions>> confirm_deflate(const std::optional<DeflateOptions>& wanted,
                                                      const http::Headers& response);

}  // namespace seine::websocket::detail
