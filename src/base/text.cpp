#include "base/text.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace seine::detail {
namespace {

/// The size of the UTF-8 character that begins `text`, or zero if it is malformed or a control.
std::size_t printable_size(std::string_view text) noexcept {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size == 0) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (size == 1 || size > std::min<std::size_t>(text.size(), 4)) return 0;

  std::uint32_t code = lead & (0x7fU >> size);
  for (const char character : text.substr(1, size - 1)) {
    const auto byte = static_cast<unsigned char>(character);
    if (std::countl_one(byte) != 1) return 0;
    code = code << 6 | (byte & 0x3fU);
  }
  // Below these lie the C1 controls and the overlong forms.
  constexpr std::array<std::uint32_t, 5> lowest{0, 0, 0xa0, 0x800, 0x10000};
  const auto within = [code](std::uint32_t first, std::uint32_t last) {
    return code >= first && code <= last;
  };
  const bool breaks_or_reorders_line = within(0x2028, 0x202e) || within(0x2066, 0x2069);
  const bool is_character = within(lowest.at(size), 0x10ffff) && !within(0xd800, 0xdfff);
  return is_character && !breaks_or_reorders_line ? size : 0;
}

}  // namespace

std::string_view trim(std::string_view text) noexcept {
  constexpr std::string_view space = " \t\r\n";
  const std::size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::string escape(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string escaped;
  while (!text.empty()) {
    const std::size_t size = printable_size(text);
    if (size > 0) {
      escaped += text.substr(0, size);
    } else {
      const auto byte = static_cast<unsigned char>(text.front());
      escaped += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    }
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return escaped;
}

std::string demangle(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), &std::free);
  return demangled ? demangled.get() : symbol;
}

std::string type_name(const std::type_info& type) {
  if (type == typeid(std::string)) return "std::string";
  const std::string name = demangle(type.name());

  std::size_t start = 0;
  int nesting = 0;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '<' || name[i] == '(') ++nesting;
    if (name[i] == '>' || name[i] == ')') --nesting;
    if (name[i] == ':' && nesting == 0) start = i + 1;
  }
  return name.substr(start);
}

}  // namespace seine::detail

namespace seine {

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = to_lower(c);
  return lower;
}

std::string quote(std::string_view text) {
  constexpr std::size_t limit = 80;
  return '"' + detail::escape(text.substr(0, limit)) + (text.size() > limit ? "...\"" : "\"");
}

std::string describe(Duration span) {
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(span).count();
  if (milliseconds % 1000 == 0) return std::to_string(milliseconds / 1000) + " s";
  return std::to_string(milliseconds) + " ms";
}

}  // namespace seine
