#include "seine/redis/value.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <string>

#include "seine/base/error.hpp"
#include "seine/base/text.hpp"
#include "seine/buffer/buffer.hpp"
#include "syntax.hpp"

namespace seine::redis {
namespace {

constexpr auto type_names = std::to_array<const char*>(
    {"null", "null_array", "simple_string", "error", "integer", "bulk_string", "array", "boolean",
     "real", "big_number", "bulk_error", "verbatim_string", "map", "set", "push"});

std::string name_of(Type type) { return type_names.at(static_cast<std::size_t>(type)); }

Bytes as_one_line(std::string_view text) {
  Buffer line(text.size());
  detail::copy_as_line(reinterpret_cast<char*>(line.prepare(text.size()).data()), text);
  line.commit(text.size());
  return line.freeze();
}

void require_pairs(const std::vector<Value>& entries) {
  if (entries.size() % 2 == 0) return;
  Error(Errc::invalid_argument, "keys and values must come in pairs, and there are " +
                                    std::to_string(entries.size()) + " in all")
      .raise();
}

}  // namespace

struct Value::Nested {
  Nested(std::vector<Value> own, std::vector<Value> about)
      : elements(std::move(own)), attributes(std::move(about)) {
    for (const Value& value : elements) size += value.size();
    for (const Value& value : attributes) size += value.size();
    if (!attributes.empty()) size += framing;
  }

  std::vector<Value> elements;
  std::vector<Value> attributes;
  std::size_t size = 0;
};

Value::Value(Type type, std::vector<Value> elements) : type_(type) {
  if (!elements.empty())
    nested_ = std::make_shared<Nested>(std::move(elements), std::vector<Value>());
}

Value Value::real(double number) noexcept {
  // RESP has one NaN.
  if (std::isnan(number)) number = std::numeric_limits<double>::quiet_NaN();
  return {Type::real, std::bit_cast<std::int64_t>(number)};
}

Value Value::simple_string(std::string_view text) {
  return {Type::simple_string, as_one_line(text)};
}

Value Value::error(std::string_view text) { return {Type::error, as_one_line(text)}; }
Value Value::bulk_error(std::string_view text) { return {Type::bulk_error, Bytes::copy_of(text)}; }

Value Value::big_number(std::string_view digits) {
  if (!detail::is_whole_number(digits)) {
    Error(Errc::invalid_argument, quote(digits) + " is not a whole number").raise();
  }
  return {Type::big_number, Bytes::copy_of(digits)};
}

Value Value::verbatim_string(std::string_view text, std::string_view format) {
  Value value(Type::verbatim_string, Bytes::copy_of(text));
  if (format.size() != value.format_.size()) {
    Error(Errc::invalid_argument, "a format has three bytes, unlike " + quote(format)).raise();
  }
  std::ranges::copy(format, value.format_.begin());
  return value;
}

Value Value::array(std::vector<Value> elements) { return {Type::array, std::move(elements)}; }
Value Value::set(std::vector<Value> elements) { return {Type::set, std::move(elements)}; }
Value Value::push(std::vector<Value> elements) { return {Type::push, std::move(elements)}; }

Value Value::map(std::vector<Value> entries) {
  require_pairs(entries);
  return {Type::map, std::move(entries)};
}

Value Value::with_attributes(std::vector<Value> entries) const {
  require_pairs(entries);
  Value value = *this;
  value.nested_ = std::make_shared<Nested>(std::vector(elements().begin(), elements().end()),
                                           std::move(entries));
  return value;
}

double Value::as_real() const { return std::bit_cast<double>(number_of(Type::real)); }

std::span<const Value> Value::elements() const noexcept {
  return nested_ ? std::span(nested_->elements) : std::span<const Value>();
}

std::span<const Value> Value::attributes() const noexcept {
  return nested_ ? std::span(nested_->attributes) : std::span<const Value>();
}

std::size_t Value::nested_size() const noexcept { return nested_->size; }

bool Value::operator==(const Value& other) const noexcept {
  return type_ == other.type_ && number_ == other.number_ && format_ == other.format_ &&
         text_ == other.text_ && std::ranges::equal(elements(), other.elements()) &&
         std::ranges::equal(attributes(), other.attributes());
}

void Value::throw_wrong_type(Type wanted) const {
  Error(Errc::invalid_argument, "the value has the type " + name_of(type_) + ", not " +
                                    name_of(wanted) +
                                    (text_.empty() ? "" : ": " + quote(text_.view())))
      .raise();
}

}  // namespace seine::redis
