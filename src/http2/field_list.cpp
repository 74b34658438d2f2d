#include "field_list.hpp"

#include <algorithm>

namespace seine::http2::detail {

bool is_for_one_hop(std::string_view name) noexcept {
  switch (name.size()) {
    case 2:
      return equals_ignoring_case(name, "te");
    case 7:
      return equals_ignoring_case(name, "upgrade");
    case 10:
      return equals_ignoring_case(name, "connection") || equals_ignoring_case(name, "keep-alive");
    case 16:
      return equals_ignoring_case(name, "proxy-connection");
    case 17:
      return equals_ignoring_case(name, "transfer-encoding");
    default:
      return false;
  }
}

FieldList& FieldList::begin() noexcept {
  fields_.clear();
  digit_count_ = 0;
  return *this;
}

FieldList& FieldList::add(std::string_view name, std::uint64_t value) {
  // Backwards, so that the digits need not be counted first.
  char* const last = digits_.data() + digits_.size() - digit_count_;
  char* first = last;
  do {
    *--first = static_cast<char>('0' + (value % 10));
  } while ((value /= 10) > 0);
  digit_count_ += static_cast<std::size_t>(last - first);
  return add(name, {first, last});
}

FieldList& FieldList::add_all(const http::Headers& headers, std::string_view except) {
  const std::size_t first = fields_.size();
  bool has_left_out = false;
  for (const auto [name, value] : headers) {
    if (is_for_one_hop(name)) {
      has_left_out = true;
    } else if (name.size() != except.size() || !equals_ignoring_case(name, except)) {
      add(name, value);
    }
  }
  if (has_left_out) remove_named(first, headers.get_list("connection"));
  return *this;
}

void FieldList::remove_named(std::size_t first, const std::vector<std::string_view>& names) {
  const auto is_named = [&](const http::Field& field) {
    return std::ranges::any_of(
        names, [&](std::string_view name) { return equals_ignoring_case(field.name, name); });
  };
  fields_.erase(
      std::remove_if(fields_.begin() + static_cast<std::ptrdiff_t>(first), fields_.end(), is_named),
      fields_.end());
}

std::size_t FieldList::weight() const noexcept {
  std::size_t total = 0;
  for (const http::Field& field : fields_) total += weight_of(field);
  return total;
}

}  // namespace seine::http2::detail
