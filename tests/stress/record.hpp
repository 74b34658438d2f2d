#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <seine/seine.hpp>

namespace seine::test::stress {

/// What actors write. On the wire it is followed by a filling that depends on the stamp.
struct Record {
  /// The number of a record that belongs to no lane, such as a broadcast.
  static constexpr std::uint32_t unnumbered = UINT32_MAX;
  static constexpr std::size_t max_filling = std::size_t{48} << 10;

  std::uint8_t actor = 0;
  /// Grows with all that the actor writes, to whichever channel.
  std::uint32_t stamp = 0;
  /// Counts what the actor writes to this channel.
  std::uint32_t number = unnumbered;
  std::uint32_t filling = 0;

  [[nodiscard]] Bytes encode() const {
    Buffer buffer;
    buffer.write<std::uint8_t>(actor).write<std::uint32_t>(stamp).write<std::uint32_t>(number);
    return buffer.write<std::uint32_t>(filling).write(expected_filling()).freeze();
  }

  /// Nothing unless it is whole.
  static std::optional<Record> decode(Bytes bytes) {
    if (bytes.size() < 13) return std::nullopt;
    const Record record{.actor = bytes.read<std::uint8_t>(),
                        .stamp = bytes.read<std::uint32_t>(),
                        .number = bytes.read<std::uint32_t>(),
                        .filling = bytes.read<std::uint32_t>()};
    if (bytes != record.expected_filling()) return std::nullopt;
    return record;
  }

 private:
  static constexpr std::size_t period = 251;

  [[nodiscard]] std::string_view expected_filling() const {
    static const std::string pattern = [] {
      std::string text(max_filling + period, '\0');
      for (std::size_t i = 0; i < text.size(); ++i) text[i] = static_cast<char>(i % period);
      return text;
    }();
    return std::string_view(pattern).substr((stamp + actor * 41U) % period, filling);
  }
};

}  // namespace seine::test::stress
