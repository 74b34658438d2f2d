#include "seine/http/headers.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "fields.hpp"
#include "scan.hpp"
#include "seine/base/error.hpp"
#include "seine/base/text.hpp"
#include "seine/buffer/buffer.hpp"
#include "seine/buffer/copy.hpp"

namespace seine::http {
namespace {

/// The colon, the space and the CRLF.
constexpr std::size_t line_overhead = 4;

/// One field that is added is seldom the last.
constexpr std::size_t first_room = 128;

[[noreturn, gnu::cold]] void refuse(const Field& field) {
  // Not the value, which may be a secret.
  Error(Errc::invalid_argument,
        is_token(field.name)
            ? "the value of the HTTP field " + quote(field.name) + " has a control character"
            : "the HTTP field name " + quote(field.name) + " is not a token")
      .raise();
}

[[gnu::noinline]] void check(const Field& field) {
  if (!is_token(field.name) || detail::has_control(field.value)) refuse(field);
}

/// Never without memory, for which the static analyser would report writes through null.
Buffer buffer_for(std::size_t size) { return Buffer(std::max(size, line_overhead)); }

std::size_t line_size(const Field& field) noexcept {
  return field.name.size() + field.value.size() + line_overhead;
}

/// Copies `text`, and gives what `flag` says of its characters.
template <class Flag>
[[gnu::always_inline]] inline detail::LaneFlags copy_flagged(std::byte* to, std::string_view text,
                                                             Flag flag) noexcept {
  const auto* from = reinterpret_cast<const std::byte*>(text.data());
  const auto copy = [&] { copy_bytes(to, from, text.size()); };
  // Apart, so that in each case one test of the size serves both the look and the copy.
  if (text.size() >= 8 && text.size() < detail::lane_count) {
    const detail::Lanes lanes = detail::sample(text);
    return copy(), flag(lanes);
  }
  if (text.size() >= 4 && text.size() < 8) {
    const detail::Lanes lanes = detail::sample(text);
    return copy(), flag(lanes);
  }
  copy();
  return detail::flags_any(text, flag) ? ~detail::LaneFlags{} : detail::LaneFlags{};
}

/// Writes the `line_size` bytes of its line, and says whether it is sure to be valid.
[[gnu::always_inline]] inline bool put(std::byte* line, Field field) noexcept {
  std::byte* const value = line + field.name.size() + 2;
  const detail::LaneFlags doubts = copy_flagged(line, field.name, detail::unusual_in) |
                                   copy_flagged(value, field.value, detail::unprintable_in);
  std::memcpy(value - 2, ": ", 2);
  std::memcpy(value + field.value.size(), "\r\n", 2);
  return !detail::is_any(doubts) && !field.name.empty();
}

bool lies_in(std::string_view text, const Bytes& bytes) noexcept {
  const auto address = [](const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
  };
  return address(text.data()) - address(bytes.data()) < bytes.size();
}

/// Takes the first line off `lines`, with its CRLF.
std::string_view take_line(std::string_view& lines) noexcept {
  const std::string_view line = lines.substr(0, lines.find('\n') + 1);
  lines.remove_prefix(line.size());
  return line;
}

/// The value in `line`, if the line is of that name.
std::optional<std::string_view> value_in(std::string_view line, std::string_view name) noexcept {
  if (line.size() <= name.size() || line[name.size()] != ':' ||
      !equals_ignoring_case(line.substr(0, name.size()), name) || name.contains(':')) {
    return std::nullopt;
  }
  return trim(line.substr(name.size() + 1, line.size() - name.size() - 3));
}

/// Apart, so that asking for a known name that is absent costs next to nothing.
[[gnu::noinline]] std::optional<std::string_view> first_value(std::string_view lines,
                                                              std::string_view name) noexcept {
  while (!lines.empty()) {
    if (const auto value = value_in(take_line(lines), name)) return value;
  }
  return std::nullopt;
}

template <class F>
void for_each_value(std::string_view lines, std::string_view name, F use) {
  while (!lines.empty()) {
    if (const auto value = value_in(take_line(lines), name)) use(*value);
  }
}

}  // namespace

bool is_token(std::string_view text) noexcept {
  if (text.empty()) return false;
  return !detail::flags_any(text, detail::unusual_in) ||
         detail::span_of(text, detail::token_characters) == text.size();
}

Field Headers::Iterator::operator*() const noexcept {
  const std::size_t colon = rest_.find(':');
  return {.name = {rest_.data(), colon},
          .value = trim({rest_.data() + colon + 1, line_size_ - colon - 3})};
}

Headers::Iterator& Headers::Iterator::operator++() noexcept {
  return *this = Iterator({rest_.data() + line_size_, rest_.size() - line_size_});
}

[[gnu::flatten]] Headers::Headers(std::initializer_list<Field> fields) {
  std::size_t size = 0;
  for (const Field& field : fields) size += line_size(field);
  Buffer lines = buffer_for(size);
  std::byte* line = lines.prepare(size).data();
  lines.commit(size);
  lines_ = lines.freeze();
  for (const Field& field : fields) {
    if (!put(line, field)) check(field);
    line += line_size(field);
    known_ |= detail::classify(field.name);
  }
}

std::optional<std::string_view> Headers::get(std::string_view name) const noexcept {
  if ((detail::classify(name) & ~known_) != 0) return std::nullopt;
  return first_value(lines_.view(), name);
}

std::vector<std::string_view> Headers::get_all(std::string_view name) const {
  std::vector<std::string_view> values;
  for_each_value(lines_.view(), name, [&](std::string_view value) { values.push_back(value); });
  return values;
}

std::vector<std::string_view> Headers::get_list(std::string_view name) const {
  std::vector<std::string_view> elements;
  for_each_value(lines_.view(), name, [&](std::string_view value) {
    detail::for_each_element(value, [&](std::string_view element) { elements.push_back(element); });
  });
  return elements;
}

bool Headers::has_token(std::string_view name, std::string_view token) const noexcept {
  if ((detail::classify(name) & ~known_) != 0) return false;
  bool found = false;
  for_each_value(lines_.view(), name, [&](std::string_view value) {
    detail::for_each_element(
        value, [&](std::string_view element) { found |= equals_ignoring_case(element, token); });
  });
  return found;
}

[[gnu::flatten]] Headers& Headers::add(std::string_view name, std::string_view value) {
  const Field field{.name = name, .value = value};
  if (name.empty() || detail::flags_any(name, detail::unusual_in) ||
      detail::flags_any(value, detail::unprintable_in)) {
    check(field);
  }
  // One that has been moved from still has its bits.
  known_ = (empty() ? 0 : known_) | detail::classify(name);
  const std::size_t size = line_size(field);
  // A field that is a view of the old lines keeps them until the end.
  const Bytes viewed = lies_in(name, lines_) || lies_in(value, lines_) ? lines_ : Bytes();
  Buffer lines =
      lines_.empty() ? buffer_for(std::max(size, first_room)) : Buffer(std::move(lines_), size);
  put(lines.prepare(size).data(), field);
  lines.commit(size);
  lines_ = lines.freeze();
  return *this;
}

Headers& Headers::set(std::string_view name, std::string_view value) {
  // The old lines stay until the end, since the field may be a view of them.
  Headers changed = *this;
  return *this = std::move(changed.remove(name).add(name, value));
}

Headers& Headers::remove(std::string_view name) {
  if (!contains(name)) return *this;
  Buffer kept = buffer_for(lines_.size());
  for (std::string_view lines = lines_.view(); !lines.empty();) {
    if (const std::string_view line = take_line(lines); !value_in(line, name)) kept.write(line);
  }
  known_ &= ~std::uint32_t{detail::classify(name)};
  lines_ = kept.freeze();
  return *this;
}

bool Headers::operator==(const Headers& other) const noexcept {
  return std::ranges::equal(*this, other, [](const Field& left, const Field& right) {
    return equals_ignoring_case(left.name, right.name) && left.value == right.value;
  });
}

}  // namespace seine::http
