#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "seine/base/text.hpp"
#include "seine/buffer/bytes.hpp"

namespace seine::http {

/// Immutable text. What was parsed shares the memory of the input, and anything else is copied.
///
///     if (head.method == "GET") head.target = "/index.html";
///
/// It takes any bytes, and refuses none. Copies may be used on different threads.
class Text {
 public:
  /// Empty.
  Text() noexcept = default;
  /// Shares the memory of `bytes`.
  Text(Bytes bytes) noexcept : bytes_(std::move(bytes)) {}
  /// Copies `text`.
  ///@{
  Text(std::string_view text) : bytes_(Bytes::copy_of(text)) {}
  Text(const std::string& text) : Text(std::string_view(text)) {}
  ///@}
  /// Copies `text`, up to its NUL.
  Text(const char* text) : Text(std::string_view(text)) {}

  /// It lasts as long as this or a copy does.
  [[nodiscard]] std::string_view view() const noexcept { return bytes_.view(); }
  /// As `view`.
  operator std::string_view() const noexcept { return view(); }

  /// In bytes.
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }
  /// Whether its size is zero.
  [[nodiscard]] bool empty() const noexcept { return bytes_.empty(); }

  /// Byte for byte, so letter case matters.
  template <std::convertible_to<std::string_view> Other>
  bool operator==(const Other& other) const noexcept {
    return view() == std::string_view(other);
  }
  bool operator==(const Text& other) const noexcept = default;

 private:
  Bytes bytes_;
};

/// Whether `text` is a token of RFC 9110, as a method or a field's name must be.
bool is_token(std::string_view text) noexcept;

/// `text` without the spaces and tabs around it.
constexpr std::string_view trim(std::string_view text) noexcept {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

}  // namespace seine::http
