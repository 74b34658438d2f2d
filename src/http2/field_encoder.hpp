#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "seine/buffer/buffer.hpp"
#include "seine/http/headers.hpp"

namespace seine::http2::detail {

/// The sending half of HPACK, by RFC 7541. Its blocks must reach the peer in the order that they
/// were made. After a throw, it is of no more use.
class FieldEncoder {
 public:
  /// The peer's SETTINGS_HEADER_TABLE_SIZE.
  void set_table_limit(std::uint32_t limit) noexcept;

  /// Appends one block. The names may be in any case.
  void encode(std::span<const http::Field> fields, Buffer& out);

 private:
  /// Also the most that is used, whatever the peer allows.
  static constexpr std::size_t first_capacity = 4096;

  struct Entry {
    /// What `appended_` was before its name and its value.
    std::uint64_t position;
    std::uint32_t name_size;
    std::uint32_t value_size;
  };

  [[nodiscard]] http::Field field_at(std::size_t place) const noexcept;

  /// Each gives an index in the dynamic table, or zero.
  [[nodiscard]] std::size_t find(const http::Field& field) const noexcept;
  [[nodiscard]] std::size_t find_name(std::string_view name) const noexcept;

  void encode_new(const http::Field& field, Buffer& out);
  void insert(const http::Field& field);
  void shrink_to(std::size_t size) noexcept;

  /// The dynamic table, the newest first, with a byte of each entry's hash to search through.
  std::vector<Entry> entries_;
  std::string tags_;
  /// Their text, the oldest first, and how much was ever added to it.
  std::string text_;
  std::uint64_t appended_ = 0;
  std::size_t size_ = 0;
  std::size_t capacity_ = first_capacity;
  /// The lowest capacity since the last block, if it has changed.
  std::optional<std::size_t> lowest_untold_;
};

}  // namespace seine::http2::detail
