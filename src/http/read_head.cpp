// Lines, start lines and fields, by RFC 9112.

#include <algorithm>
#include <cstring>

#include "bad_message.hpp"
#include "fields.hpp"
#include "scan.hpp"
#include "seine/http/rules.hpp"
#include "target.hpp"

namespace seine::http::detail {
namespace {

constexpr std::size_t crlf = 2;
constexpr std::size_t version_size = std::string_view("HTTP/1.1").size();
constexpr std::size_t status_end = std::string_view("HTTP/1.1 200").size();
constexpr std::string_view keep_alive = "keep-alive";
constexpr std::uint8_t max_empty_lines = 4;

bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }

[[noreturn, gnu::cold]] void refuse_control(std::string_view text, std::size_t at) {
  if (text[at] == '\n') malformed("a line ends with LF alone, not with CRLF");
  if (text[at] == '\r') malformed("a CR has no LF after it");
  if (at == 0 && text[at] == '\x16') malformed("this looks like TLS, not like plain HTTP");
  malformed("a line has a control character", text.substr(at, 1));
}

[[noreturn, gnu::cold]] void refuse_field(std::string_view line) {
  if (line.front() == ' ' || line.front() == '\t') malformed("a field line is folded or indented");
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos) malformed("a field line has no colon");
  malformed("a field's name is not a token", line.substr(0, colon));
}

}  // namespace

Reader::Reader(const Limits& limits) : limits_(limits) { check_limits(limits); }

/// The next line without its CRLF, which must end within the first `limit` bytes of `text`.
std::optional<std::string_view> Reader::next_line(std::string_view text, std::size_t limit,
                                                  Part part) {
  // Nothing past the limit is looked at, so the verdict is the same however the input was split.
  const std::string_view window(text.data(), std::min(text.size(), limit));
  const std::size_t at = find_control(window, scanned_);
  if (at + 1 < window.size() && window[at] == '\r' && window[at + 1] == '\n') [[likely]] {
    const std::string_view line(window.data() + line_start_, at - line_start_);
    line_start_ = scanned_ = at + crlf;
    return line;
  }
  if (at < window.size() && (window[at] != '\r' || at + 1 < window.size())) {
    refuse_control(window, at);
  }
  if (window.size() == limit) refuse_length(part);
  scanned_ = at;
  return std::nullopt;
}

void Reader::refuse_length(Part part) const {
  if (part == Part::start_line) {
    too_large(414, "the first line is too long", "max_start_line", limits_.max_start_line);
  }
  if (part == Part::fields) {
    too_large(431, "the fields are too large", "max_header_bytes", limits_.max_header_bytes);
  }
  too_large(413, "the chunk extensions are too large", "max_chunk_extension_bytes",
            limits_.max_chunk_extension_bytes);
}

void Reader::skip_empty_lines(Bytes& input) {
  while (input.view().starts_with("\r\n")) {
    if (++empty_lines_ > max_empty_lines) malformed("too many empty lines before a message");
    input.skip(crlf);
  }
}

[[gnu::noinline]] std::optional<std::string_view> Reader::read_start_line(Bytes& input) {
  skip_empty_lines(input);
  const auto line = next_line(input.view(), limits_.max_start_line, Part::start_line);
  if (line) begin_fields();
  return line;
}

void Reader::begin_fields() noexcept {
  facts_ = {};
  empty_lines_ = 0;
  fields_start_ = line_start_;
}

void Reader::parse_version(std::string_view text) {
  if (text == "HTTP/1.1") [[likely]] {
    return;
  }
  if (!text.starts_with("HTTP/") || !is_digit(text[5]) || text[6] != '.' || !is_digit(text[7])) {
    malformed("the version is not HTTP's", text);
  }
  if (text[5] != '1') malformed("the version is not supported", text, 505);
  facts_.is_old = text[7] == '0';
}

[[gnu::noinline]] void Reader::parse_request_line(std::string_view line) {
  first_word_ = span_of(line, token_characters);
  if (first_word_ == 0 || line.size() < first_word_ + version_size + 3 ||
      line[first_word_] != ' ' || line[line.size() - version_size - 1] != ' ') {
    malformed("the request line is not a method, a target and a version", line);
  }
  parse_version(line.substr(line.size() - version_size));
  const std::string_view target =
      line.substr(first_word_ + 1, line.size() - first_word_ - version_size - 2);
  if (has_blank(target) || !fits_method(target, line.substr(0, first_word_))) {
    malformed("the target is not valid for its method", target);
  }
}

void Reader::parse_status_line(std::string_view line) {
  // Servers leave out the reason, and some the space before it.
  const std::optional<std::uint64_t> status =
      line.size() < status_end ? std::nullopt : parse_length(line.substr(version_size + 1, 3));
  if (!status || *status < 100 || line[version_size] != ' ' ||
      (line.size() > status_end && line[status_end] != ' ')) {
    malformed("the status line is not a version and a status", line);
  }
  parse_version(line.substr(0, version_size));
  first_word_ = *status;
}

// The next two are for the lines that nearly every message is made of: whole, printable ASCII, and
// valid. They leave any other to the general code, which alone refuses input.

bool Reader::read_usual_request_line(std::string_view text) {
  constexpr std::string_view ending = " HTTP/1.1\r\n";
  if (text.size() < lane_count || scanned_ != 0) return false;
  const LaneFlags others = outside<'A', 'Z'>(load<Lanes>(text.data()));
  if (!is_any(others)) return false;
  const std::size_t method = first_flagged(others);
  if (method == 0 || text.size() < method + 1 + lane_count || text[method] != ' ' ||
      text[method + 1] != '/' || text.starts_with("CONNECT ")) {
    return false;
  }
  const std::size_t target_end = find_flagged(text, method + 1, outside<'!', '~'>);
  const std::size_t end = target_end + ending.size();
  if (end > std::min(text.size(), limits_.max_start_line) ||
      std::memcmp(text.data() + target_end, ending.data(), ending.size()) != 0) {
    return false;
  }
  first_word_ = method;
  line_start_ = scanned_ = end;
  begin_fields();
  return true;
}

/// Says whether it has reached the empty line.
bool Reader::read_usual_fields(std::string_view text) {
  const char* const data = text.data();
  const auto is_crlf = [&](std::size_t at) {
    return at + crlf <= text.size() && std::memcmp(data + at, "\r\n", crlf) == 0;
  };
  std::size_t start = line_start_;
  std::size_t room = limits_.max_header_count - field_count_;
  for (; room > 0 && start + lane_count <= text.size() && data[start] != '\r'; --room) {
    const std::size_t end = find_flagged(text, start, unprintable_in);
    if (!is_crlf(end)) break;
    const std::size_t colon = find_flagged(text, start, unusual_in);
    if (colon == start || data[colon] != ':') break;
    if (const Known name = classify({data + start, colon - start}); name != other) {
      // The colon and the CR stop these two.
      const char* first = data + colon + 1;
      const char* last = data + end;
      while (last[-1] == ' ') --last;
      while (*first == ' ') ++first;
      note_field(name, {std::min(first, last), last});
    }
    start = end + crlf;
  }
  field_count_ = limits_.max_header_count - room;
  const bool has_ended = is_crlf(start);
  line_start_ = scanned_ = has_ended ? start + crlf : start;
  return has_ended;
}

/// Says whether it has reached the empty line.
bool Reader::read_fields(std::string_view text) {
  const std::size_t limit = fields_start_ + limits_.max_header_bytes + crlf;
  if (scanned_ == line_start_ && step_ == Step::head && read_usual_fields(text.substr(0, limit)))
      [[likely]] {
    return true;
  }
  return read_any_fields(text, limit);
}

[[gnu::noinline]] bool Reader::read_any_fields(std::string_view text, std::size_t limit) {
  while (const std::optional<std::string_view> line = next_line(text, limit, Part::fields)) {
    if (line->empty()) return true;
    if (++field_count_ > limits_.max_header_count) {
      too_large(431, "there are too many fields", "max_header_count", limits_.max_header_count);
    }
    const std::size_t colon = span_of(*line, token_characters);
    if (colon == 0 || colon == line->size() || (*line)[colon] != ':') refuse_field(*line);
    const Known name = classify(line->substr(0, colon));
    if (name != other && step_ == Step::head) note_field(name, trim(line->substr(colon + 1)));
  }
  return false;
}

void Reader::note_field(std::uint32_t name, std::string_view value) {
  const bool is_repeated = (facts_.known & name) != 0;
  facts_.known |= name;
  if (name == host) {
    facts_.has_bad_host |= is_repeated || !is_authority(value);
  } else if (name == connection && value.size() == keep_alive.size() &&
             is_named(value, keep_alive)) {
    facts_.says_keep_alive = true;
  } else {
    note_rarer_field(name, value, is_repeated);
  }
}

[[gnu::noinline]] void Reader::note_rarer_field(std::uint32_t name, std::string_view value,
                                                bool is_repeated) {
  if (name == connection) {
    for_each_element(value, [this](std::string_view option) {
      facts_.says_close |= equals_ignoring_case(option, "close");
      facts_.says_keep_alive |= equals_ignoring_case(option, keep_alive);
    });
  } else if (name == content_length) {
    if (is_repeated) malformed("Content-Length is given twice");
    const std::optional<std::uint64_t> length = parse_length(value);
    if (!length) malformed("Content-Length is not a decimal number that fits", value);
    facts_.content_length = *length;
  } else if (name == transfer_encoding) {
    const std::size_t comma = value.rfind(',');
    if (facts_.ends_chunked) malformed("chunked is not the last transfer coding");
    facts_.ends_chunked = equals_ignoring_case(trim(value.substr(comma + 1)), "chunked");
    if (comma == std::string_view::npos && !is_repeated) return;
    facts_.has_other_coding = true;
    for_each_element(value.substr(0, comma + 1), [](std::string_view coding) {
      if (equals_ignoring_case(coding, "chunked")) {
        malformed("chunked is not the last transfer coding");
      }
    });
  } else if (name == expect) {
    for_each_element(value, [this](std::string_view wish) {
      (equals_ignoring_case(wish, "100-continue") ? facts_.expects_continue
                                                  : facts_.expects_other) = true;
    });
  }
}

/// Consumes all that has been scanned.
Headers Reader::take_fields(Bytes& input) {
  const std::size_t size = line_start_ - crlf - fields_start_;
  Bytes lines = size > 0 ? input.slice(fields_start_, size) : Bytes();
  input.skip(line_start_);
  scanned_ = line_start_ = fields_start_ = field_count_ = 0;
  return HeadersAccess::adopt(std::move(lines), step_ == Step::head ? facts_.known : ~0U);
}

[[gnu::flatten]] std::optional<RequestHead> Reader::read_request(Bytes& input) {
  if (fields_start_ == 0 && !read_usual_request_line(input.view())) {
    const std::optional<std::string_view> line = read_start_line(input);
    if (!line) return std::nullopt;
    parse_request_line(*line);
  }
  if (!read_fields(input.view())) return std::nullopt;

  const bool is_old = facts_.is_old;
  if (facts_.has_bad_host) malformed("Host is given twice, or is not a host and a port");
  if ((facts_.known & host) == 0 && !is_old) malformed("Host is missing");
  if (facts_.expects_other && !is_old) malformed("only 100-continue can be expected", 417);
  if (((facts_.known & transfer_encoding) != 0 || facts_.content_length > 0) &&
      input.view().starts_with("CONNECT ")) {
    malformed("CONNECT has a body");
  }

  const std::size_t target_end = fields_start_ - crlf - version_size - 1;
  std::optional<RequestHead> head =
      RequestHead{.method = input.slice(0, first_word_),
                  .target = input.slice(first_word_ + 1, target_end - first_word_ - 1),
                  .headers = take_fields(input),
                  .version = facts_.version()};
  begin_body(Step::end);
  return head;
}

std::optional<ResponseHead> Reader::read_response(Bytes& input) {
  reads_responses_ = true;
  if (fields_start_ == 0) {
    const std::optional<std::string_view> line = read_start_line(input);
    if (!line) return std::nullopt;
    parse_status_line(*line);
  }
  if (!read_fields(input.view())) return std::nullopt;

  const std::size_t line_end = fields_start_ - crlf;
  const std::size_t reason_start = std::min(status_end + 1, line_end);
  Text reason = input.slice(reason_start, line_end - reason_start);
  return ResponseHead{.status = static_cast<int>(first_word_),
                      .headers = take_fields(input),
                      .reason = std::move(reason),
                      .version = facts_.version()};
}

}  // namespace seine::http::detail
