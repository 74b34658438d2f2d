#include "seine/http/url.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "ascii.hpp"
#include "percent.hpp"
#include "scan.hpp"
#include "seine/base/address.hpp"
#include "seine/base/text.hpp"
#include "target.hpp"

namespace seine::http {
namespace {

using detail::complete_encoding;
using detail::scheme_characters;
using detail::scheme_size;
using detail::span_of;

constexpr auto npos = std::string_view::npos;
constexpr std::size_t longest_host = 254;
constexpr std::array<std::string_view, 4> schemes{"http", "https", "ws", "wss"};
constexpr detail::CharacterSet name_characters = detail::alphanumerics_and("-._~");
constexpr detail::CharacterSet literal_characters = detail::alphanumerics_and(":.");

std::string_view strip(std::string_view text) noexcept {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

bool has_control(std::string_view text) noexcept {
  return detail::find_control(text) < text.size() || text.contains('\t');
}

/// Takes from `text` what comes before the first of `delimiters`.
std::string_view take_until(std::string_view& text, std::string_view delimiters) noexcept {
  const std::string_view front = text.substr(0, text.find_first_of(delimiters));
  text.remove_prefix(front.size());
  return front;
}

std::unexpected<Error> invalid(std::string problem) {
  return failure({Errc::invalid_address, std::move(problem)});
}

/// In a broken URL a password may hold a slash, so all up to the last `@` is hidden.
std::unexpected<Error> invalid(std::string_view url, std::string_view problem) {
  std::string shown(url);
  if (const std::size_t at = url.rfind('@'); at != npos) {
    shown.replace(scheme_size(url), at - scheme_size(url), "***");
  }
  return invalid("the URL " + quote(shown) + " " + std::string(problem));
}

/// `text` is what stands between the brackets. A zone follows `%25`, or a bare `%`.
Result<std::string> parse_literal(std::string_view text) {
  const std::string_view ip = take_until(text, "%");
  if (span_of(ip, literal_characters) < ip.size() || !ip.contains(':') || !Address::parse(ip, 0)) {
    return invalid("has no IPv6 address in its brackets");
  }
  if (text.empty()) return to_lower(ip);
  text.remove_prefix(text.starts_with("%25") && text.size() > 3 ? 3 : 1);
  if (text.empty() || span_of(text, name_characters) < text.size()) {
    return invalid("has an IPv6 zone that names no interface");
  }
  return to_lower(ip).append("%").append(text);
}

Result<std::string> parse_name(std::string_view text) {
  if (text.empty()) return invalid("has no host");
  if (const std::size_t good = span_of(text, name_characters); good < text.size()) {
    return invalid(static_cast<unsigned char>(text[good]) >= 0x80
                       ? "has a host that is not ASCII; give it in its xn-- form"
                       : "has a character in its host that no host name has");
  }
  if (text.size() > longest_host) return invalid("has a host name that is too long");
  return to_lower(text);
}

/// `path` is empty or starts with a slash.
std::string remove_dot_segments(std::string_view path) {
  std::string out;
  while (!path.empty()) {
    path.remove_prefix(1);
    const std::string_view segment = take_until(path, "/");
    if (segment == "..") out.resize(out.empty() ? 0 : out.rfind('/'));
    if (segment != "." && segment != "..") {
      out.append("/").append(segment);
    } else if (path.empty()) {
      out += '/';
    }
  }
  return out.empty() ? "/" : out;
}

}  // namespace

Result<Url> Url::parse(std::string_view text) {
  text = strip(text);
  if (has_control(text)) return invalid(text, "has a control character");
  const std::size_t start = scheme_size(text);
  if (start == 0) return invalid(text, "does not start with a scheme, such as http://");
  const auto* scheme = std::ranges::find(schemes, to_lower(text.substr(0, start - 3)));
  if (scheme == schemes.end()) return invalid(text, "has a scheme besides http, https, ws and wss");

  Url url;
  url.scheme_ = *scheme;
  std::string_view rest = text.substr(start);
  if (const Result<> set = url.set_authority(take_until(rest, "/?#")); !set) {
    return invalid(text, set.error().message());
  }
  url.set_rest(rest);
  return url;
}

Result<> Url::set_authority(std::string_view text) {
  // Browsers take it for a slash, and would so see another host than we do.
  if (text.contains('\\')) return invalid("has a backslash before its path");
  if (const std::size_t at = text.rfind('@'); at != npos) {
    user_info_ = complete_encoding(text.substr(0, at), "!$&'()*+,;=:");
    text.remove_prefix(at + 1);
  }

  const bool is_literal = text.starts_with('[');
  const std::string_view host = take_until(text, is_literal ? "]" : ":");
  if (is_literal) {
    if (text.empty()) return invalid("has no ] after its IPv6 address");
    text.remove_prefix(1);
  } else if (std::ranges::count(text, ':') > 1) {
    return invalid("has several colons in its host; an IPv6 address needs brackets");
  }
  Result<std::string> parsed = is_literal ? parse_literal(host.substr(1)) : parse_name(host);
  if (!parsed) return failure(parsed.error());
  host_ = std::move(*parsed);

  port_ = default_port();
  if (text.empty() || text == ":") return {};
  const char* end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data() + 1, end, port_);
  if (text.front() != ':' || stop != end || problem != std::errc() || port_ == 0) {
    return invalid("has a port that is not a number from 1 to 65535");
  }
  return {};
}

void Url::set_rest(std::string_view text) {
  const std::string path = remove_dot_segments(take_until(text, "?#"));
  target_ =
      complete_encoding(path + std::string(take_until(text, "#")), detail::target_punctuation);
  fragment_ = complete_encoding(text.substr(text.empty() ? 0 : 1), detail::target_punctuation);
}

Result<Url> Url::resolve(std::string_view reference) const {
  reference = strip(reference);
  const std::size_t name = span_of(reference, scheme_characters);
  if (name > 0 && reference.substr(name).starts_with(':')) return parse(reference);
  if (reference.starts_with("//")) return parse(std::string(scheme_).append(":").append(reference));
  if (has_control(reference)) return invalid(reference, "has a control character");

  std::string_view base = target_;
  if (reference.starts_with('/')) {
    base = {};
  } else if (!reference.empty() && !reference.starts_with('#')) {
    base = base.substr(0, base.find('?'));
    if (!reference.starts_with('?')) base = base.substr(0, base.rfind('/') + 1);
  }
  Url url = *this;
  url.set_rest(std::string(base).append(reference));
  return url;
}

std::string Url::authority() const {
  std::string text = host_;
  // A zone means something on this machine alone.
  if (host_.contains(':')) text = std::string("[").append(host_, 0, host_.find('%')).append("]");
  if (port_ != default_port()) text.append(":").append(std::to_string(port_));
  return text;
}

std::string Url::to_string() const {
  std::string text = std::string(scheme_) + "://" + authority();
  if (const std::size_t zone = host_.find('%'); zone != npos) {
    text.insert(text.find(']'), "%25" + host_.substr(zone + 1));
  }
  text += target_;
  if (!fragment_.empty()) text.append("#").append(fragment_);
  return text;
}

}  // namespace seine::http
