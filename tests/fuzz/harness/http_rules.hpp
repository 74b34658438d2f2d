#pragma once

#include <string>
#include <vector>

#include <seine/http/limits.hpp>
#include <seine/http/message.hpp>

#include "fuzz/harness/input.hpp"
#include "fuzz/harness/transcript.hpp"

/// What holds for the messages of every version of HTTP.
namespace seine::fuzz {

/// Small ones, from one setting.
http::Limits pick_limits(Input& input);

/// The messages that have ended, whether they came whole or in parts. It checks the order of the
/// parts, and the limits on all of them.
template <class Head>
std::vector<http::Whole<Head>> ended_messages(const Transcript& transcript,
                                              const http::Limits& limits);

/// Checks that a proxy could pass it on in HTTP/1.1, and the next hop would read just the same.
void check_forwarding(http::Request request);
void check_forwarding(http::Response response, std::string_view method);

/// Takes the header lines and the body of a message off `wire`, by RFC 9112 alone, and checks that
/// they are what the codec has read. Otherwise another parser would find the next message
/// elsewhere.
void take_fields(std::string_view& wire, const http::Headers& headers);
void take_body(std::string_view& wire, const http::Headers& headers, std::string_view body);

}  // namespace seine::fuzz
