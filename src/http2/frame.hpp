#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "seine/buffer/buffer.hpp"

/// The numbers of RFC 9113.
namespace seine::http2::detail {

constexpr std::string_view client_preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

constexpr std::size_t frame_header_size = 9;
/// Neither side's is raised: larger frames would only hold other streams up.
constexpr std::size_t max_frame_size = 16384;
constexpr std::int64_t first_window = 65535;
constexpr std::int64_t max_window = INT32_MAX;

enum class FrameType : std::uint8_t {
  data,
  headers,
  priority,
  reset,
  settings,
  push_promise,
  ping,
  goaway,
  window_update,
  continuation,
};

namespace flag {
constexpr std::uint8_t none = 0x00;
constexpr std::uint8_t ack = 0x01;
constexpr std::uint8_t end_stream = 0x01;
constexpr std::uint8_t end_headers = 0x04;
constexpr std::uint8_t padded = 0x08;
constexpr std::uint8_t priority = 0x20;
}  // namespace flag

enum class SettingName : std::uint16_t {
  header_table_size = 1,
  enable_push = 2,
  max_concurrent_streams = 3,
  initial_window_size = 4,
  largest_frame = 5,
  max_header_list_size = 6,
  enable_connect_protocol = 8,
  no_rfc7540_priorities = 9,
};

/// Consumes a stream's id or a window's increment, without the bit before it.
inline std::int32_t read_31_bits(Bytes& bytes) {
  return static_cast<std::int32_t>(bytes.read<std::uint32_t>() & INT32_MAX);
}

struct FrameHeader {
  static FrameHeader read(Bytes& bytes) {
    const auto first = bytes.read<std::uint32_t>();
    return {.length = first >> 8,
            .type = static_cast<FrameType>(first & 0xff),
            .flags = bytes.read<std::uint8_t>(),
            .id = read_31_bits(bytes)};
  }

  /// Puts it in the place that `out` has at `offset`.
  void set(Buffer& out, std::size_t offset) const {
    out.set<std::uint32_t>(offset,
                           static_cast<std::uint32_t>(length << 8) | std::to_underlying(type));
    out.set<std::uint8_t>(offset + 4, flags);
    out.set<std::int32_t>(offset + 5, id);
  }

  /// Makes room for `payload` bytes behind it, so that writing those cannot leave half a frame.
  Buffer& write(Buffer& out, std::size_t payload) const {
    out.reserve(frame_header_size + payload);
    out.commit(frame_header_size);
    set(out, out.size() - frame_header_size);
    return out;
  }

  Buffer& write(Buffer& out) const { return write(out, length); }

  [[nodiscard]] bool has(std::uint8_t bit) const noexcept { return (flags & bit) != 0; }

  std::size_t length = 0;
  FrameType type = FrameType::data;
  std::uint8_t flags = flag::none;
  std::int32_t id = 0;
};

}  // namespace seine::http2::detail
