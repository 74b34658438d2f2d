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

/// Whether `text` is a host with an optional port, as the value of `Host` must be. It may be empty.
bool is_authority(std::string_view text) noexcept;

inline bool has_blank(std::string_view text) noexcept {
  bool found = false;
  for (const char c : text) found |= c == ' ' || c == '\t';
  return found;
}

/// Whether `target` has a form that `method` allows. It has no space and no control character.
bool fits_method(std::string_view target, std::string_view method) noexcept;

}  // namespace seine::http::detail
