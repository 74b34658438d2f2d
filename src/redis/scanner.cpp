#include "scanner.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "seine/base/text.hpp"

namespace seine::redis::detail {
namespace {

/// Building, comparing and destroying a value all recurse.
constexpr std::size_t deepest = 256;

/// A sign and 19 digits, or 20 digits.
constexpr std::size_t longest_number = 20;

bool is_among(char mark, std::string_view marks) noexcept { return marks.contains(mark); }

std::size_t saturating_sum(std::size_t left, std::size_t right) noexcept {
  return std::min(left, SIZE_MAX - right) + right;
}

void check_scalar(char mark, std::string_view text) {
  if (mark == ':') {
    parse_integer(text);
  } else if (mark == ',') {
    parse_real(text);
  } else if (mark == '(' && !is_whole_number(text)) {
    refuse_syntax(quote(text) + " is not a whole number");
  } else if (mark == '#' && text != "t" && text != "f") {
    refuse_syntax(quote(text) + " is not a boolean");
  } else if (is_among(mark, "_.") && !text.empty()) {
    refuse_syntax(std::string("nothing may follow '") + mark + "', but " + quote(text) + " does");
  } else if (text.contains('\r')) {
    refuse_syntax("a CR lies within the line " + quote(text));
  }
}

}  // namespace

void refuse_excess(const char* what, const char* option, std::size_t limit) {
  Error(Errc::frame_too_long,
        std::string(what) + ": option " + option + " is " + std::to_string(limit))
      .raise();
}

Scanner::Scanner(Grammar grammar, const CodecOptions& options)
    : options_(options), grammar_(grammar) {
  if (options.max_depth < 1 || options.max_depth > deepest) {
    Error(Errc::invalid_option, "option max_depth must be from 1 to " + std::to_string(deepest))
        .raise();
  }
  if (options.max_size == 0) {
    Error(Errc::invalid_option, "option max_size must be at least 1").raise();
  }
}

std::optional<std::size_t> Scanner::scan(std::string_view input) {
  while (true) {
    const Step outcome = step(input);
    if (outcome == Step::starved) return std::nullopt;
    if (outcome == Step::ends_value && count_value()) break;
  }
  elements_ = 0;
  return std::exchange(offset_, 0);
}

Scanner::Step Scanner::step(std::string_view input) {
  if (offset_ == options_.max_size)
    refuse_excess("message too long", "max_size", options_.max_size);
  if (offset_ >= input.size()) return Step::starved;
  const char mark = input[offset_];
  if (grammar_ == Grammar::commands && open_.empty() && mark != '*') return step_inline(input);
  check_mark(mark);

  const bool is_text = is_among(mark, "+-,(");
  const std::size_t longest = is_text ? options_.max_line_length : longest_number;
  const auto line = find_line(input, saturating_sum(longest, 3), is_text);
  if (!line) return Step::starved;
  if (!line->ends_with('\r')) refuse_syntax("no CR comes before the LF of " + quote(*line));
  const std::string_view text = line->substr(1, line->size() - 2);
  const std::size_t end = offset_ + line->size() + 1;

  if (mark != '.') follows_attributes_ = false;
  if (is_among(mark, "$!=;")) return step_string(input, mark, parse_length(mark, text), end);
  offset_ = end;
  if (is_among(mark, "*~%>|")) return open(mark, parse_length(mark, text));
  check_scalar(mark, text);
  return mark == '.' ? close_streamed() : Step::ends_value;
}

void Scanner::check_mark(char mark) const {
  const auto refuse = [&](const std::string& expected) {
    refuse_syntax("expected " + expected + ", got " + quote({&mark, 1}));
  };
  if (grammar_ == Grammar::commands) {
    if (!open_.empty() && mark != '$') refuse("'$'");
  } else if (streamed_length_) {
    if (mark != ';') refuse("';' in a streamed string");
  } else if (!is_among(mark, "+-:$*_#,(!=%~>|.")) {
    refuse("the mark of a type");
  }
}

std::optional<std::string_view> Scanner::find_line(std::string_view input, std::size_t most,
                                                   bool is_text) {
  const std::size_t room = options_.max_size - offset_;
  const std::string_view window = input.substr(offset_, std::min(most, room));
  const std::size_t feed = window.find('\n', std::exchange(searched_, 0));
  if (feed != std::string_view::npos) return window.substr(0, feed);
  if (window.size() == room) refuse_excess("message too long", "max_size", options_.max_size);
  if (window.size() == most) {
    if (is_text) refuse_excess("line too long", "max_line_length", options_.max_line_length);
    refuse_syntax("the line " + quote(window) + " is too long for its type");
  }
  searched_ = window.size();
  return std::nullopt;
}

Scanner::Step Scanner::step_inline(std::string_view input) {
  const auto line = find_line(input, saturating_sum(options_.max_line_length, 2), true);
  if (!line) return Step::starved;
  if (line->size() - (line->ends_with('\r') ? 1 : 0) > options_.max_line_length) {
    refuse_excess("line too long", "max_line_length", options_.max_line_length);
  }
  offset_ = line->size() + 1;
  return Step::ends_value;
}

/// While the bytes at `start` are not all there, each call reads the short header again.
Scanner::Step Scanner::step_string(std::string_view input, char mark, Length length,
                                   std::size_t start) {
  if (length.kind != Length::Kind::known) {
    if (grammar_ == Grammar::commands) refuse_syntax("a word of a command is null or streamed");
    offset_ = start;
    if (length.kind == Length::Kind::null) return Step::ends_value;
    streamed_length_ = 0;
    return Step::goes_on;
  }
  if (mark == ';' && length.count == 0) {
    offset_ = start;
    streamed_length_.reset();
    return Step::ends_value;
  }
  if (length.count > options_.max_bulk_length - streamed_length_.value_or(0)) {
    refuse_excess("string too long", "max_bulk_length", options_.max_bulk_length);
  }
  const auto count = static_cast<std::size_t>(length.count);
  const std::size_t room = options_.max_size - start;
  if (room < 2 || count > room - 2) {
    refuse_excess("message too long", "max_size", options_.max_size);
  }
  if (input.size() - start < count + 2) return Step::starved;
  if (input.substr(start + count, 2) != "\r\n") {
    refuse_syntax("no CRLF follows a string of " + std::to_string(count) + " bytes");
  }
  if (mark == '=' && (count < 4 || input[start + 3] != ':')) {
    refuse_syntax("the verbatim string " + quote(input.substr(start, count)) + " has no format");
  }
  offset_ = start + count + 2;
  if (mark != ';') return Step::ends_value;
  *streamed_length_ += count;
  return Step::goes_on;
}

Scanner::Step Scanner::open(char mark, Length length) {
  if (length.kind == Length::Kind::null) return Step::ends_value;
  if (open_.size() == options_.max_depth) {
    refuse_excess("value too deep", "max_depth", options_.max_depth);
  }
  if (length.kind == Length::Kind::streamed) {
    if (grammar_ == Grammar::commands) refuse_syntax("a command is streamed");
    open_.push_back({.mark = mark, .expected = std::nullopt});
    return Step::goes_on;
  }
  const std::uint64_t width = is_among(mark, "%|") ? 2 : 1;
  for (std::uint64_t i = 0; i < width; ++i) count_elements(length.count);
  open_.push_back({.mark = mark, .expected = width * length.count});
  return length.count == 0 ? close_innermost() : Step::goes_on;
}

Scanner::Step Scanner::close_streamed() {
  if (open_.empty() || open_.back().expected || follows_attributes_) {
    refuse_syntax("expected a value, got the end of a streamed aggregate");
  }
  if (open_.back().mark == '%' && open_.back().seen % 2 != 0) {
    refuse_syntax("a streamed map ends after a key");
  }
  return close_innermost();
}

Scanner::Step Scanner::close_innermost() {
  // Attributes are no element: they belong to the value that follows them.
  follows_attributes_ = open_.back().mark == '|';
  open_.pop_back();
  return follows_attributes_ ? Step::goes_on : Step::ends_value;
}

bool Scanner::count_value() {
  while (!open_.empty()) {
    Aggregate& parent = open_.back();
    if (!parent.expected) count_elements(1);
    if (++parent.seen != parent.expected || close_innermost() == Step::goes_on) return false;
  }
  return true;
}

void Scanner::count_elements(std::uint64_t count) {
  if (count > options_.max_elements - elements_) {
    refuse_excess("too many elements", "max_elements", options_.max_elements);
  }
  elements_ += count;
}

}  // namespace seine::redis::detail
