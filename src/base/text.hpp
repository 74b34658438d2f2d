#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>

#include "seine/base/text.hpp"

namespace seine::detail {

/// `text` without the white space around it.
std::string_view trim(std::string_view text) noexcept;

/// `text` with its control characters, and bytes that are not UTF-8, written as `\xNN`.
std::string escape(std::string_view text);

/// All of `text` as a number, if it is one that fits.
template <class T>
std::optional<T> parse_decimal(std::string_view text) {
  T value{};
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  return error == std::errc{} && end == last ? std::optional(value) : std::nullopt;
}

/// The full name of a type or a function, from the compiler's form of it.
std::string demangle(const char* symbol);

/// A type's name as its author would say it, without namespaces.
std::string type_name(const std::type_info& type);

}  // namespace seine::detail
