#include "fuzz/harness/http_rules.hpp"

#include <seine/http/aggregator.hpp>
#include <seine/http/client_codec.hpp>
#include <seine/http/server_codec.hpp>

#include "fuzz/harness/connection.hpp"
#include "fuzz/harness/target.hpp"

namespace seine::fuzz {
namespace {

using namespace http;

void check_fields(const Headers& headers, const Limits& limits, Version version) {
  // HTTP/2 counts neither the host nor the cookies as fields.
  const std::size_t extra = version == Version::http_2 ? 2 : 0;
  require(
      static_cast<std::size_t>(std::ranges::distance(headers)) <= limits.max_header_count + extra,
      "max_header_count holds");
  Headers copy;
  std::size_t size = 0;
  for (const auto [name, value] : headers) {
    // Throws for a name that is no token, and for a control character.
    copy.add(name, value);
    size += name.size() + value.size() + std::string_view(":\r\n").size();
  }
  require(size <= limits.max_header_bytes, "max_header_bytes holds");
}

std::size_t size_of_start(const RequestHead& head) {
  return head.method == "CONNECT" ? 0 : head.target.size();
}
std::size_t size_of_start(const ResponseHead& head) { return head.reason.size(); }

/// Without what each hop settles for itself.
template <class Head>
Whole<Head> end_to_end(Whole<Head> message) {
  for (const char* name : {"content-length", "transfer-encoding", "connection"}) {
    message.head.headers.remove(name);
  }
  message.head.version = Version::http_1_1;
  return message;
}

}  // namespace

Limits pick_limits(Input& input) {
  return input.pick<Limits>({{.max_start_line = 100,
                              .max_header_bytes = 400,
                              .max_header_count = 8,
                              .max_chunk_extension_bytes = 24,
                              .max_body_size = 200},
                             {.max_start_line = 24,
                              .max_header_bytes = 200,
                              .max_header_count = 2,
                              .max_chunk_extension_bytes = 0,
                              .max_body_size = 8},
                             {.max_start_line = 16,
                              .max_header_bytes = 48,
                              .max_header_count = 4,
                              .max_chunk_extension_bytes = 4,
                              .max_body_size = 0}});
}

template <class Head>
std::vector<Whole<Head>> ended_messages(const Transcript& transcript, const Limits& limits) {
  std::vector<Whole<Head>> messages;
  bool is_open = false;
  for (const Message& entry : transcript.entries) {
    const auto* whole_message = entry.get_if<Whole<Head>>();
    if (whole_message || entry.is<Head>()) {
      require(!std::exchange(is_open, !whole_message), "a message ends before the next begins");
      messages.push_back(whole_message ? *whole_message : Whole<Head>{*entry.get_if<Head>()});
    } else if (const auto* end = entry.get_if<End>()) {
      require(std::exchange(is_open, false), "an End follows a head");
      messages.back().trailers = end->trailers;
    } else if (is_open && entry.is<Joined>()) {
      messages.back().body = Bytes::copy_of(entry.get_if<Joined>()->bytes);
    }
  }
  for (const auto& [head, body, trailers] : messages) {
    require(size_of_start(head) <= limits.max_start_line, "max_start_line holds");
    require(body.size() <= limits.max_body_size, "the limit on a body holds");
    check_fields(head.headers, limits, head.version);
    check_fields(trailers, limits, head.version);
  }
  if (is_open) messages.pop_back();
  return messages;
}

template std::vector<Request> ended_messages(const Transcript&, const Limits&);
template std::vector<Response> ended_messages(const Transcript&, const Limits&);

void check_forwarding(Request request) {
  Headers& headers = request.head.headers;
  if (request.head.version == Version::http_1_0) {
    if (!headers.contains("host")) headers.add("Host", "h");
    headers.remove("expect");
  }
  // Only a chunked body has room for them.
  if (!request.trailers.empty()) headers.remove("content-length");
  EmbeddedChannel client([](Pipeline& p) { p.add_last<ClientCodec>(); });
  client.write_outbound(request);
  EmbeddedChannel server([](Pipeline& p) {
    p.add_last<ServerCodec>();
    p.add_last<RequestAggregator>();
  });
  server.write_inbound(client.read_outbound_bytes());
  const std::optional<Request> read = server.read_inbound<Request>();
  require(read && end_to_end(*read) == end_to_end(request), "a request survives another hop");
}

void check_forwarding(Response response, std::string_view method) {
  response.head.headers.remove("transfer-encoding");
  if (response.body.empty() || !response.trailers.empty()) {
    response.head.headers.remove("content-length");
  }
  if (response.head.reason.empty()) response.head.reason = "Fine";
  EmbeddedChannel client([](Pipeline& p) {
    p.add_last<ClientCodec>();
    p.add_last<ResponseAggregator>();
  });
  client.write_outbound(Request{.head = {.method = method,
                                         .target = method == "CONNECT" ? "h:1" : "/",
                                         .headers = {{"Host", "h"}, {"Upgrade", "any"}}}});
  EmbeddedChannel server(
      [](Pipeline& p) { p.add_last<ServerCodec>(ServerCodecOptions{.add_date = false}); });
  server.write_inbound(client.read_outbound_bytes());
  server.write_outbound(response);
  client.write_inbound(server.read_outbound_bytes());
  const std::optional<Response> read = client.read_inbound<Response>();
  require(read && end_to_end(*read) == end_to_end(response), "a response survives another hop");
}

void take_fields(std::string_view& wire, const Headers& headers) {
  require(take_prefix(wire, headers.to_wire()) && take_prefix(wire, "\r\n"),
          "the fields are those on the wire");
}

void take_body(std::string_view& wire, const Headers& headers, std::string_view body) {
  // Not through `get`, which trusts what the codec has noted.
  std::vector<Field> framing;
  for (const Field field : headers) {
    const std::string name = lower_case(field.name);
    if (name == "content-length" || name == "transfer-encoding") framing.push_back(field);
  }
  require(framing.size() <= 1, "at most one field frames a body");
  if (framing.empty() || lower_case(framing[0].name) == "content-length") {
    if (!framing.empty()) {
      const std::string digits(framing[0].value);
      require(digits.find_first_not_of("0123456789") == digits.npos &&
                  std::stoull(digits) == body.size(),
              "a body has its declared length");
    }
    return require(take_prefix(wire, body), "the body is the one on the wire");
  }
  require(lower_case(framing[0].value) == "chunked", "chunked is the only transfer coding");
  const auto take_line = [&] {
    require(wire.contains("\r\n"), "a line ends with CRLF");
    const std::string_view line = take_until(wire, "\r\n");
    require(line.find_first_of("\r\n") == line.npos, "a line has no bare CR or LF");
    return std::string(line);
  };
  while (const std::size_t size = std::stoull(take_line(), nullptr, 16)) {
    require(size <= body.size() && take_prefix(wire, body.substr(0, size)) && take_line().empty(),
            "a chunk is the one on the wire");
    body.remove_prefix(size);
  }
  require(body.empty(), "the body ends with its last chunk");
  while (!take_line().empty()) continue;
}

}  // namespace seine::fuzz
