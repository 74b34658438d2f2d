#include "percent.hpp"

#include <algorithm>
#include <charconv>

#include "ascii.hpp"
#include "scan.hpp"
#include "seine/base/text.hpp"
#include "seine/http/url.hpp"

namespace seine::http {
namespace {

constexpr detail::CharacterSet unreserved = detail::alphanumerics_and("-._~");

/// The byte that a `%XX` at the front of `text` stands for.
std::optional<char> leading_escape(std::string_view text) noexcept {
  if (text.size() < 3 || text.front() != '%') return std::nullopt;
  unsigned char byte = 0;
  const char* end = text.data() + 3;
  if (std::from_chars(text.data() + 1, end, byte, 16).ptr != end) return std::nullopt;
  return static_cast<char>(byte);
}

void append_encoded(std::string& out, char c, std::string_view keep) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  const auto byte = static_cast<unsigned char>(c);
  if (unreserved[byte] || keep.contains(c)) {
    out += c;
  } else {
    out += {'%', digits[byte / 16], digits[byte % 16]};
  }
}

std::string decode_form(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::optional<char> escaped = leading_escape(text);
    out += escaped.value_or(text.front() == '+' ? ' ' : text.front());
    text.remove_prefix(escaped ? 3 : 1);
  }
  return out;
}

std::unexpected<Error> over_limit(std::string_view option, std::size_t limit) {
  return failure({Errc::frame_too_long, "the query is over QueryLimits::" + std::string(option) +
                                            ", which is " + std::to_string(limit)});
}

}  // namespace

std::string detail::complete_encoding(std::string_view text, std::string_view keep) {
  std::string out;
  for (; !text.empty(); text.remove_prefix(1)) {
    append_encoded(out, text.front(), leading_escape(text) ? "%" : keep);
  }
  return out;
}

std::string percent_encode(std::string_view text, std::string_view keep) {
  std::string out;
  for (const char c : text) append_encoded(out, c, keep);
  return out;
}

Result<std::string> percent_decode(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::optional<char> escaped = leading_escape(text);
    if (!escaped && text.front() == '%') {
      return failure(
          {Errc::malformed_input, quote(text.substr(0, 3)) + " is not a percent-encoded byte"});
    }
    out += escaped.value_or(text.front());
    text.remove_prefix(escaped ? 3 : 1);
  }
  return out;
}

Result<Query> Query::parse(std::string_view text, const QueryLimits& limits) {
  if (text.size() > limits.max_size) return over_limit("max_size", limits.max_size);
  Query query;
  while (!text.empty()) {
    std::string_view pair = detail::take_part(text, '&');
    if (pair.empty()) continue;
    if (query.parameters_.size() == limits.max_parameters) {
      return over_limit("max_parameters", limits.max_parameters);
    }
    const std::string_view name = detail::take_part(pair, '=');
    query.parameters_.push_back({.name = decode_form(name), .value = decode_form(pair)});
  }
  return query;
}

std::optional<std::string_view> Query::get(std::string_view name) const noexcept {
  const auto found = std::ranges::find(parameters_, name, &Parameter::name);
  if (found == parameters_.end()) return std::nullopt;
  return found->value;
}

std::vector<std::string_view> Query::get_all(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const Parameter& parameter : parameters_) {
    if (parameter.name == name) values.emplace_back(parameter.value);
  }
  return values;
}

Query& Query::add(std::string_view name, std::string_view value) {
  parameters_.push_back({.name = std::string(name), .value = std::string(value)});
  return *this;
}

std::string Query::to_string() const {
  std::string text;
  for (const auto& [name, value] : parameters_) {
    if (!text.empty()) text += '&';
    text.append(percent_encode(name)).append("=").append(percent_encode(value));
  }
  return text;
}

}  // namespace seine::http
