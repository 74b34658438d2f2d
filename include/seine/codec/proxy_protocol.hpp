#pragma once

#include <cstddef>

#include "seine/codec/decoder.hpp"
#include "seine/codec/proxy_header.hpp"

namespace seine {

/// The options of a `ProxyProtocolDecoder`.
struct ProxyProtocolDecoderOptions {
  /// The most bytes in a header. At least 107, which is version 1's own limit.
  std::size_t max_size = 4096;
  /// How long the whole header may take, or zero for no limit. A `ReadPause` restarts it.
  Duration timeout = std::chrono::seconds(5);
};

/// Reads the PROXY header, of either version, that a connection must begin with. Add it first.
///
///     pipeline.add_last<ProxyProtocolDecoder>();
///     pipeline.add_last<LineDecoder>();
///
/// It stores the `ProxyHeader` under `proxy_header_key` and fires it as a user event. Then it
/// removes itself and passes on what followed, unless a handler has closed the channel. Whoever can
/// connect can claim any address, so let only your proxies do that.
///
/// It raises `Errc::malformed_input`, `frame_too_long`, `truncated_frame` or `read_timeout`, and
/// closes the channel even if a handler takes the error. The constructor throws
/// `Errc::invalid_option`. Loop-only. Its pipeline owns it.
class ProxyProtocolDecoder final : public Decoder {
 public:
  using Emits = Types<Bytes>;                   ///< What follows the header.
  using Options = ProxyProtocolDecoderOptions;  ///< Its options.

  /// Its `timeout` runs from when it is on an active channel.
  explicit ProxyProtocolDecoder(const Options& options = {});

  void handler_added(Context& ctx) override;
  void channel_active(Context& ctx) override;

 private:
  enum class State { reading, announced, refused };

  void decode(Context& ctx, Bytes& input) override;
  void decode_last(Context& ctx, Bytes& input) override;
  void read_header(Context& ctx, Bytes& input);
  void start_deadline(Context& ctx);
  void expire(Context& ctx);
  void refuse(Context& ctx, const Error& error);

  Options options_;
  State state_ = State::reading;
  Timer deadline_;
};

/// Sends a PROXY header ahead of all else on a connection to an upstream, and removes itself. Add
/// it first.
///
///     upstream.add_last<ProxyProtocolEncoder>(
///         ProxyHeader{.source = client.remote_address(), .destination = client.local_address()});
///
/// The constructor throws the error of `ProxyHeader::encode`. Loop-only. Its pipeline owns it.
class ProxyProtocolEncoder final : public OutboundHandler<Message> {
 public:
  using Emits = Types<>;  ///< No message of its own.

  /// Encodes `header` at once, and sends it when the channel is active.
  explicit ProxyProtocolEncoder(const ProxyHeader& header);

  void handler_added(Context& ctx) override;
  void channel_active(Context& ctx) override;
  void write(Context& ctx, Message message, Completion&& done) override;
  void shutdown_output(Context& ctx, Completion&& done) override;
  void close(Context& ctx, Completion&& done) override;

 private:
  void send(Context& ctx);
  void send_if_connected(Context& ctx);

  Bytes header_;
  bool written_ = false;
};

}  // namespace seine
