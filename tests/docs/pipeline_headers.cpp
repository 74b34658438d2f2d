// Contexts for the examples in the headers of base, buffer, channel, codec, handler and compress.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <fstream>
#include <iostream>

#include "context.hpp"

using namespace seine;
using namespace std::chrono_literals;

namespace base_headers {
struct Log {
  void add(int number);
};
void retry();

void address_example() {
#include "snippets/seine/base/address/Address.inc"
}
void callback_example() {
#include "snippets/seine/base/callback/Callback.inc"
}
void running_callback_example(Runnable& on_expiry) {
  using namespace seine::detail;
#include "snippets/seine/base/detail/activity/RunningCallback.inc"
}
void endpoint_example() {
#include "snippets/seine/base/endpoint/Endpoint.inc"
}
void error_example(const Error& error) {
#include "snippets/seine/base/error/Error.inc"
}
}  // namespace base_headers

namespace buffer_headers {
void send(Bytes piece);
void handle(Bytes record);

void buffer_example(Context& ctx) {
#include "snippets/seine/buffer/buffer/Buffer.inc"
}
void byte_queue_example(ByteQueue& queue, Bytes data) {
#include "snippets/seine/buffer/byte_queue/ByteQueue.inc"
}
void bytes_example(Bytes& input) {
#include "snippets/seine/buffer/bytes/Bytes.inc"
}
void slice_batch_example(Bytes& input) {
#include "snippets/seine/buffer/bytes/SliceBatch.inc"
}
}  // namespace buffer_headers

namespace channel_headers {
struct Reply {};
struct Database {};
struct Session : Handler {
  explicit Session(Database& database);
};
Bytes answer(const Bytes& question);
Reply work();

void attribute_key_example(Context& ctx) {
#include "snippets/seine/channel/attribute_key/AttributeKey.inc"
}
void channel_example(const Channel& channel) {
#include "snippets/seine/channel/channel/Channel.inc"
}
void channel_driver_example(const EventLoop& loop, const Initializer& fill) {
#include "snippets/seine/channel/channel_driver/ChannelDriver.inc"
}
void socket_hook_example(Bootstrap& bootstrap) {
#include "snippets/seine/channel/channel_factory/SocketHook.inc"
}
void channel_group_example(Context& ctx, const ChannelGroup& room, Bytes line) {
#include "snippets/seine/channel/channel_group/ChannelGroup.inc"
}
class Forwarder {
  void channel_link_example(Context& ctx, const Channel& sink, Bytes data) {
#include "snippets/seine/channel/channel_link/ChannelLink.inc"
  }
  ChannelLink link_;
};
void completion_example(Context& ctx, Bytes reply) {
#include "snippets/seine/channel/completion/Completion.inc"
}
struct Answerer : InboundHandler<Datagram> {
#include "snippets/seine/channel/datagram/Datagram.inc"
};
void join_group_example(const DatagramBootstrap& bootstrap) {
#include "snippets/seine/channel/datagram/join_group.inc"
}
void descriptors_example(Context& ctx, Descriptors descriptors) {
#include "snippets/seine/channel/events/Descriptors.inc"
}
void file_region_example(Context& ctx) {
#include "snippets/seine/channel/file_region/FileRegion.inc"
}
#include "snippets/seine/channel/handler/InboundHandler.inc"
#include "snippets/seine/channel/handler/OutboundHandler.inc"
void message_example(Context& ctx, Message event) {
#include "snippets/seine/channel/message/Message.inc"
}
void pipeline_example(Pipeline& pipeline, Database& database) {
#include "snippets/seine/channel/pipeline/Pipeline.inc"
}
void relay_example(Pipeline& client_pipeline) {
#include "snippets/seine/channel/relay/Relay.inc"
}
void read_pause_example(Context& ctx) {
#include "snippets/seine/channel/tokens/ReadPause.inc"
}
}  // namespace channel_headers

namespace decoder_header {
struct Reply {};

#include "snippets/seine/codec/decoder/Decoder.inc"
#include "snippets/seine/codec/decoder/Codec.inc"
struct RecordDecoder : Decoder {
  void decode(Context& ctx, Bytes& input) override {
#include "snippets/seine/codec/decoder/may_go_on.inc"
  }
};
}  // namespace decoder_header

namespace codec_headers {
void greet(Context& ctx, const std::optional<Address>& client);

void delimiter_decoder_example(Pipeline& pipeline) {
#include "snippets/seine/codec/delimiter/DelimiterDecoder.inc"
}
void fixed_length_decoder_example(Pipeline& pipeline) {
#include "snippets/seine/codec/fixed_length/FixedLengthDecoder.inc"
}
void length_field_decoder_example(Pipeline& pipeline) {
#include "snippets/seine/codec/length_field/LengthFieldDecoder.inc"
}
void length_field_encoder_example(Pipeline& pipeline) {
#include "snippets/seine/codec/length_field/LengthFieldEncoder.inc"
}
void line_decoder_example(Pipeline& pipeline) {
#include "snippets/seine/codec/line/LineDecoder.inc"
}
void line_encoder_example(Pipeline& pipeline) {
#include "snippets/seine/codec/line/LineEncoder.inc"
}
#include "snippets/seine/codec/message_codec/MessageDecoder.inc"
#include "snippets/seine/codec/message_codec/MessageEncoder.inc"
#include "snippets/seine/codec/message_codec/MessageCodec.inc"
void proxy_tlv_example(ProxyHeader& header) {
#include "snippets/seine/codec/proxy_header/ProxyTlv.inc"
}
void proxy_ssl_example(const ProxyHeader& header, std::optional<std::string_view>& user) {
#include "snippets/seine/codec/proxy_header/ProxySsl.inc"
}
void proxy_header_example(Context& ctx, Message event) {
#include "snippets/seine/codec/proxy_header/ProxyHeader.inc"
}
void proxy_protocol_decoder_example(Pipeline& pipeline) {
#include "snippets/seine/codec/proxy_protocol/ProxyProtocolDecoder.inc"
}
void proxy_protocol_encoder_example(Pipeline& upstream, const Channel& client) {
#include "snippets/seine/codec/proxy_protocol/ProxyProtocolEncoder.inc"
}
void varint_length_decoder_example(Pipeline& pipeline) {
#include "snippets/seine/codec/varint_length/VarintLengthDecoder.inc"
}
void varint_length_encoder_example(Pipeline& pipeline) {
#include "snippets/seine/codec/varint_length/VarintLengthEncoder.inc"
}
}  // namespace codec_headers

namespace handler_headers {
struct Rows {
  [[nodiscard]] bool done() const;
  Bytes next(std::size_t size);
  Bytes next_page();
};
Rows query();

Chunk chunk_example(Rows& rows) {
#include "snippets/seine/handler/chunked_source/Chunk.inc"
}
void chunked_source_example(Context& ctx) {
#include "snippets/seine/handler/chunked_source/ChunkedSource.inc"
}
void chunked_write_handler_example(Pipeline& pipeline, Context& ctx) {
#include "snippets/seine/handler/chunked_write/ChunkedWriteHandler.inc"
}
void connection_limit_example(ServerBootstrap& bootstrap) {
#include "snippets/seine/handler/connection_limit/ConnectionLimit.inc"
}
void hex_dump_example(const Bytes& data) {
#include "snippets/seine/handler/hex_dump/hex_dump.inc"
}
void idle_state_handler_example(Pipeline& pipeline) {
#include "snippets/seine/handler/idle_state/IdleStateHandler.inc"
}
void ip_filter_example(ServerBootstrap& bootstrap) {
#include "snippets/seine/handler/ip_filter/IpFilter.inc"
}
void proxied_ip_filter_handler_example(Pipeline& pipeline, const IpFilter& filter) {
#include "snippets/seine/handler/ip_filter/ProxiedIpFilterHandler.inc"
}
void logging_handler_example(Pipeline& pipeline) {
#include "snippets/seine/handler/logging/LoggingHandler.inc"
}
void subnet_example(const Channel& channel) {
#include "snippets/seine/handler/subnet/Subnet.inc"
}
void read_timeout_handler_example(Pipeline& pipeline) {
#include "snippets/seine/handler/timeout/ReadTimeoutHandler.inc"
}
void write_timeout_handler_example(Pipeline& pipeline) {
#include "snippets/seine/handler/timeout/WriteTimeoutHandler.inc"
}
void traffic_limiter_example(Pipeline& pipeline) {
#include "snippets/seine/handler/traffic_limiter/TrafficLimiter.inc"
}
void traffic_shaper_example(Pipeline& pipeline) {
#include "snippets/seine/handler/traffic_shaper/TrafficShaper.inc"
}
}  // namespace handler_headers

namespace compress_headers {
using namespace seine::compress;

void send(const Bytes& piece);
void use(const Bytes& piece);

void compressor_example(Bytes body) {
#include "snippets/seine/compress/compressor/Compressor.inc"
}
void decompressor_example(Bytes body) {
#include "snippets/seine/compress/decompressor/Decompressor.inc"
}
void compress_handler_example(Pipeline& pipeline) {
#include "snippets/seine/compress/handlers/CompressHandler.inc"
}
void decompress_handler_example(Pipeline& pipeline) {
#include "snippets/seine/compress/handlers/DecompressHandler.inc"
}
}  // namespace compress_headers
