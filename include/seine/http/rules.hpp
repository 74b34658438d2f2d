#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "seine/http/limits.hpp"
#include "seine/http/message.hpp"

/// \file
/// The rules for a message that hold in every version of HTTP, for codecs and proxies. Any thread.

namespace seine::http {

/// Throws `Errc::invalid_argument` unless the method is a token, the target has a form that the
/// method allows, and there is exactly one valid `Host`.
void check_request(const RequestHead& head);

/// Throws `Errc::invalid_argument` for a field that only a head may have.
void check_trailers(const Headers& trailers);

/// Throws `Errc::invalid_option` for one that is out of range.
void check_limits(const Limits& limits);

/// The `Content-Length`, if there is one. Throws `Errc::invalid_argument` if the fields that frame
/// the body are unclear, or do not fit `whole`, the body of a whole message.
std::optional<std::uint64_t> declared_length(const Headers& headers, const Bytes* whole = nullptr);

/// Whether a streamed request whose head says nothing of a body is taken to have one.
bool usually_has_body(std::string_view method) noexcept;

/// What a proxy may pass on of `fields`: all but `Connection` and those that it names,
/// `Keep-Alive`, `TE`, `Transfer-Encoding`, `Upgrade`, `Proxy-Connection`, `Proxy-Authenticate` and
/// `Proxy-Authorization`. For trailers, give the fields of their `head`, whose `Connection` counts.
[[nodiscard]] Headers end_to_end_fields(const Headers& fields, const Headers& head = {});

}  // namespace seine::http
