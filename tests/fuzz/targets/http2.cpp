// A connection of HTTP/2 on either side.
//
// The payload is a script whose frames stay whole when it is changed. Each line is a type, flags
// and a stream, one character each and counted from `0`, and then the frame's payload. The types
// `h` and `c` are HEADERS and CONTINUATION with `name=value;` for each field, and after an `x`, the
// rest of the line is sent as it is.

#include <algorithm>
#include <deque>
#include <set>

#include <seine/http/rules.hpp>
#include <seine/http2/client.hpp>
#include <seine/http2/server.hpp>

#include "fuzz/harness/connection.hpp"
#include "fuzz/harness/http_rules.hpp"
#include "fuzz/harness/target.hpp"
#include "http2/frames.hpp"

namespace seine::fuzz {
namespace {

namespace h2 = test::h2;
using namespace http;
using h2::Type;

constexpr std::uint32_t max_streams = 3;

/// HPACK's literals, which join its table if they begin with `+`. A part without `=` is left as it
/// is, for the other forms.
std::string field_block(std::string_view fields) {
  std::string block;
  const auto add_text = [&](std::string_view text) {
    text = text.substr(0, 126);
    block.append(1, static_cast<char>(text.size())).append(text);
  };
  while (!fields.empty()) {
    std::string_view field = take_until(fields, ";");
    if (!field.contains('=')) {
      block += field;
      continue;
    }
    block += take_prefix(field, "+") ? '\x40' : '\0';
    add_text(take_until(field, "="));
    add_text(field);
  }
  return block;
}

std::string wire_of(std::string_view script) {
  std::string wire;
  while (!script.empty()) {
    std::string_view line = take_until(script, "\n");
    if (take_prefix(line, "x") || line.size() < 3) {
      wire += line;
      continue;
    }
    const auto number = [line](std::size_t at) {
      return static_cast<std::uint8_t>(line[at] - '0');
    };
    const bool has_fields = line[0] == 'h' || line[0] == 'c';
    const Type type = line[0] == 'h'   ? Type::headers
                      : line[0] == 'c' ? Type::continuation
                                       : static_cast<Type>(number(0));
    wire += h2::frame(type, number(1), number(2),
                      has_fields ? field_block(line.substr(3)) : std::string(line.substr(3)));
  }
  return wire;
}

enum class Feeding { by_frame, within_frames, across_frames };

/// The reads of each frame in turn.
using Steps = std::vector<Reads>;

Steps steps_of(const Input& input, std::string_view wire, bool is_server, Feeding feeding) {
  if (feeding == Feeding::across_frames) return {input.cut(wire)};
  Steps steps;
  while (!wire.empty()) {
    std::size_t size = 0;
    for (const char byte : wire.substr(0, 3)) size = size << 8 | static_cast<unsigned char>(byte);
    const std::string_view frame =
        wire.substr(0, is_server && steps.empty() ? h2::preface.size() : size + 9);
    steps.push_back(feeding == Feeding::by_frame ? whole(frame) : input.cut(frame));
    wire.remove_prefix(frame.size());
  }
  return steps;
}

http2::ConnectionOptions pick_guards(Input& input) {
  const std::size_t most = input.pick({20, 2});
  return {.max_resets = most, .max_empty_frames = most, .max_queued_replies = most};
}

struct Exchanges {
  void play(Connection& live, const Steps& steps) {
    for (std::size_t i = 0; i < steps.size(); ++i) {
      live.feed(steps[i]);
      if (live.has_error() || has_error()) continue;
      before_any_error = std::to_string(i + 1) + " frames\n";
      for (const Transcript& stream : streams) before_any_error += "stream\n" + stream.text();
    }
    connection = live.finish();
  }

  [[nodiscard]] bool has_error() const {
    return connection.has_error() || std::ranges::any_of(streams, &Transcript::has_error);
  }

  Outcome connection;
  std::deque<Transcript> streams;
  std::string before_any_error;
};

/// All that one read brings is parsed before any of it is handled, on purpose, and a reset or a
/// window may go out in the middle of a frame. So only reads within frames are compared, up to the
/// first error, and where the window plays no part. Says whether there was no error.
template <class Run>
bool compare_feedings(bool window_matters, Run run_as) {
  const Exchanges by_frame = run_as(Feeding::by_frame);
  const Exchanges within_frames = run_as(Feeding::within_frames);
  if (!window_matters) {
    require_equal(by_frame.before_any_error, within_frames.before_any_error,
                  "chunks change nothing that is read");
  }
  run_as(Feeding::across_frames);
  return !by_frame.streams.empty() && !by_frame.has_error();
}

void check_output(const Outcome& outcome) {
  bool has_failed = false;
  std::set<std::uint32_t> ended;
  // It throws at fields that HPACK cannot decode.
  for (const h2::Frame& frame : h2::FramePeer().parse(outcome.sent)) {
    require(!has_failed, "no frame follows the GOAWAY of an error");
    has_failed = frame.type == Type::goaway && frame.code() != h2::ErrorCode::no_error;
    const bool is_message = frame.type == Type::headers || frame.type == Type::data;
    require(!is_message || !ended.contains(frame.id), "nothing is sent on a stream that has ended");
    if (frame.type == Type::rst_stream || (is_message && frame.has(h2::end_stream))) {
      ended.insert(frame.id);
    }
  }
  require(!has_failed || outcome.has_error(), "an error that the peer is told of is raised");
  outcome.require_nothing_after_an_error();
}

template <class Head>
std::optional<Whole<Head>> check_stream(const Transcript& stream, const Limits& limits,
                                        bool has_body) {
  stream.require_nothing_after_an_error();
  const std::vector<Whole<Head>> messages = ended_messages<Head>(stream, limits);
  require(messages.size() <= 1, "a stream carries one message");
  if (messages.empty()) return std::nullopt;
  // It throws if they differ.
  if (has_body) declared_length(messages[0].head.headers, &messages[0].body);
  check_trailers(messages[0].trailers);
  return messages[0];
}

enum class Answer { at_the_end, at_the_head, by_echo };

void answer(Answer how, const Transcript& stream, Context& ctx, const Message& message) {
  if (ctx.is_closing()) return;
  // The peer may have gone by the time that it is flushed.
  const auto write = [&](auto part) { ctx.write(std::move(part), [](const Result<void>&) {}); };
  if (how == Answer::by_echo) {
    if (message.is<RequestHead>()) write(ResponseHead{});
    // A body for HEAD would reset the stream at whatever byte the read has reached.
    if (message.is<Bytes>() && stream.find<RequestHead>()->method != "HEAD") {
      write(*message.get_if<Bytes>());
    }
    if (message.is<End>()) write(*message.get_if<End>());
  } else if (how == Answer::at_the_end ? message.is<End>() : message.is<RequestHead>()) {
    write(Response{.body = Bytes::from_static("hello")});
  }
}

Exchanges serve(const http2::ServerOptions& options, Answer how, bool negotiates,
                const Steps& steps) {
  Exchanges exchanges;
  std::optional<Connection> connection;
  const Initializer for_stream = [&](Pipeline& p) {
    Transcript& stream = exchanges.streams.emplace_back();
    const auto react = [how, &stream](Context& ctx, const Message& message) {
      answer(how, stream, ctx, message);
    };
    p.add_last<Recorder>(stream, Application{.react = react}, connection->pauses());
    const auto is_at_work = [](const Transcript& s) { return !s.has_error() && !s.find<End>(); };
    require(how != Answer::at_the_end ||
                std::ranges::count_if(exchanges.streams, is_at_work) <= max_streams,
            "max_streams holds");
  };
  connection.emplace([&](Pipeline& p) {
    negotiates ? void(p.add_last<http2::Negotiator>(for_stream, options))
               : void(p.add_last<http2::ServerHandler>(for_stream, options));
  });
  exchanges.play(*connection, steps);
  connection.reset();

  check_output(exchanges.connection);
  for (const Transcript& stream : exchanges.streams) {
    if (const auto* head = stream.find<RequestHead>()) check_request(*head);
  }
  return exchanges;
}

Exchanges ask(const http2::ClientOptions& options, const std::vector<std::string_view>& methods,
              const Steps& steps) {
  Exchanges exchanges;
  {
    http2::ClientHandler* client = nullptr;
    Connection connection(
        [&](Pipeline& p) { client = &p.add_last<http2::ClientHandler>(options); });
    for (const std::string_view method : methods) {
      const Initializer for_stream = [&](Pipeline& p) {
        p.add_last<Recorder>(exchanges.streams.emplace_back(), Application{}, connection.pauses());
      };
      Request request{.head = {.method = method, .headers = {{"Host", "h"}}}};
      if (method == "CONNECT") request.head.target = "h:1";
      if (method == "POST") request.body = Bytes::from_static("a body that a window may hold up");
      client->open_stream(for_stream).value().write(std::move(request), [](const Result<void>&) {});
    }
    connection.channel().run_pending_tasks();
    exchanges.play(connection, steps);
  }
  check_output(exchanges.connection);
  return exchanges;
}

}  // namespace

bool http2_server(Input& input) {
  http2::ServerOptions options{.http = {.limits = pick_limits(input), .add_date = false},
                               .max_streams = max_streams,
                               .stream_window = input.pick({65535, 8}),
                               .connection = pick_guards(input)};
  const auto how = input.pick<Answer>({Answer::at_the_end, Answer::at_the_head, Answer::by_echo});
  // An echo sends a frame for each read, and each of those earns an empty one back.
  if (how == Answer::by_echo) options.connection.max_empty_frames = 1000;
  const bool has_preface = !input.flag();
  const std::string wire = (has_preface ? h2::preface : "") + wire_of(input.payload());
  const auto run_as = [&](Feeding feeding) {
    Exchanges exchanges = serve(options, how, has_preface, steps_of(input, wire, true, feeding));
    for (const Transcript& stream : exchanges.streams) {
      const auto request = check_stream<RequestHead>(stream, options.http.limits, true);
      // An early answer may give up the rest of its request.
      require(request || stream.has_error() || how != Answer::at_the_end,
              "a stream ends with its End or an error");
      if (request && feeding == Feeding::by_frame) check_forwarding(*request);
    }
    return exchanges;
  };
  return compare_feedings(options.stream_window <= wire.size(), run_as);
}

bool http2_client(Input& input) {
  const http2::ClientOptions options{.limits = pick_limits(input),
                                     .max_interim = 2,
                                     .stream_window = input.pick({65535, 8}),
                                     .connection = pick_guards(input)};
  const auto methods = input.pick<std::vector<std::string_view>>(
      {{"GET"}, {"POST", "HEAD"}, {"CONNECT"}, {"GET", "GET", "POST"}});
  const std::string wire = wire_of(input.payload());
  const auto run_as = [&](Feeding feeding) {
    Exchanges exchanges = ask(options, methods, steps_of(input, wire, false, feeding));
    for (std::size_t i = 0; i < methods.size(); ++i) {
      const Transcript& stream = exchanges.streams[i];
      const auto* head = stream.find<ResponseHead>();
      const bool has_body = head && methods[i] != "HEAD" && head->status != 204 &&
                            head->status != 304 && (methods[i] != "CONNECT" || head->status >= 300);
      require(std::ranges::count_if(stream.entries, &Message::is<InterimResponse>) <= 2,
              "max_interim holds");
      const auto response = check_stream<ResponseHead>(stream, options.limits, has_body);
      require(response || stream.has_error(), "a stream ends with its End or an error");
      require(!response || has_body || response->body.empty(), "no body comes where none may");
      if (response && has_body && feeding == Feeding::by_frame) {
        check_forwarding(*response, methods[i]);
      }
    }
    return exchanges;
  };
  return compare_feedings(options.stream_window <= wire.size(), run_as);
}

}  // namespace seine::fuzz
