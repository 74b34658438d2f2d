// Where a body ends, by RFC 9112, sections 6 and 7.

#include <algorithm>
#include <charconv>

#include "bad_message.hpp"
#include "fields.hpp"
#include "scan.hpp"

namespace seine::http::detail {
namespace {

/// What a chunk's line may have besides its extensions: sixteen digits and the CRLF.
constexpr std::size_t plain_chunk_line = 18;

/// Consumes `c` and the blanks around it, if it comes next.
bool take_separator(std::string_view& text, char c) noexcept {
  const std::string_view rest = text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
  if (!rest.starts_with(c)) return false;
  text = rest.substr(std::min(rest.find_first_not_of(" \t", 1), rest.size()));
  return true;
}

bool take_token(std::string_view& text) noexcept {
  const std::size_t size = span_of(text, token_characters);
  text.remove_prefix(size);
  return size > 0;
}

bool take_quoted(std::string_view& text) noexcept {
  if (!text.starts_with('"')) return false;
  for (std::size_t i = 1; i < text.size(); i += text[i] == '\\' ? 2U : 1U) {
    if (text[i] != '"') continue;
    text.remove_prefix(i + 1);
    return true;
  }
  return false;
}

/// They are dropped, but a quote that stays open could hide the line's end from another parser.
bool are_extensions(std::string_view text) noexcept {
  while (take_separator(text, ';')) {
    if (!take_token(text)) return false;
    if (take_separator(text, '=') && !take_token(text) && !take_quoted(text)) return false;
  }
  return text.empty();
}

}  // namespace

void Reader::begin_response_body(bool has_body) {
  if (has_body) return begin_body(Step::until_close);
  step_ = Step::end;
}

void Reader::begin_body(Step without_length) {
  body_size_ = extension_bytes_ = 0;
  if ((facts_.known & transfer_encoding) != 0) {
    if ((facts_.known & content_length) != 0) {
      malformed("both Content-Length and Transfer-Encoding are given");
    }
    if (facts_.is_old) malformed("HTTP/1.0 has no Transfer-Encoding");
    if (!facts_.ends_chunked) malformed("chunked is not the last transfer coding");
    if (facts_.has_other_coding) malformed("no transfer coding but chunked is supported", 501);
    step_ = Step::chunk_line;
  } else if ((facts_.known & content_length) != 0) {
    left_ = facts_.content_length;
    count_body(left_);
    step_ = left_ > 0 ? Step::sized : Step::end;
  } else {
    step_ = without_length;
  }
}

void Reader::count_body(std::uint64_t size) {
  if (size > limits_.max_body_size - body_size_) {
    too_large(413, "the body is too large", "max_body_size", limits_.max_body_size);
  }
  body_size_ += size;
}

Bytes Reader::read_body(Bytes& input) {
  if (step_ == Step::chunk_end && !read_chunk_end(input)) return {};
  if (step_ == Step::chunk_line && !read_chunk_line(input)) return {};
  if (step_ == Step::trailers && !read_trailers(input)) return {};
  if (step_ == Step::end || input.empty()) return {};
  if (step_ == Step::until_close) {
    // What is within the limit comes first, however the input was split.
    const std::uint64_t room = std::max<std::uint64_t>(limits_.max_body_size - body_size_, 1);
    const auto size = static_cast<std::size_t>(std::min<std::uint64_t>(room, input.size()));
    count_body(size);
    return input.take(size);
  }
  const auto size = static_cast<std::size_t>(std::min<std::uint64_t>(left_, input.size()));
  left_ -= size;
  if (left_ == 0) step_ = step_ == Step::sized ? Step::end : Step::chunk_end;
  return input.take(size);
}

bool Reader::read_chunk_end(Bytes& input) {
  const std::string_view next = input.view().substr(0, 2);
  if (!std::string_view("\r\n").starts_with(next)) malformed("a chunk is not followed by CRLF");
  if (next.size() < 2) return false;
  input.skip(2);
  step_ = Step::chunk_line;
  return true;
}

bool Reader::read_chunk_line(Bytes& input) {
  const std::size_t allowed = limits_.max_chunk_extension_bytes;
  const auto line = next_line(input.view(), allowed + plain_chunk_line, Part::chunk_line);
  if (!line) return false;
  const char* const last = line->data() + line->size();
  const auto [digits_end, error] = std::from_chars(line->data(), last, left_, 16);
  if (error != std::errc{}) malformed("a chunk's size is not a hex number that fits", *line);
  const std::string_view extensions(digits_end, last);
  // Some servers pad the size with spaces.
  if (!are_extensions(extensions) && !(reads_responses_ && trim(extensions).empty())) {
    malformed("a chunk's extensions are malformed", *line);
  }
  count_body(left_);
  extension_bytes_ += line_start_ - std::min(line_start_, plain_chunk_line);
  if (extension_bytes_ > allowed && extension_bytes_ - allowed > body_size_) {
    refuse_length(Part::chunk_line);
  }
  input.skip(line_start_);
  scanned_ = line_start_ = 0;
  step_ = left_ > 0 ? Step::chunk_data : Step::trailers;
  return true;
}

bool Reader::read_trailers(Bytes& input) {
  if (!read_fields(input.view())) return false;
  // Leaving these out keeps a proxy that merges the trailers into the head safe.
  for (const Field& field : take_fields(input)) {
    if ((classify(field.name) & head_only) == 0) trailers_.add(field.name, field.value);
  }
  step_ = Step::end;
  return true;
}

}  // namespace seine::http::detail
