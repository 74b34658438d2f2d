#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "seine/http/headers.hpp"

namespace seine::http2::detail {

/// What a field counts against a table of HPACK, and against a limit on a block.
inline std::size_t weight_of(const http::Field& field) noexcept {
  return field.name.size() + field.value.size() + 32;
}

/// As `==`, which GCC 12 does not always inline.
template <std::size_t size>
bool is_literally(std::string_view text, const char (&literal)[size]) noexcept {
  return text.size() == size - 1 && std::memcmp(text.data(), literal, size - 1) == 0;
}

/// Whether a field of that name speaks of an HTTP/1.1 connection.
bool is_for_one_hop(std::string_view name) noexcept;

/// The fields of one outgoing block, as views. A connection uses one for all its blocks.
class FieldList {
 public:
  FieldList& begin() noexcept;

  FieldList& add(std::string_view name, std::string_view value) {
    fields_.push_back({.name = name, .value = value});
    return *this;
  }

  /// At most twice for one block.
  FieldList& add(std::string_view name, std::uint64_t value);

  /// All but `except`, and those that speak of an HTTP/1.1 connection.
  FieldList& add_all(const http::Headers& headers, std::string_view except = {});

  /// What it counts against a peer's limit.
  [[nodiscard]] std::size_t weight() const noexcept;
  [[nodiscard]] std::span<const http::Field> span() const noexcept { return fields_; }

 private:
  void remove_named(std::size_t first, const std::vector<std::string_view>& names);

  std::vector<http::Field> fields_;
  std::array<char, 40> digits_{};
  std::size_t digit_count_ = 0;
};

}  // namespace seine::http2::detail
