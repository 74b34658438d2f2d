#include "reader.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <string>
#include <vector>

#include "scanner.hpp"
#include "seine/base/text.hpp"
#include "syntax.hpp"

namespace seine::redis::detail {
namespace {

struct Line {
  char mark;
  std::string_view text;
};

/// Walks through a message whose syntax is known to be right.
class Cursor {
 public:
  explicit Cursor(const Bytes& message) noexcept : rest_(message) {}

  Line line() {
    const std::string_view all = rest_.view();
    const std::size_t feed = all.find('\n');
    rest_.skip(feed + 1);
    return {all.front(), all.substr(1, feed - 2)};
  }

  Bytes string(Line header) {
    Bytes bytes = rest_.take(static_cast<std::size_t>(parse_length('$', header.text).count));
    rest_.skip(2);
    return bytes;
  }

  Value value() {
    Line first = line();
    if (first.mark != '|') return bare_value(first);
    std::vector<Value> attributes;
    for (; first.mark == '|'; first = line()) add_elements(first, attributes);
    return bare_value(first).with_attributes(std::move(attributes));
  }

 private:
  Value bare_value(Line first) {
    switch (first.mark) {
      case '+':
        return Value::simple_string(first.text);
      case '-':
        return Value::error(first.text);
      case ':':
        return Value::integer(parse_integer(first.text));
      case '#':
        return Value::boolean(first.text == "t");
      case ',':
        return Value::real(parse_real(first.text));
      case '(':
        return Value::big_number(first.text);
      case '$':
        if (first.text == "-1") return {};
        return Value::bulk_string(first.text == "?" ? streamed_string() : string(first));
      case '!':
        return Value::bulk_error(string(first).view());
      case '=': {
        const Bytes whole = string(first);
        return Value::verbatim_string(whole.view().substr(4), whole.view().substr(0, 3));
      }
      case '*':
        return first.text == "-1" ? Value::null_array() : Value::array(elements(first));
      case '%':
        return Value::map(elements(first));
      case '~':
        return Value::set(elements(first));
      case '>':
        return Value::push(elements(first));
      default:
        return {};
    }
  }

  Bytes streamed_string() {
    Buffer whole;
    for (Line part = line(); parse_length(';', part.text).count > 0; part = line()) {
      whole.write(string(part));
    }
    return whole.freeze();
  }

  std::vector<Value> elements(Line header) {
    std::vector<Value> all;
    add_elements(header, all);
    return all;
  }

  void add_elements(Line header, std::vector<Value>& all) {
    if (header.text == "?") {
      while (!rest_.view().starts_with('.')) all.push_back(value());
      line();
      return;
    }
    const std::size_t width = header.mark == '%' || header.mark == '|' ? 2 : 1;
    std::size_t left = width * static_cast<std::size_t>(parse_length('*', header.text).count);
    // An exact reserve for each of many attributes in a row would be quadratic.
    if (all.empty()) all.reserve(left);
    for (; left > 0; --left) all.push_back(value());
  }

  Bytes rest_;
};

constexpr std::string_view blanks = " \t\r\n";

/// Takes what follows a backslash within double quotes off `text`, which is not empty.
char take_escape(std::string_view& text) {
  const char c = text.front();
  text.remove_prefix(1);
  unsigned char code = 0;
  if (c == 'x' && text.size() >= 2 &&
      std::from_chars(text.data(), text.data() + 2, code, 16).ptr == text.data() + 2) {
    text.remove_prefix(2);
    return static_cast<char>(code);
  }
  const std::size_t known = std::string_view("nrtba").find(c);
  return known == std::string_view::npos ? c : "\n\r\t\b\a"[known];
}

/// Takes a word off `text`, which starts with its opening quote and ends with an LF.
Bytes take_quoted(std::string_view& text) {
  const auto shown = [all = text] {
    return quote(all.substr(0, all.find_last_not_of(blanks) + 1));
  };
  const char mark = text.front();
  text.remove_prefix(1);
  std::string word;
  while (true) {
    if (text.size() < 2) refuse_syntax("unbalanced quotes in " + shown());
    const char c = text.front();
    text.remove_prefix(1);
    if (c == mark) break;
    word += c == '\\' && (mark == '"' || text.front() == mark) ? take_escape(text) : c;
  }
  if (!blanks.contains(text.front())) {
    refuse_syntax("no space follows the closing quote in " + shown());
  }
  return Bytes::copy_of(word);
}

Command read_inline_command(const Bytes& line, std::size_t max_elements) {
  Command command;
  std::string_view rest = line.view();
  while (true) {
    rest.remove_prefix(std::min(rest.find_first_not_of(blanks), rest.size()));
    if (rest.empty()) return command;
    if (command.words().size() == max_elements) {
      refuse_excess("too many elements", "max_elements", max_elements);
    }
    if (rest.front() == '"' || rest.front() == '\'') {
      command.add(take_quoted(rest));
    } else {
      const std::size_t length = rest.find_first_of(blanks);
      command.add(line.slice(line.size() - rest.size(), length));
      rest.remove_prefix(length);
    }
  }
}

bool is_line_ending(const char* at) noexcept { return std::memcmp(at, "\r\n", 2) == 0; }

/// Reads `mark`, one to nine digits and a CRLF, or gives false.
[[gnu::always_inline]] inline bool read_usual_length(const char*& at, const char* end, char mark,
                                                     std::size_t& length) noexcept {
  if (end - at < 4 || at[0] != mark || !is_digit(at[1])) return false;
  const char* const last = at + std::min<std::ptrdiff_t>(end - at - 2, 10);
  length = 0;
  for (++at; at < last && is_digit(*at); ++at) {
    length = length * 10 + static_cast<std::size_t>(*at - '0');
  }
  at += 2;
  return is_line_ending(at - 2);
}

}  // namespace

Value read_value(const Bytes& message) { return Cursor(message).value(); }

Command read_command(const Bytes& message, const CodecOptions& options) {
  if (!message.view().starts_with('*')) return read_inline_command(message, options.max_elements);
  Cursor cursor(message);
  Command command;
  for (auto left = parse_length('*', cursor.line().text).count; left > 0; --left) {
    command.add(cursor.string(cursor.line()));
  }
  return command;
}

std::size_t read_usual_command(const Bytes& input, const CodecOptions& options, Command& command) {
  const char* const begin = input.view().data();
  const char* const end = begin + std::min(input.size(), options.max_size);
  const char* at = begin;
  std::size_t count = 0;
  if (!read_usual_length(at, end, '*', count) || count == 0 || count > options.max_elements) {
    return 0;
  }
  for (; count > 0; --count) {
    std::size_t length = 0;
    if (!read_usual_length(at, end, '$', length) || length > options.max_bulk_length ||
        static_cast<std::size_t>(end - at) < length + 2 || !is_line_ending(at + length)) {
      return 0;
    }
    command.add(input.slice(static_cast<std::size_t>(at - begin), length));
    at += length + 2;
  }
  return static_cast<std::size_t>(at - begin);
}

}  // namespace seine::redis::detail
