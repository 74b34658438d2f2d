#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "seine/http/text.hpp"

namespace seine::http {

namespace detail {
struct HeadersAccess;
}

/// One header or trailer, as views.
struct Field {
  /// In the letter case that it was given in.
  std::string_view name;
  /// Without the white space around it, when it comes from `Headers`.
  std::string_view value;

  bool operator==(const Field&) const noexcept = default;
};

/// The header or trailer fields of a message, in their order. Names match in any letter case.
///
///     Headers headers{{"Content-Type", "text/plain"}};
///     if (const auto agent = request.headers.get("user-agent")) headers.add("X-Agent", *agent);
///
/// A name that is no token, or a value with a control character besides the tab, throws
/// `Errc::invalid_argument`. A call that throws changes nothing. Views last until the next change.
/// A copy shares the memory, and copies may be used on different threads.
class Headers {
 public:
  /// Gives each `Field` in turn. It borrows from the `Headers`, whose change invalidates it. One
  /// thread at a time.
  class Iterator {
   public:
    /// What it gives.
    using value_type = Field;
    /// For the standard algorithms.
    using difference_type = std::ptrdiff_t;
    /// It goes forward only.
    using iterator_concept = std::forward_iterator_tag;

    /// The end.
    Iterator() noexcept = default;
    /// The field here.
    Field operator*() const noexcept;
    /// Goes to the next field.
    Iterator& operator++() noexcept;
    /// The same, and gives the old position.
    Iterator operator++(int) noexcept { return std::exchange(*this, ++Iterator(*this)); }
    /// For two of the same `Headers`.
    bool operator==(const Iterator& other) const noexcept {
      return rest_.size() == other.rest_.size();
    }

   private:
    friend class Headers;
    explicit Iterator(std::string_view rest) noexcept
        : rest_(rest), line_size_(rest.find('\n') + 1) {}
    std::string_view rest_;
    std::size_t line_size_ = 0;
  };
  /// What it holds.
  using value_type = Field;
  /// The only kind, since a field cannot be changed in place.
  using const_iterator = Iterator;

  /// No fields.
  Headers() noexcept = default;
  /// A copy of `fields`.
  Headers(std::initializer_list<Field> fields);

  /// The value of the first field of that name, without the white space around it.
  [[nodiscard]] std::optional<std::string_view> get(std::string_view name) const noexcept;
  /// Whether there is a field of that name.
  [[nodiscard]] bool contains(std::string_view name) const noexcept { return !!get(name); }

  /// The value of each field of that name.
  [[nodiscard]] std::vector<std::string_view> get_all(std::string_view name) const;

  /// The elements of a comma-separated list such as `Accept-Encoding`, over all its fields. A comma
  /// in quotes separates nothing, and empty elements are left out.
  [[nodiscard]] std::vector<std::string_view> get_list(std::string_view name) const;

  /// Whether that list has `token`, in any letter case.
  [[nodiscard]] bool has_token(std::string_view name, std::string_view token) const noexcept;

  /// Adds a field at the end, beside any others of that name.
  Headers& add(std::string_view name, std::string_view value);

  /// Removes the fields of that name, and adds one.
  Headers& set(std::string_view name, std::string_view value);
  /// Removes every field of that name.
  Headers& remove(std::string_view name);

  /// The first field.
  [[nodiscard]] Iterator begin() const noexcept { return Iterator(lines_.view()); }
  /// Past the last.
  [[nodiscard]] Iterator end() const noexcept { return {}; }
  /// Whether there are no fields.
  [[nodiscard]] bool empty() const noexcept { return lines_.empty(); }

  /// The fields as HTTP/1.1 has them: `Name: value` and CRLF for each.
  [[nodiscard]] std::string_view to_wire() const noexcept { return lines_.view(); }

  /// The same fields in the same order, whatever the case of their names.
  bool operator==(const Headers& other) const noexcept;

 private:
  friend struct detail::HeadersAccess;

  // One block and no index, so parsing copies nothing, and encoding is one copy.
  Bytes lines_;
  /// A bit for each name that the codecs look for and that may be here.
  std::uint32_t known_ = 0;
};

}  // namespace seine::http
