#include "field_encoder.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "field_list.hpp"
#include "huffman.hpp"

namespace seine::http2::detail {
namespace {

/// How a field is sent that no table has.
enum class Literal : std::uint8_t {
  indexed,
  /// Its value seldom comes again, and would only push others out.
  unindexed,
  /// The size of a block must not tell whether a guess at it was right.
  never_indexed,
};

struct StaticEntry {
  std::string_view name;
  std::string_view value = {};
  Literal literal = Literal::indexed;
};

/// RFC 7541, appendix A. Indices start at 1.
// clang-format off
constexpr auto static_table = std::to_array<StaticEntry>({
    {""}, {":authority"}, {":method", "GET"}, {":method", "POST"},
    {":path", "/", Literal::unindexed}, {":path", "/index.html"},
    {":scheme", "http"}, {":scheme", "https"},
    {":status", "200"}, {":status", "204"}, {":status", "206"}, {":status", "304"},
    {":status", "400"}, {":status", "404"}, {":status", "500"},
    {"accept-charset"}, {"accept-encoding", "gzip, deflate"}, {"accept-language"},
    {"accept-ranges"}, {"accept"}, {"access-control-allow-origin"}, {"age", {}, Literal::unindexed},
    {"allow"}, {"authorization", {}, Literal::never_indexed}, {"cache-control"},
    {"content-disposition"}, {"content-encoding"}, {"content-language"},
    {"content-length", {}, Literal::unindexed}, {"content-location"}, {"content-range"},
    {"content-type"}, {"cookie"}, {"date"}, {"etag", {}, Literal::unindexed}, {"expect"},
    {"expires"}, {"from"}, {"host"}, {"if-match"}, {"if-modified-since", {}, Literal::unindexed},
    {"if-none-match", {}, Literal::unindexed}, {"if-range"}, {"if-unmodified-since"},
    {"last-modified"}, {"link"}, {"location", {}, Literal::unindexed}, {"max-forwards"},
    {"proxy-authenticate"}, {"proxy-authorization", {}, Literal::never_indexed}, {"range"},
    {"referer"}, {"refresh"}, {"retry-after"}, {"server"}, {"set-cookie", {}, Literal::unindexed},
    {"strict-transport-security"}, {"transfer-encoding"}, {"user-agent"}, {"vary"}, {"via"},
    {"www-authenticate"}});
// clang-format on

constexpr std::size_t first_dynamic_index = static_table.size();
constexpr std::size_t status_200_index = 8;
constexpr std::size_t content_length_index = 28;
constexpr std::size_t cookie_index = 32;
static_assert(first_dynamic_index == 62 && static_table[status_200_index].value == "200" &&
              static_table[content_length_index].name == "content-length" &&
              static_table[cookie_index].name == "cookie");

/// A shorter one could be guessed.
constexpr std::size_t shortest_indexed_cookie = 20;

/// The first entry of that name, or zero.
std::size_t static_index_of(std::string_view name) noexcept {
  for (std::size_t index = 1; index < static_table.size(); ++index) {
    if (equals_ignoring_case(static_table[index].name, name)) return index;
  }
  return 0;
}

/// `first` has the bits above the `prefix_size` that the value begins in.
void write_integer(Buffer& out, std::uint8_t first, unsigned prefix_size, std::size_t value) {
  const std::size_t prefix_max = (std::size_t{1} << prefix_size) - 1;
  out.write<std::uint8_t>(static_cast<std::uint8_t>(first | std::min(value, prefix_max)));
  if (value >= prefix_max) out.write_varint(value - prefix_max);
}

void write_index(Buffer& out, std::size_t index) { write_integer(out, 0x80, 7, index); }

void write_string(Buffer& out, std::string_view text) {
  const std::size_t size = huffman_size(text);
  write_integer(out, size < text.size() ? 0x80 : 0, 7, size);
  size < text.size() ? write_huffman(out, text) : void(out.write(text));
}

void write_name(Buffer& out, std::string_view name) {
  Buffer lower(name.size());
  for (const char c : name) lower.write<char>(to_lower(c));
  write_string(out, lower.view());
}

char tag_of(const http::Field& field) noexcept {
  const auto [name, value] = field;
  std::size_t hash = name.size() * 31 + value.size() * 7 + static_cast<unsigned char>(name.back());
  if (!value.empty()) {
    hash += static_cast<unsigned char>(value[value.size() / 2]) * 3U +
            static_cast<unsigned char>(value.back());
  }
  return static_cast<char>(hash);
}

}  // namespace

void FieldEncoder::set_table_limit(std::uint32_t limit) noexcept {
  const std::size_t capacity = std::min<std::size_t>(limit, first_capacity);
  if (capacity == capacity_) return;
  capacity_ = capacity;
  lowest_untold_ = std::min(capacity, lowest_untold_.value_or(capacity));
  shrink_to(capacity);
}

void FieldEncoder::encode(std::span<const http::Field> fields, Buffer& out) {
  if (const std::optional<std::size_t> lowest = std::exchange(lowest_untold_, {})) {
    if (*lowest < capacity_) write_integer(out, 0x20, 5, *lowest);
    write_integer(out, 0x20, 5, capacity_);
  }
  for (const http::Field& field : fields) {
    // Nearly every response has these two, and the dynamic table has neither.
    if (is_literally(field.name, ":status") && is_literally(field.value, "200")) {
      write_index(out, status_200_index);
    } else if (is_literally(field.name, "content-length")) {
      write_integer(out, 0x00, 4, content_length_index);
      write_string(out, field.value);
    } else if (const std::size_t index = find(field)) {
      write_index(out, index);
    } else {
      encode_new(field, out);
    }
  }
}

[[gnu::noinline]] void FieldEncoder::encode_new(const http::Field& field, Buffer& out) {
  const std::size_t known = static_index_of(field.name);
  for (std::size_t index = known; known != 0 && index < first_dynamic_index &&
                                  static_table[index].name == static_table[known].name;
       ++index) {
    if (static_table[index].value == field.value) return write_index(out, index);
  }

  Literal literal = static_table[known].literal;
  if (known == cookie_index && field.value.size() < shortest_indexed_cookie) {
    literal = Literal::never_indexed;
  } else if (literal == Literal::indexed && weight_of(field) > capacity_ / 4 * 3) {
    literal = Literal::unindexed;
  }
  const std::size_t name_index = known != 0 ? known : find_name(field.name);
  if (literal == Literal::indexed) {
    write_integer(out, 0x40, 6, name_index);
    insert(field);
  } else {
    write_integer(out, literal == Literal::never_indexed ? 0x10 : 0x00, 4, name_index);
  }
  if (name_index == 0) write_name(out, field.name);
  write_string(out, field.value);
}

http::Field FieldEncoder::field_at(std::size_t place) const noexcept {
  const Entry& entry = entries_[place];
  const char* const name = text_.data() + text_.size() - (appended_ - entry.position);
  return {.name = {name, entry.name_size}, .value = {name + entry.name_size, entry.value_size}};
}

std::size_t FieldEncoder::find(const http::Field& field) const noexcept {
  const std::string_view tags = tags_;
  const char tag = tag_of(field);
  for (std::size_t place = tags.find(tag); place != std::string_view::npos;
       place = tags.find(tag, place + 1)) {
    if (field_at(place) == field) return first_dynamic_index + place;
  }
  return 0;
}

std::size_t FieldEncoder::find_name(std::string_view name) const noexcept {
  for (std::size_t place = 0; place < entries_.size(); ++place) {
    if (field_at(place).name == name) return first_dynamic_index + place;
  }
  return 0;
}

void FieldEncoder::insert(const http::Field& field) {
  shrink_to(capacity_ - weight_of(field));
  entries_.insert(entries_.begin(), {.position = appended_,
                                     .name_size = static_cast<std::uint32_t>(field.name.size()),
                                     .value_size = static_cast<std::uint32_t>(field.value.size())});
  tags_.insert(tags_.begin(), tag_of(field));
  text_.append(field.name).append(field.value);
  appended_ += field.name.size() + field.value.size();
  size_ += weight_of(field);
}

void FieldEncoder::shrink_to(std::size_t size) noexcept {
  std::size_t dropped = 0;
  while (size_ > size) {
    const http::Field oldest = field_at(entries_.size() - 1);
    dropped += oldest.name.size() + oldest.value.size();
    size_ -= weight_of(oldest);
    entries_.pop_back();
    tags_.pop_back();
  }
  text_.erase(text_.begin(), text_.begin() + static_cast<std::ptrdiff_t>(dropped));
}

}  // namespace seine::http2::detail
