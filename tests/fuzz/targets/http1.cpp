// The two codecs of HTTP/1.1: alone, with an aggregator, and with a decompressor on either side of
// that.

#include <algorithm>

#include <seine/http/aggregator.hpp>
#include <seine/http/client_codec.hpp>
#include <seine/http/decompression.hpp>
#include <seine/http/server_codec.hpp>

#include "fuzz/harness/connection.hpp"
#include "fuzz/harness/http_rules.hpp"
#include "fuzz/harness/target.hpp"

namespace seine::fuzz {
namespace {

using namespace http;

struct Stack {
  enum Kind { plain, joins, expands, expands_and_joins, joins_and_expands, count };

  explicit Stack(Input& input)
      : kind(static_cast<Kind>(input.choose(count))),
        limits(pick_limits(input)),
        max_joined(input.pick({100, 4})),
        max_expanded(input.pick({300, 10})) {}

  template <class Head, class Decompressor>
  void add_to(Pipeline& pipeline) const {
    const AggregatorOptions joining{.max_body_size = max_joined};
    if (kind == joins || kind == joins_and_expands) pipeline.add_last<Aggregator<Head>>(joining);
    if (kind >= expands) pipeline.add_last<Decompressor>(DecompressionOptions{max_expanded});
    if (kind == expands_and_joins) pipeline.add_last<Aggregator<Head>>(joining);
  }

  /// What the application can count on.
  [[nodiscard]] Limits outer_limits() const {
    Limits outer = limits;
    if (kind == joins) outer.max_body_size = std::min(outer.max_body_size, max_joined);
    if (kind >= expands) outer.max_body_size = std::max(outer.max_body_size, max_expanded);
    if (kind == expands_and_joins) outer.max_body_size = max_joined;
    return outer;
  }

  /// Brotli and zstd give up the output that they hold when they meet damage, so how much comes
  /// before the error, and so whether a limit comes first, depends on the reads.
  [[nodiscard]] bool may_differ(const Outcome& outcome, std::string_view wire) const {
    if (kind != expands && kind != expands_and_joins) return false;
    const std::string lower = lower_case(wire);
    return outcome.has_error() && (lower.contains("br") || lower.contains("zstd"));
  }

  Kind kind;
  Limits limits;
  std::uint64_t max_joined;
  std::uint64_t max_expanded;
};

void compare(const Stack& stack, const Outcome& at_once, const Outcome& in_chunks,
             std::string_view wire) {
  if (!stack.may_differ(at_once, wire)) return require_same(at_once, in_chunks);
  require(in_chunks.has_error(), "chunks do not mend a damaged body");
}

std::string_view take_start_line(std::string_view& wire) {
  while (take_prefix(wire, "\r\n")) continue;
  return take_until(wire, "\r\n");
}

/// What follows the last message: a tunnel's bytes, or nothing that matters.
void check_tunnel(const Outcome& outcome, bool has_switched, std::string_view rest) {
  if (!has_switched) return;
  const auto* last = outcome.entries.back().get_if<Joined>();
  require_equal(last ? last->bytes : "", rest, "a tunnel gets all that follows its message");
}

int status_for(const RequestHead& head) {
  return head.headers.contains("upgrade") && head.version == Version::http_1_1 ? 101 : 200;
}

Outcome serve(const Stack& stack, bool takes_errors, bool answers_early, const Reads& reads) {
  int status = 0;
  const auto react = [&](Context& ctx, const Message& message) {
    const auto* request = message.get_if<Request>();
    const auto* head = request ? &request->head : message.get_if<RequestHead>();
    if (head) status = status_for(*head);
    if (request || (answers_early ? head != nullptr : message.is<End>())) {
      ctx.write(Response{.head = {.status = status}, .body = Bytes::from_static("ok")});
    }
  };
  const auto initializer = [&](Pipeline& p) {
    p.add_last<ServerCodec>(ServerCodecOptions{.limits = stack.limits, .add_date = false});
    stack.add_to<RequestHead, RequestDecompressor>(p);
  };
  return outcome_of(initializer, reads, {.takes_errors = takes_errors, .react = react});
}

void check_against_wire(const Outcome& outcome, const std::vector<Request>& requests,
                        std::string_view wire) {
  bool has_switched = false;
  for (const auto& [head, body, trailers] : requests) {
    require(!has_switched, "no request follows a switch of protocols");
    std::string_view line = take_start_line(wire);
    require(take_until(line, " ") == head.method && take_until(line, " ") == head.target &&
                take_prefix(line, "HTTP/1.") && line.size() == 1,
            "the request line is the one on the wire");
    take_fields(wire, head.headers);
    require(body.empty() || head.headers.contains("content-length") ||
                head.headers.contains("transfer-encoding"),
            "a request has a body only if it says so");
    take_body(wire, head.headers, body.view());
    has_switched = status_for(head) == 101 || head.method == "CONNECT";
  }
  check_tunnel(outcome, has_switched, wire);
}

bool switches(const ResponseHead& head, std::string_view method) {
  return head.status == 101 || (method == "CONNECT" && head.status < 300);
}

Outcome ask(const Stack& stack, bool takes_errors, const std::vector<std::string_view>& methods,
            const Reads& reads) {
  Connection connection(
      [&](Pipeline& p) {
        p.add_last<ClientCodec>(ClientCodecOptions{.limits = stack.limits, .max_interim = 2});
        stack.add_to<ResponseHead, ResponseDecompressor>(p);
      },
      {.takes_errors = takes_errors});
  for (const std::string_view method : methods) {
    RequestHead head{.method = method, .headers = {{"Host", "h"}}};
    if (method == "CONNECT") head.target = "h:1";
    if (method == "OPTIONS") head.headers.add("Upgrade", "any");
    connection.channel().write_outbound(Request{.head = std::move(head)});
  }
  connection.feed(reads);
  return connection.finish();
}

void check_against_wire(const Outcome& outcome, const std::vector<Response>& responses,
                        const std::vector<std::string_view>& methods, std::string_view wire) {
  bool has_switched = false;
  for (std::size_t i = 0; i < responses.size(); ++i) {
    const auto& [head, body, trailers] = responses[i];
    std::string_view line = take_start_line(wire);
    for (int interim = 0; line.at(9) == '1' && line.substr(9, 3) != "101"; ++interim) {
      require(interim < 2, "max_interim holds");
      while (!take_until(wire, "\r\n").empty()) continue;
      line = take_start_line(wire);
    }
    require(take_until(line, " ").starts_with("HTTP/1.") &&
                take_until(line, " ") == std::to_string(head.status) && line == head.reason,
            "the status line is the one on the wire");
    take_fields(wire, head.headers);
    has_switched = switches(head, methods[i]);
    if (has_switched || methods[i] == "HEAD" || head.status == 204 || head.status == 304) {
      require(body.empty(), "no body comes where none may");
      continue;
    }
    take_body(wire, head.headers, body.view());
    require(wire.empty() || head.headers.contains("content-length") ||
                head.headers.contains("transfer-encoding"),
            "a body without a length ends with the connection");
  }
  check_tunnel(outcome, has_switched, wire);
}

}  // namespace

bool http_requests(Input& input) {
  const Stack stack(input);
  const bool takes_errors = !input.flag();
  const bool answers_early = input.flag() && stack.kind == Stack::plain;
  const std::string_view wire = input.payload();
  const Outcome outcome = serve(stack, takes_errors, answers_early, whole(wire));
  compare(stack, outcome, serve(stack, takes_errors, answers_early, input.cut(wire)), wire);

  if (stack.kind == Stack::plain || !takes_errors) outcome.require_nothing_after_an_error();
  const std::vector<Request> requests = ended_messages<RequestHead>(outcome, stack.outer_limits());
  // An early answer may give up the rest of its request.
  require(
      answers_early || outcome.has_error() ||
          std::ranges::count_if(outcome.entries, &Message::is<RequestHead>) <= std::ssize(requests),
      "each head gets its End or an error");
  if (stack.kind <= Stack::joins) check_against_wire(outcome, requests, wire);
  if (!requests.empty()) check_forwarding(requests.back());
  return !requests.empty() && !outcome.has_error();
}

bool http_responses(Input& input) {
  const Stack stack(input);
  // Past an error of theirs that is taken, the other handlers go on with the next response.
  const bool takes_errors = !input.flag() && stack.kind == Stack::plain;
  auto methods = input.pick<std::vector<std::string_view>>(
      {{"GET"}, {"HEAD", "POST"}, {"CONNECT"}, {"GET", "OPTIONS"}, {"GET", "GET", "GET"}});
  // A decompressor takes one exchange at a time.
  if (stack.kind >= Stack::expands) methods.resize(1);
  const std::string_view wire = input.payload();
  const Outcome outcome = ask(stack, takes_errors, methods, whole(wire));
  compare(stack, outcome, ask(stack, takes_errors, methods, input.cut(wire)), wire);

  outcome.require_nothing_after_an_error();
  const auto responses = ended_messages<ResponseHead>(outcome, stack.outer_limits());
  require(responses.size() <= methods.size(), "no response comes without its request");
  require(responses.size() == methods.size() || outcome.has_error(),
          "each request gets a response or an error");
  if (stack.kind <= Stack::joins) check_against_wire(outcome, responses, methods, wire);
  if (!responses.empty()) check_forwarding(responses.back(), methods[responses.size() - 1]);
  return !outcome.has_error();
}

}  // namespace seine::fuzz
