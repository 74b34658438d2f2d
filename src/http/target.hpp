#pragma once

#include <cstddef>
#include <string_view>

#include "scan.hpp"

namespace seine::http::detail {

inline constexpr CharacterSet scheme_characters = alphanumerics_and("+-.");

/// The size of a leading `scheme://`, or zero.
std::size_t scheme_size(std::string_view target) noexcept;

struct TargetParts {
  std::string_view authority;
  /// The path and the query, or `*`.
  std::string_view rest;
};

TargetParts split_target(std::string_view target) noexcept;

/// Whether it has a scheme and a valid authority.
bool is_absolute(std::string_view target) noexcept;

bool is_any_authority(std::string_view text) noexcept;

/// Whether `text` is a host with an optional port, as the value of `Host` must be. It may be empty.
inline bool is_authority(std::string_view text) noexcept {
  std::string_view name = text;
  while (name.size() > 1 && name.back() >= '0' && name.back() <= '9') name.remove_suffix(1);
  if (name.size() > 1 && name.back() == ':') name.remove_suffix(1);
  return !flags_any(name, unusual_in) || is_any_authority(text);
}

inline bool has_blank(std::string_view text) noexcept {
  return flags_any(text, [](Lanes lanes) { return (lanes == ' ') | (lanes == '\t'); });
}

/// Whether `target` has a form that `method` allows. It has no space and no control character.
inline bool fits_method(std::string_view target, std::string_view method) noexcept {
  if (method == "CONNECT") {
    return is_any_authority(target) && target.rfind(':') < target.size() - 1 &&
           !target.ends_with(']');
  }
  if (target.starts_with('/')) return true;
  return target == "*" ? method == "OPTIONS" : is_absolute(target);
}

}  // namespace seine::http::detail
