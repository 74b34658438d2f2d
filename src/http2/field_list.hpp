#pragma once

#include <nghttp2/nghttp2.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "seine/http/headers.hpp"

namespace seine::http2::detail {

/// The fields of one outgoing block, as views. A connection uses one for all its blocks.
class FieldList {
 public:
  FieldList& begin() noexcept;

  /// `name` is a literal in lower case, which nghttp2 need not copy.
  FieldList& add(std::string_view name, std::string_view value);

  /// At most twice for one block.
  FieldList& add(std::string_view name, std::uint64_t value);

  /// All but `except`, and those that speak of an HTTP/1.1 connection.
  FieldList& add_all(const http::Headers& headers, std::string_view except = {});

  /// What it counts against a peer's limit.
  [[nodiscard]] std::size_t weight() const noexcept;
  [[nodiscard]] std::span<const nghttp2_nv> span() const noexcept { return fields_; }

 private:
  void remove_named(std::size_t first, const std::vector<std::string_view>& names);

  std::vector<nghttp2_nv> fields_;
  std::array<char, 40> digits_{};
  std::size_t digit_count_ = 0;
};

}  // namespace seine::http2::detail
