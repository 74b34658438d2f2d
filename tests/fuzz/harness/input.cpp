#include "fuzz/harness/input.hpp"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>

namespace seine::fuzz {
namespace {

std::size_t live_copies = 0;

}  // namespace

Input::Input(std::string_view bytes) : payload_(bytes) {
  chunks_ = take_until(payload_, "\n");
  settings_ = take_until(chunks_, " ");
}

std::size_t Input::choose(std::size_t count) {
  if (settings_.empty()) return 0;
  const auto value = static_cast<std::uint8_t>(settings_.front() - '0');
  settings_.remove_prefix(1);
  return value % count;
}

Reads Input::cut(std::string_view bytes) const {
  Reads reads;
  while (!bytes.empty()) {
    const char chunk = chunks_.empty() ? 'a' : chunks_[reads.size() % chunks_.size()];
    const bool pauses = chunk >= 'A' && chunk <= 'Z';
    const char first = pauses ? 'A' : chunk >= 'a' && chunk <= 'z' ? 'a' : '\0';
    const std::size_t size = static_cast<std::uint8_t>(chunk - first) + 1U;
    reads.push_back({.bytes = bytes.substr(0, size), .pauses = pauses});
    bytes.remove_prefix(reads.back().bytes.size());
  }
  return reads;
}

Reads whole(std::string_view bytes) { return bytes.empty() ? Reads() : Reads{{.bytes = bytes}}; }

Bytes tracked_copy(std::string_view bytes) {
  std::vector<char> copy(bytes.begin(), bytes.end());
  const std::span memory = std::as_bytes(std::span(copy));
  ++live_copies;
  return Bytes::adopt(memory, [copy = std::move(copy)] { --live_copies; });
}

std::size_t tracked_copies() noexcept { return live_copies; }

std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + separator.size(), text.size()));
  return part;
}

bool take_prefix(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::string replace_file(std::string path, std::string_view contents) {
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  while (text.contains(from)) result.append(take_until(text, from)).append(to);
  return result.append(text);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

}  // namespace seine::fuzz
