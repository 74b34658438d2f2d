// Raw frames, for a scripted peer in either role. It obeys no rule of the protocol by itself.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <seine/http2/error.hpp>

struct nghttp2_hd_deflater;
struct nghttp2_hd_inflater;

namespace seine::test::h2 {

using http2::ErrorCode;
using Fields = std::vector<std::pair<std::string, std::string>>;

enum class Type : std::uint8_t {
  data,
  headers,
  priority,
  rst_stream,
  settings,
  push_promise,
  ping,
  goaway,
  window_update,
  continuation,
};

enum class Setting : std::uint8_t {
  header_table_size = 1,
  enable_push,
  max_concurrent_streams,
  initial_window_size,
  max_frame_size,
  max_header_list_size,
};

constexpr std::uint8_t end_stream = 0x1;
constexpr std::uint8_t ack = 0x1;
constexpr std::uint8_t end_headers = 0x4;
constexpr std::uint8_t padded = 0x8;

constexpr std::size_t max_payload = 16384;
constexpr std::uint32_t max_window = 0x7fffffff;
inline const std::string preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

// Each gives the bytes to send.

std::string frame(Type type, std::uint8_t flags, std::uint32_t id, std::string_view payload = {});
/// As many frames as `body` needs. The last has the `flags`.
std::string data(std::uint32_t id, std::string_view body, std::uint8_t flags = 0);
std::string settings(std::initializer_list<std::pair<Setting, std::uint32_t>> entries = {});
std::string settings_ack();
std::string rst_stream(std::uint32_t id, ErrorCode code = ErrorCode::cancel);
std::string ping(std::string_view eight_bytes = "12345678", std::uint8_t flags = 0);
std::string goaway(std::uint32_t last_id, ErrorCode code = ErrorCode::no_error,
                   std::string_view why = {});
std::string window_update(std::uint32_t id, std::uint32_t amount);
std::string priority(std::uint32_t id);

/// The pseudo-fields of a request to the host `h`, or of a response, and then `more`.
Fields request(const std::string& method, const std::string& path, const Fields& more = {});
Fields response(int status, const Fields& more = {});

/// One that was received. A HEADERS stands for its CONTINUATION frames too.
struct Frame {
  Type type;
  std::uint8_t flags;
  std::uint32_t id;
  std::string payload;
  Fields fields = {};

  [[nodiscard]] bool has(std::uint8_t flag) const noexcept { return (flags & flag) != 0; }
  /// The 32 bits at `offset`, such as a window's increment or a GOAWAY's last stream.
  [[nodiscard]] std::uint32_t number(std::size_t offset = 0) const;
  /// Of a RST_STREAM or a GOAWAY.
  [[nodiscard]] ErrorCode code() const;
  /// Empty if there is none.
  [[nodiscard]] std::string field(std::string_view name) const;
};

using Frames = std::vector<Frame>;

/// Such as `HEADERS 1 :status=200, DATA 1 hi end, RST 3 CANCEL, WINDOW 0 +9, GOAWAY 3 NO_ERROR,
/// SETTINGS 3=100, SETTINGS ack, PING ack`. More than 40 bytes of DATA show as `[41]`.
std::string text_of(const Frames& frames);

/// The DATA of one stream, joined.
std::string body_of(const Frames& frames, std::uint32_t id);

/// Holds HPACK's tables for one end of a connection, so send the blocks in the order that they were
/// made. Within one expression, C++ leaves that order open.
class FramePeer {
 public:
  FramePeer();

  std::string block(const Fields& fields);

  /// A HEADERS, and as many CONTINUATION frames as it needs.
  std::string headers(std::uint32_t id, const Fields& fields, std::uint8_t flags = 0);

  /// The frames that `input` completes. It skips a client's preface, and throws at a bad block.
  Frames parse(std::string_view input);

 private:
  Fields decode(std::string_view block);

  std::unique_ptr<nghttp2_hd_deflater, void (*)(nghttp2_hd_deflater*)> deflater_;
  std::unique_ptr<nghttp2_hd_inflater, void (*)(nghttp2_hd_inflater*)> inflater_;
  std::string input_;
  Frame unfinished_{};
};

}  // namespace seine::test::h2
