#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "seine/buffer/bytes.hpp"

#pragma GCC visibility push(default)

namespace seine::redis {

/// The types of RESP3. RESP2 has the first seven.
enum class Type : std::uint8_t {
  null,             ///< No value.
  null_array,       ///< The other null of RESP2, `*-1`. RESP3 sends it as `null`.
  simple_string,    ///< One line of text.
  error,            ///< One line that begins with a code, such as `ERR`.
  integer,          ///< A signed number of 64 bits.
  bulk_string,      ///< Any bytes.
  array,            ///< Values in order.
  boolean,          ///< True or false.
  real,             ///< A `double`.
  big_number,       ///< A whole number of any size, as text.
  bulk_error,       ///< An error of any bytes.
  verbatim_string,  ///< Text to show as it is, with a format.
  map,              ///< Keys and values, taking turns.
  set,              ///< Values in no order.
  push,             ///< An array that is no reply to a command, such as a published message.
};

/// What a server sends.
///
///     ctx.write(Value::array({Value::bulk_string("visits"), Value::integer(7)}));
///
/// Every value can be encoded: a function that could not make such a one throws
/// `Errc::invalid_argument`. Immutable, and cheap to copy. Copies may be used on different threads.
class Value {
 public:
  /// A `null`.
  Value() noexcept = default;

  /// Each makes a value of the `Type` of its name.
  ///@{
  static Value null_array() noexcept { return {Type::null_array, 0}; }
  static Value integer(std::int64_t number) noexcept { return {Type::integer, number}; }
  static Value boolean(bool truth) noexcept { return {Type::boolean, truth ? 1 : 0}; }
  static Value real(double number) noexcept;
  static Value bulk_string(Bytes bytes) noexcept { return {Type::bulk_string, std::move(bytes)}; }
  static Value bulk_string(std::string_view text) { return bulk_string(Bytes::copy_of(text)); }
  static Value bulk_error(std::string_view text);
  static Value array(std::vector<Value> elements);
  static Value set(std::vector<Value> elements);
  static Value push(std::vector<Value> elements);
  ///@}

  /// Each CR and LF becomes a space, so that a peer's text cannot forge a reply.
  static Value simple_string(std::string_view text);
  /// The same for an error, such as `ERR no such key`.
  static Value error(std::string_view text);

  /// `digits` are decimal, with an optional sign.
  static Value big_number(std::string_view digits);
  /// `format` has three bytes: `txt`, or `mkd` for Markdown.
  static Value verbatim_string(std::string_view text, std::string_view format = "txt");
  /// `entries` are a key, its value, the next key and so on.
  static Value map(std::vector<Value> entries);

  /// The same value with these attributes, which are laid out as a map's entries.
  [[nodiscard]] Value with_attributes(std::vector<Value> entries) const;

  /// Which of the accessors below apply.
  [[nodiscard]] Type type() const noexcept { return type_; }
  /// Whether it is a `null` or a `null_array`.
  [[nodiscard]] bool is_null() const noexcept {
    return type_ == Type::null || type_ == Type::null_array;
  }
  /// Whether it is an `error` or a `bulk_error`.
  [[nodiscard]] bool is_error() const noexcept {
    return type_ == Type::error || type_ == Type::bulk_error;
  }

  /// Each throws `Errc::invalid_argument` if the value has another type.
  ///@{
  [[nodiscard]] std::int64_t as_integer() const { return number_of(Type::integer); }
  [[nodiscard]] bool as_boolean() const { return number_of(Type::boolean) != 0; }
  [[nodiscard]] double as_real() const;
  ///@}

  /// The bytes of a string, an error or a big number. Empty for other types.
  [[nodiscard]] const Bytes& text() const noexcept { return text_; }
  /// The format of a verbatim string. Empty for other types.
  [[nodiscard]] std::string_view format() const noexcept {
    return {format_.data(), type_ == Type::verbatim_string ? format_.size() : 0};
  }
  /// The elements of an array, a set or a push, or the entries of a map. Empty for other types.
  [[nodiscard]] std::span<const Value> elements() const noexcept;
  /// What the server has said about the value, laid out as a map's entries.
  [[nodiscard]] std::span<const Value> attributes() const noexcept;

  /// The most bytes that its encoding takes, which it counts against a channel's limits.
  [[nodiscard]] std::size_t size() const noexcept {
    return framing + text_.size() + (nested_ ? nested_size() : 0);
  }

  /// The same type, contents and attributes, in the same order. Reals compare by their bits, and
  /// all NaNs are equal.
  bool operator==(const Value& other) const noexcept;

 private:
  struct Nested;

  /// Room for a mark, a length or a number, a format, and two line endings.
  static constexpr std::size_t framing = 32;

  Value(Type type, std::int64_t number) noexcept : type_(type), number_(number) {}
  Value(Type type, Bytes text) noexcept : type_(type), text_(std::move(text)) {}
  Value(Type type, std::vector<Value> elements);

  [[nodiscard]] std::int64_t number_of(Type wanted) const {
    if (type_ != wanted) throw_wrong_type(wanted);
    return number_;
  }
  [[noreturn]] void throw_wrong_type(Type wanted) const;
  [[nodiscard]] std::size_t nested_size() const noexcept;

  Type type_ = Type::null;
  std::array<char, 3> format_{};
  std::int64_t number_ = 0;
  Bytes text_;
  std::shared_ptr<const Nested> nested_;
};

}  // namespace seine::redis

#pragma GCC visibility pop
