#include "fuzz/harness/samples.hpp"

#include <fstream>
#include <stdexcept>

#include "fuzz/harness/input.hpp"

namespace seine::fuzz {
namespace {

/// Up to the end, or to the `\)` that closes the current group.
std::string unescape(std::string_view& text) {
  std::string bytes;
  while (!text.empty() && !take_prefix(text, "\\)")) {
    if (take_prefix(text, "\\r")) {
      bytes += '\r';
    } else if (take_prefix(text, "\\n")) {
      bytes += '\n';
    } else if (take_prefix(text, "\\x")) {
      bytes += static_cast<char>(std::stoi(std::string(text.substr(0, 2)), nullptr, 16));
      text = text.substr(2);
    } else if (text.size() > 2 && text[0] == '\\' && text[1] != '\\' && text[2] == '(') {
      const int width = text[1] - '0';
      text.remove_prefix(3);
      const std::string group = unescape(text);
      for (int i = width - 1; i >= 0; --i) bytes += static_cast<char>(group.size() >> (8 * i));
      bytes += group;
    } else {
      if (take_prefix(text, "\\") && !text.starts_with('\\')) {
        throw std::runtime_error("a sample has an unknown escape before: " + std::string(text));
      }
      bytes += text.front();
      text.remove_prefix(1);
    }
  }
  return bytes;
}

void read_samples(const std::string& path, bool are_accepted, std::vector<Sample>& samples) {
  const std::size_t before = samples.size();
  std::ifstream file(path);
  std::string paragraph;
  int start = 0;
  for (int number = 1; file; ++number) {
    std::string line;
    std::getline(file, line);
    if (line.starts_with('#')) continue;
    if (!line.empty()) {
      if (paragraph.empty()) start = number;
      paragraph += line + '\n';
    } else if (!paragraph.empty()) {
      samples.push_back({.place = path + ':' + std::to_string(start),
                         .bytes = from_sample(paragraph),
                         .is_accepted = are_accepted});
      paragraph.clear();
    }
  }
  if (samples.size() == before) throw std::runtime_error(path + " has no samples");
}

}  // namespace

std::vector<Sample> samples_of(std::string_view target) {
  const std::string folder = SEINE_SAMPLES_DIR "/" + std::string(target);
  std::vector<Sample> samples;
  read_samples(folder + "/accepted.txt", true, samples);
  read_samples(folder + "/refused.txt", false, samples);
  return samples;
}

std::string from_sample(std::string_view paragraph) {
  std::string joined = std::string(take_until(paragraph, "\n")) + "\\n";
  joined += replace_all(paragraph, "\n", "");
  std::string_view rest = joined;
  return unescape(rest);
}

std::string to_sample(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  bool is_first_line = true;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '\n') {
      // An empty line would end the paragraph, and a space alone chooses nothing either.
      text += !is_first_line ? "\\n\n" : text.empty() ? " \n" : "\n";
      is_first_line = false;
    } else if (c == '\r' || c == '\\') {
      text += c == '\r' ? "\\r" : "\\\\";
    } else if (byte < 0x20 || byte > 0x7e || (c == '#' && (text.empty() || text.back() == '\n'))) {
      text += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace seine::fuzz
