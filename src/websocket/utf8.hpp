#pragma once

#include <cstdint>
#include <string_view>

namespace seine::websocket::detail {

/// Checks text that comes in pieces.
class Utf8Validator {
 public:
  /// False at the first byte that no continuation could make valid. It is then of no more use.
  [[nodiscard]] bool feed(std::string_view text) noexcept;

  /// Whether the text may end here.
  [[nodiscard]] bool is_complete() const noexcept { return missing_ == 0; }

 private:
  [[nodiscard]] bool begin_character(std::uint8_t lead) noexcept;

  /// How many bytes the current character lacks, and the range of the next one.
  std::uint8_t missing_ = 0;
  std::uint8_t lowest_ = 0x80;
  std::uint8_t highest_ = 0xbf;
};

inline bool is_utf8(std::string_view text) noexcept {
  Utf8Validator validator;
  return validator.feed(text) && validator.is_complete();
}

}  // namespace seine::websocket::detail
