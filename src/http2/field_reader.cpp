#include "field_reader.hpp"

#include <algorithm>
#include <charconv>

#include "field_list.hpp"
#include "seine/base/text.hpp"
#include "seine/http/rules.hpp"
#include "settings.hpp"

namespace seine::http2::detail {
namespace {

/// One byte can stand for a field of 4 KiB, so a block is not even read much past its limit.
constexpr std::size_t read_past_limit = 4;

constexpr std::string_view lacks_pseudo_field =
    "a block of fields lacks a pseudo-field, or has one too many for CONNECT";

bool is_capital(char c) noexcept { return c >= 'A' && c <= 'Z'; }
bool is_decimal(char c) noexcept { return c >= '0' && c <= '9'; }
bool is_letter(char c) noexcept { return is_capital(c) || (c >= 'a' && c <= 'z'); }

bool has_blank_edge(std::string_view value) noexcept {
  return http::trim(value).size() != value.size();
}

bool is_scheme(std::string_view text) noexcept {
  if (is_literally(text, "https") || is_literally(text, "http")) return true;
  return is_letter(text.front()) && std::ranges::all_of(text, [](char c) {
           return is_letter(c) || is_decimal(c) || c == '+' || c == '-' || c == '.';
         });
}

bool is_path_text(std::string_view text) noexcept {
  return std::ranges::all_of(
      text, [](char c) { return static_cast<unsigned char>(c) > ' ' && c != 0x7f; });
}

/// The first comma outside a quoted string, or the end.
std::size_t end_of_member(std::string_view list) noexcept {
  std::size_t end = 0;
  for (bool is_quoted = false; end < list.size() && (is_quoted || list[end] != ','); ++end) {
    if (list[end] == '"') is_quoted = !is_quoted;
    if (list[end] == '\\' && is_quoted) ++end;
  }
  return std::min(end, list.size());
}

/// The last `u` of a `priority` field, by RFC 9218.
std::uint8_t urgency_in(std::string_view value, std::uint8_t urgency) noexcept {
  while (!value.empty()) {
    std::string_view member = value.substr(0, end_of_member(value));
    value.remove_prefix(std::min(member.size() + 1, value.size()));
    member = http::trim(member.substr(0, member.find(';')));
    if (member.size() == 3 && member.starts_with("u=") && member[2] >= '0' && member[2] <= '7') {
      urgency = static_cast<std::uint8_t>(member[2] - '0');
    }
  }
  return urgency;
}

}  // namespace

void FieldReader::begin(Kind kind) noexcept {
  kind_ = kind;
  seen_ = 0;
  has_regular_ = has_valid_host_ = false;
  size_ = count_ = 0;
  facts_ = {};
  // Only a block that was not taken leaves these behind.
  if (!head_.headers.empty()) head_.headers = {};
  if (!cookie_.empty()) cookie_ = {};
  refusal_.reset();
}

FieldReader::Verdict FieldReader::add(const http::Field& field) try {
  size_ += weight_of(field);
  if (size_ > limits_.max_header_bytes) {
    refuse(431, "the fields are too large", "max_header_bytes", limits_.max_header_bytes);
    if (size_ > read_past_limit * limits_.max_header_bytes) return Verdict::far_too_large;
  }
  if (refusal_ && !is_literally(field.name, ":method")) return Verdict::go_on;

  if (has_blank_edge(field.value)) return complain_of(field.name);
  if (field.name.starts_with(':')) {
    if (!add_pseudo(field)) return complain_of(field.name);
    return has(status) && facts_.status < 100 ? complain("the status is below 100")
                                              : Verdict::go_on;
  }
  has_regular_ = true;
  if (kind_ == Kind::request && is_literally(field.name, "host")) return add_host(field.value);
  return add_regular(field) ? Verdict::go_on : complain_of(field.name);
} catch (const Exception&) {
  // `Headers` has refused a character.
  return complain_of(field.name);
}

bool FieldReader::add_first(Single name) noexcept {
  return (std::exchange(seen_, static_cast<std::uint8_t>(seen_ | name)) & name) == 0;
}

bool FieldReader::add_pseudo(const http::Field& field) {
  const auto [name, value] = field;
  if (has_regular_ || kind_ == Kind::trailers || value.empty()) return false;
  if (kind_ != Kind::request) {
    if (!is_literally(name, ":status") || value.size() != 3 ||
        !std::ranges::all_of(value, is_decimal)) {
      return false;
    }
    std::from_chars(value.data(), value.data() + value.size(), facts_.status);
    return add_first(status) && facts_.status != 101;
  }
  if (is_literally(name, ":method")) {
    const bool is_get = is_literally(value, "GET");
    head_.method = is_get ? Bytes::from_static("GET") : Bytes::copy_of(value);
    return add_first(method) && (is_get || http::is_token(value));
  }
  if (is_literally(name, ":path")) {
    head_.target = value;
    if (value.size() > limits_.max_start_line) {
      refuse(414, "the path is too long", "max_start_line", limits_.max_start_line);
    }
    return add_first(path) && is_path_text(value);
  }
  if (is_literally(name, ":scheme")) return add_first(scheme) && is_scheme(value);
  if (!is_literally(name, ":authority") || !add_first(authority)) return false;
  head_.headers.add("host", value);
  has_valid_host_ = value == valid_host_;
  return true;
}

bool FieldReader::add_regular(const http::Field& field) {
  const auto [name, value] = field;
  if (std::ranges::any_of(name, is_capital)) return false;
  if (is_literally(name, "cookie")) {
    add_cookie(value);
    return true;
  }
  if (is_literally(name, "content-length") && kind_ != Kind::trailers) return add_length(field);
  if (is_literally(name, "priority")) facts_.urgency = urgency_in(value, facts_.urgency);
  if (is_for_one_hop(name) && !(name == "te" && equals_ignoring_case(value, "trailers"))) {
    return false;
  }
  keep(field);
  return true;
}

bool FieldReader::add_length(const http::Field& field) {
  const std::string_view value = field.value;
  if (kind_ != Kind::request) {
    // These have no body, whatever they declare. Some servers give a 204 a length of zero.
    if (facts_.status == 204) return add_first(content_length) && value == "0";
    if (facts_.status < 200) return false;
    if (kind_ == Kind::response_to_connect && facts_.status < 300) return true;
  }
  std::uint64_t length = 0;
  const char* const last = value.data() + value.size();
  const auto [end, error] = std::from_chars(value.data(), last, length);
  if (error != std::errc{} || end != last || length > INT64_MAX) return false;
  facts_.length = length;
  keep(field);
  return add_first(content_length);
}

FieldReader::Verdict FieldReader::add_host(std::string_view value) {
  if (value.empty() || !add_first(host)) return complain_of("host");
  if (!has(authority)) {
    keep({.name = "host", .value = value});
  } else if (!equals_ignoring_case(head_.headers.get("host").value_or(""), value)) {
    return complain("host differs from :authority");
  }
  return Verdict::go_on;
}

/// HTTP/2 may split it, and handlers expect one.
void FieldReader::add_cookie(std::string_view value) {
  Buffer joined(std::move(cookie_), value.size() + 2);
  if (!joined.empty()) joined.write("; ");
  cookie_ = joined.write(value).freeze();
}

void FieldReader::keep(const http::Field& field) {
  if (++count_ > limits_.max_header_count) {
    return refuse(431, "there are too many fields", "max_header_count", limits_.max_header_count);
  }
  head_.headers.add(field.name, field.value);
}

FieldReader::Verdict FieldReader::complain(std::string_view why) {
  complaint_ = why;
  return Verdict::malformed;
}

/// Not of its value, which may be a secret.
FieldReader::Verdict FieldReader::complain_of(std::string_view name) {
  return complain("the field " + quote(name) +
                  " may not come here, or its name or value is not valid");
}

void FieldReader::refuse(int code, std::string_view what, std::string_view option,
                         std::size_t limit) {
  if (refusal_) return;
  refusal_ = {code, {Errc::frame_too_long, with_option(what, option, limit)}};
}

Message FieldReader::take() {
  if (refusal_) {
    refusal_->is_head = has(method) && head_.method == "HEAD";
    facts_.length.reset();
    return std::move(*refusal_);
  }
  try {
    if (!cookie_.empty()) head_.headers.add("cookie", std::exchange(cookie_, {}).view());
  } catch (const Exception&) {
    complain_of("cookie");
    return {};
  }
  if (kind_ == Kind::request) return take_request();
  if (kind_ == Kind::trailers) return take_trailers();
  if (!has(status)) {
    complain(lacks_pseudo_field);
    return {};
  }
  return http::ResponseHead{.status = facts_.status,
                            .headers = std::move(head_.headers),
                            .version = http::Version::http_2};
}

Message FieldReader::take_trailers() {
  // As in HTTP/1.1, this keeps a proxy that merges the trailers into the head safe. The other
  // fields that only a head may have are for one hop.
  for (const std::string_view name : {"host", "expect", "content-length"}) {
    head_.headers.remove(name);
  }
  return http::End{std::move(head_.headers)};
}

Message FieldReader::take_request() {
  const bool is_connect = has(method) && is_literally(head_.method, "CONNECT");
  if (is_connect ? !has(authority) || has(scheme) || has(path)
                 : !has(method | scheme | path) || !(has(authority) || has(host))) {
    complain(lacks_pseudo_field);
    return {};
  }
  const bool is_origin_form = !is_connect && head_.target.view().starts_with('/');
  if (is_connect) {
    head_.target = head_.headers.get("host").value_or("");
    facts_.length.reset();
  } else if (!is_origin_form && head_.target != "*") {
    complain("the path does not begin with a slash");
    return {};
  }
  head_.version = http::Version::http_2;
  // The rest has been checked, and most requests of a connection share a host.
  if (!has_valid_host_ || !is_origin_form) {
    try {
      http::check_request(head_);
    } catch (const Exception& refusal) {
      complain(refusal.what());
      return {};
    }
    valid_host_ = head_.headers.get("host").value_or("");
  }
  return std::move(head_);
}

}  // namespace seine::http2::detail
