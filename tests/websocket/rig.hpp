#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <seine/testing/embedded_channel.hpp>
#include <seine/websocket/message.hpp>

#include "support/backend_test.hpp"
#include "websocket/connection.hpp"

namespace seine::test {

namespace ws = websocket;
using namespace std::chrono_literals;
using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using ws::detail::Side;

// The parts of a frame's first byte.
constexpr int fin = 0x80;
constexpr int rsv1 = 0x40;
constexpr int text_frame = 1;
constexpr int binary_frame = 2;
constexpr int close_frame = fin | 8;
constexpr int ping_frame = fin | 9;
constexpr int pong_frame = fin | 10;

inline Bytes bytes(std::string_view text) { return Bytes::copy_of(text); }

inline std::string big_endian(std::uint64_t value, int width) {
  std::string text;
  while (width-- > 0) text += static_cast<char>(value >> (8 * width));
  return text;
}

inline std::string xor_with(std::string_view key, std::string_view text) {
  std::string result(text);
  for (std::size_t i = 0; i < text.size(); ++i) result[i] ^= key[i % 4];
  return result;
}

/// A frame as a server sends it or, with a key, as a client does.
inline std::string plain(int first, std::string_view payload = "", std::string_view key = "") {
  const std::size_t size = payload.size();
  std::string length = size < 126     ? big_endian(size, 1)
                       : size < 65536 ? '\x7e' + big_endian(size, 2)
                                      : '\x7f' + big_endian(size, 8);
  if (key.empty()) return static_cast<char>(first) + length + std::string(payload);
  length[0] |= '\x80';
  return static_cast<char>(first) + length + std::string(key) + xor_with(key, payload);
}

inline std::string masked(int first, std::string_view payload = "") {
  return plain(first, payload, "\x37\xfa\x21\x3d");
}

inline std::string code(std::uint64_t value) { return big_endian(value, 2); }

/// Takes a client's frame of under 126 bytes off `wire`, and gives it as a server would send it.
inline std::string unmask_next(std::string& wire) {
  const std::size_t size = wire.at(1) & 0x7f;
  const std::string payload = xor_with(wire.substr(2, 4), wire.substr(6, size));
  const std::string frame = plain(wire[0], payload);
  wire.erase(0, 6 + size);
  return frame;
}

/// What the application has seen.
struct Seen {
  std::vector<std::string> events;
  std::vector<Error> errors;
  std::optional<ws::Opened> opened;
  std::optional<ws::Closed> closed;
};

class Recorder : public InboundHandler<ws::Text, ws::Binary> {
 public:
  explicit Recorder(Seen& seen) : seen_(seen) {}

  void channel_read(Context&, ws::Text text) override { note("text ", text.data); }
  void channel_read(Context&, ws::Binary binary) override { note("binary ", binary.data); }
  void exception_caught(Context&, const Error& error) override { seen_.errors.push_back(error); }

  void user_event_triggered(Context& ctx, Message event) override {
    if (const auto* ping = event.get_if<ws::Ping>()) note("ping ", ping->data);
    if (const auto* pong = event.get_if<ws::Pong>()) note("pong ", pong->data);
    if (const auto* opened = event.get_if<ws::Opened>()) {
      seen_.opened = *opened;
      seen_.events.emplace_back("opened");
    }
    if (const auto* closed = event.get_if<ws::Closed>()) {
      seen_.closed = *closed;
      seen_.events.push_back("closed " + std::to_string(closed->code));
    }
    ctx.fire_user_event_triggered(std::move(event));
  }

 private:
  void note(const char* kind, const Bytes& data) {
    seen_.events.push_back(kind + std::string(data.view()));
  }

  Seen& seen_;
};

struct Echo : InboundHandler<ws::Text, ws::Binary> {
  void channel_read(Context& ctx, ws::Text text) override { ctx.write(std::move(text)); }
  void channel_read(Context& ctx, ws::Binary binary) override { ctx.write(std::move(binary)); }
};

/// A channel in memory, whose pipeline ends with a `Recorder`.
struct Rig : Seen {
  explicit Rig(const Initializer& initializer, const ChannelOptions& options = {})
      : channel(
            [&](Pipeline& pipeline) {
              initializer(pipeline);
              pipeline.add_last<Recorder>(static_cast<Seen&>(*this));
            },
            options) {
    channel.run_pending_tasks();
  }

  /// One whose handshake is over.
  explicit Rig(Side side, const ws::ConnectionOptions& agreed = {},
               const ChannelOptions& options = {})
      : Rig([&](Pipeline& p) { p.add_last<ws::detail::Connection>(side, agreed); }, options) {}

  void receive(std::string_view wire) { channel.write_inbound(bytes(wire)); }
  std::string sent() { return std::string(channel.read_outbound_bytes().view()); }
  [[nodiscard]] bool is_open() const { return channel.channel().is_open(); }

  Future<void> write(Message message) {
    Promise<void> promise(channel.loop());
    Future<void> future = promise.future();
    channel.write_outbound(std::move(message), std::move(promise));
    return future;
  }

  /// Why `message` is refused.
  Error refusal_of(Message message) {
    return error_of([&] { write(std::move(message)).get(); });
  }

  EmbeddedChannel channel;
};

}  // namespace seine::test
