#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "seine/base/error.hpp"

namespace seine::detail {

/// Nothing if the variable is unset or blank. Throws if it holds anything but a number.
inline std::optional<std::uint64_t> number_in_environment(const char* name) {
  const char* const value = std::getenv(name);
  if (!value || trim(value).empty()) return std::nullopt;
  if (const auto number = parse_decimal<std::uint64_t>(trim(value))) return number;
  Error(Errc::invalid_option,
        std::string(name) + " is " + quote(value) + " but must be a whole number")
      .raise();
}

}  // namespace seine::detail
