#pragma once

#include <cstdint>
#include <memory>

#include "deflate.hpp"
#include "frame.hpp"
#include "seine/channel/context.hpp"
#include "seine/websocket/message.hpp"
#include "utf8.hpp"

namespace seine::websocket::detail {

/// Turns messages into frames, and writes them. One that it or the channel refuses changes nothing.
class Writer {
 public:
  Writer(Side side, const ConnectionOptions& agreed);

  void write_message(Context& ctx, Opcode kind, Bytes data, Completion&& done);
  void write_fragment(Context& ctx, Fragment part, Completion&& done);
  void write_control(Context& ctx, Opcode opcode, Bytes payload, Completion&& done) const;

 private:
  void undo_if_refused(Context& ctx, Completion& done);
  void write_frame(Context& ctx, std::uint8_t first, Bytes payload, Completion&& done) const;

  std::unique_ptr<Deflater> deflater_;
  bool masks_;
  /// Of the message whose fragments are being written, or else `continuation`.
  Opcode kind_ = Opcode::continuation;
  Utf8Validator utf8_;
  /// How many frames have passed `undo_if_refused`, without those that were undone.
  std::uint64_t undoable_ = 0;
};

/// The payload of a Close frame, or why there can be no such frame.
Result<Bytes> encode_close(const Close& close);

}  // namespace seine::websocket::detail
