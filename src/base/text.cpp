#include "base/text.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace seine::detail {

std::string_view trim(std::string_view text) noexcept {
  constexpr std::string_view space = " \t\r\n";
  const std::size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string escape(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string escaped;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    if (code >= 0x20 && code != 0x7f) {
      escaped += character;
    } else {
      escaped += {'\\', 'x', digits[code / 16], digits[code % 16]};
    }
  }
  return escaped;
}

std::string quote(std::string_view text) {
  constexpr std::size_t limit = 80;
  return '"' + escape(text.substr(0, limit)) + (text.size() > limit ? "...\"" : "\"");
}

std::string describe(Duration span) {
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(span).count();
  if (milliseconds % 1000 == 0) return std::to_string(milliseconds / 1000) + " s";
  return std::to_string(milliseconds) + " ms";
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
