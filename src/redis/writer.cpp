#include "writer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "syntax.hpp"

namespace seine::redis::detail {
namespace {

/// A longer string is queued by reference if it ends its message, as a value that is got, set or
/// published does. Any other is copied, so that a channel's cap sees one large message, not many.
constexpr std::size_t longest_copied = 1024;

/// Fills room that is known to be large enough.
class Encoder {
 public:
  /// It stops after the header of `left_out`.
  Encoder(std::span<std::byte> room, const Bytes* left_out) noexcept
      : begin_(reinterpret_cast<char*>(room.data())), at_(begin_), left_out_(left_out) {}

  [[nodiscard]] std::size_t size() const noexcept { return static_cast<std::size_t>(at_ - begin_); }

  void command(const Command& command) {
    number('*', command.words().size());
    for (const Bytes& word : command.words()) bulk_string(word);
  }

  void value(const Value& value, bool is_resp3) {
    if (is_resp3 && !value.attributes().empty()) aggregate('|', 2, value.attributes(), true);
    const std::string_view text = value.text().view();
    switch (value.type()) {
      case Type::null:
        return is_resp3 ? line('_', "") : line('$', "-1");
      case Type::null_array:
        return is_resp3 ? line('_', "") : line('*', "-1");
      case Type::simple_string:
        return line('+', text);
      case Type::error:
        return line('-', text);
      case Type::integer:
        return number(':', value.as_integer());
      case Type::bulk_string:
        return bulk_string(value.text());
      case Type::array:
        return aggregate('*', 1, value.elements(), is_resp3);
      case Type::boolean:
        if (is_resp3) return line('#', value.as_boolean() ? "t" : "f");
        return line(':', value.as_boolean() ? "1" : "0");
      case Type::real:
        return real(value.as_real(), is_resp3);
      case Type::big_number:
        return is_resp3 ? line('(', text) : string('$', text);
      case Type::bulk_error:
        return is_resp3 ? string('!', text) : line('-', text);
      case Type::verbatim_string:
        return is_resp3 ? verbatim_string(value.format(), text) : string('$', text);
      case Type::map:
        return aggregate(is_resp3 ? '%' : '*', is_resp3 ? 2 : 1, value.elements(), is_resp3);
      case Type::set:
        return aggregate(is_resp3 ? '~' : '*', 1, value.elements(), is_resp3);
      case Type::push:
        return aggregate(is_resp3 ? '>' : '*', 1, value.elements(), is_resp3);
    }
  }

 private:
  void put(std::string_view text) noexcept { at_ = std::ranges::copy(text, at_).out; }

  void end_line() noexcept {
    *at_++ = '\r';
    *at_++ = '\n';
  }

  void line(char mark, std::string_view text) noexcept {
    *at_++ = mark;
    at_ = copy_as_line(at_, text);
    end_line();
  }

  template <class Integer>
  void number(char mark, Integer value) noexcept {
    *at_++ = mark;
    at_ = std::to_chars(at_, at_ + 20, value).ptr;
    end_line();
  }

  void string(char mark, std::string_view text) noexcept {
    number(mark, text.size());
    put(text);
    end_line();
  }

  void bulk_string(const Bytes& bytes) noexcept {
    &bytes == left_out_ ? number('$', bytes.size()) : string('$', bytes.view());
  }

  void verbatim_string(std::string_view format, std::string_view text) noexcept {
    number('=', format.size() + 1 + text.size());
    put(format);
    *at_++ = ':';
    put(text);
    end_line();
  }

  void real(double value, bool is_resp3) noexcept {
    // The shortest text that reads back the same has at most 24 characters.
    std::array<char, 24> room{};
    std::string_view text = "nan";
    if (!std::isnan(value)) {
      text = {room.data(), std::to_chars(room.data(), room.data() + room.size(), value).ptr};
    }
    is_resp3 ? line(',', text) : string('$', text);
  }

  void aggregate(char mark, std::size_t width, std::span<const Value> elements, bool is_resp3) {
    number(mark, elements.size() / width);
    // Copies share their elements, so what is left out may also appear earlier.
    const Bytes* const left_out = std::exchange(left_out_, nullptr);
    for (const Value& element : elements) {
      if (mark != '|' && &element == &elements.back()) left_out_ = left_out;
      value(element, is_resp3);
    }
    left_out_ = left_out;
  }

  char* begin_;
  char* at_;
  const Bytes* left_out_;
};

/// `last` is the bulk string that the message ends with, if there is one.
template <class Encode>
void write_message(Context& ctx, std::size_t most, const Bytes* last, Encode encode,
                   Completion&& done) {
  if (last && last->size() <= longest_copied) last = nullptr;
  const auto fill = [&](std::span<std::byte> room) {
    Encoder encoder(room, last);
    encode(encoder);
    return encoder.size();
  };
  if (!last) return ctx.write_in_place(most, fill, std::move(done));
  ctx.write_in_place(most - last->size(), fill, done.split());
  ctx.write(*last, done.split());
  ctx.write(Bytes::from_static("\r\n"), std::move(done));
}

}  // namespace

void write_value(Context& ctx, const Value& value, Version version, Completion&& done) {
  const Value* last = &value;
  while (last->type() != Type::bulk_string && !last->elements().empty()) {
    last = &last->elements().back();
  }
  write_message(
      ctx, value.size(), last->type() == Type::bulk_string ? &last->text() : nullptr,
      [&](Encoder& encoder) { encoder.value(value, version == Version::resp3); }, std::move(done));
}

void write_command(Context& ctx, const Command& command, Completion&& done) {
  write_message(
      ctx, command.size(), &command.words().back(),
      [&](Encoder& encoder) { encoder.command(command); }, std::move(done));
}

}  // namespace seine::redis::detail
