#include "target.hpp"

#include <algorithm>

namespace seine::http::detail {
namespace {

constexpr CharacterSet host_characters = alphanumerics_and("-._~%!$&'()*+,;=");
constexpr CharacterSet literal_characters = alphanumerics_and("-._~%:");

}  // namespace

std::size_t scheme_size(std::string_view target) noexcept {
  const std::size_t size = span_of(target, scheme_characters);
  return size > 0 && target.substr(size).starts_with("://") ? size + 3 : 0;
}

TargetParts split_target(std::string_view target) noexcept {
  if (target.starts_with('/') || target == "*") return {.authority = {}, .rest = target};
  target.remove_prefix(scheme_size(target));
  const std::size_t end = std::min(target.find_first_of("/?"), target.size());
  return {.authority = target.substr(0, end), .rest = target.substr(end)};
}

[[gnu::noinline]] bool is_any_authority(std::string_view text) noexcept {
  if (text.starts_with(':') || text.starts_with("[]")) return false;
  if (text.starts_with('[')) {
    text.remove_prefix(1 + span_of(text.substr(1), literal_characters));
    if (!text.starts_with(']')) return false;
    text.remove_prefix(1);
  } else {
    text.remove_prefix(span_of(text, host_characters));
  }
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return text.empty() || (text.front() == ':' && std::ranges::all_of(text.substr(1), is_digit));
}

[[gnu::noinline]] bool is_absolute(std::string_view target) noexcept {
  const std::string_view authority = split_target(target).authority;
  return scheme_size(target) > 0 && !authority.empty() && is_any_authority(authority);
}

}  // namespace seine::http::detail
