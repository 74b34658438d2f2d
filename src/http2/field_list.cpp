#include "field_list.hpp"

#include <algorithm>
#include <charconv>

namespace seine::http2::detail {
namespace {

using http::equals_ignoring_case;

bool is_for_one_hop(std::string_view name) noexcept {
  return equals_ignoring_case(name, "connection") || equals_ignoring_case(name, "keep-alive") ||
         equals_ignoring_case(name, "proxy-connection") ||
         equals_ignoring_case(name, "transfer-encoding") || equals_ignoring_case(name, "upgrade");
}

/// nghttp2 only reads it, and makes a copy in lower case.
std::uint8_t* bytes_of(std::string_view text) noexcept {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
}

}  // namespace

FieldList& FieldList::begin() noexcept {
  fields_.clear();
  digit_count_ = 0;
  return *this;
}

FieldList& FieldList::add(std::string_view name, std::string_view value) {
  fields_.push_back(
      {bytes_of(name), bytes_of(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  return *this;
}

FieldList& FieldList::add(std::string_view name, std::uint64_t value) {
  char* const first = digits_.data() + digit_count_;
  const std::string_view text(first,
                              std::to_chars(first, digits_.data() + digits_.size(), value).ptr);
  digit_count_ += text.size();
  return add(name, text);
}

FieldList& FieldList::add_all(const http::Headers& headers, std::string_view except) {
  std::vector<std::string_view> named;
  if (headers.contains("connection")) named = headers.get_list("connection");
  for (const http::Field field : headers) {
    const auto is_it = [&](std::string_view name) {
      return equals_ignoring_case(field.name, name);
    };
    if (is_it("te")) {
      if (is_request() && headers.has_token("te", "trailers")) add("te", "trailers");
    } else if (!is_for_one_hop(field.name) && !is_it(except) &&
               std::ranges::none_of(named, is_it)) {
      add(field.name, field.value);
    }
  }
  return *this;
}

bool FieldList::is_request() const noexcept {
  return !fields_.empty() && std::string_view(reinterpret_cast<const char*>(fields_[0].name),
                                              fields_[0].namelen) == ":method";
}

std::size_t FieldList::weight() const noexcept {
  std::size_t total = 0;
  for (const nghttp2_nv& field : fields_) total += field.namelen + field.valuelen + 32;
  return total;
}

}  // namespace seine::http2::detail
