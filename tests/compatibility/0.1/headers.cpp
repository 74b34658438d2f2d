// The path of each header that is not library-wide, with a name that it has to declare. Each comes
// before the headers that include it, which could otherwise stand in for it.

#include <seine/version.hpp>
static_assert(SEINE_VERSION_MAJOR > 0 || SEINE_VERSION_MINOR >= 1);
static_assert(SEINE_VERSION_PATCH >= 0);
#include <seine/base/error.hpp>
using seine::Error;
#include <seine/base/address.hpp>
using seine::Address;
#include <seine/base/callback.hpp>
using seine::Callback;
#include <seine/base/datagram_options.hpp>
using seine::DatagramOptions;
#include <seine/base/descriptor.hpp>
using seine::Descriptor;
#include <seine/base/endpoint.hpp>
using seine::Endpoint;
#include <seine/base/keyed_hash.hpp>
using seine::KeyedHash;
#include <seine/base/log.hpp>
using seine::log;
#include <seine/base/peer_credentials.hpp>
using seine::PeerCredentials;
#include <seine/base/socket_options.hpp>
using seine::SocketOptions;
#include <seine/base/time.hpp>
using seine::TimePoint;
#include <seine/base/text.hpp>
using seine::quote;
#include <seine/base/transport.hpp>
using seine::Transport;
#include <seine/buffer/byte_order.hpp>
using seine::ByteOrder;
#include <seine/buffer/bytes.hpp>
using seine::Bytes;
#include <seine/buffer/buffer.hpp>
using seine::Buffer;
#include <seine/buffer/byte_queue.hpp>
using seine::ByteQueue;
#include <seine/buffer/copy.hpp>
using seine::copy_bytes;
#include <seine/loop/future.hpp>
using seine::Future;
#include <seine/loop/loop_options.hpp>
using seine::LoopOptions;
#include <seine/loop/loop_stats.hpp>
using seine::LoopStats;
#include <seine/loop/watch.hpp>
using seine::Watch;
#include <seine/loop/event_loop.hpp>
using seine::EventLoop;
#include <seine/loop/offload_pool.hpp>
using seine::OffloadPool;
#include <seine/loop/watchdog.hpp>
using seine::Stall;
#include <seine/loop/event_loop_group.hpp>
using seine::EventLoopGroup;
#include <seine/loop/manual_loop.hpp>
using seine::ManualLoop;
#include <seine/loop/sharded.hpp>
using seine::Sharded;
#include <seine/loop/timer.hpp>
using seine::Timer;
#include <seine/channel/attribute_key.hpp>
using seine::AttributeKey;
#include <seine/channel/channel_options.hpp>
using seine::ChannelOptions;
#include <seine/channel/completion.hpp>
using seine::Completion;
#include <seine/channel/message.hpp>
using seine::Message;
#include <seine/channel/tokens.hpp>
using seine::ReadPause;
#include <seine/channel/channel.hpp>
using seine::Channel;
#include <seine/channel/handler.hpp>
using seine::Handler;
#include <seine/channel/invoker.hpp>
using seine::Invoker;
#include <seine/channel/context.hpp>
using seine::Context;
#include <seine/channel/pipeline.hpp>
using seine::Pipeline;
#include <seine/channel/channel_driver.hpp>
using seine::ChannelDriver;
#include <seine/channel/channel_factory.hpp>
using seine::ChannelFactory;
#include <seine/channel/channel_group.hpp>
using seine::ChannelGroup;
#include <seine/channel/channel_link.hpp>
using seine::ChannelLink;
#include <seine/channel/datagram.hpp>
using seine::Datagram;
#include <seine/channel/events.hpp>
using seine::InputShutdown;
#include <seine/channel/file_region.hpp>
using seine::FileRegion;
#include <seine/channel/relay.hpp>
using seine::Relay;
#include <seine/bootstrap/backoff.hpp>
using seine::Backoff;
#include <seine/bootstrap/loops.hpp>
using seine::Loops;
#include <seine/bootstrap/resolver.hpp>
using seine::Resolver;
#include <seine/bootstrap/bootstrap.hpp>
using seine::Bootstrap;
#include <seine/bootstrap/lease.hpp>
using seine::Lease;
#include <seine/bootstrap/connection_pool.hpp>
using seine::ConnectionPool;
#include <seine/bootstrap/datagram_bootstrap.hpp>
using seine::DatagramBootstrap;
#include <seine/bootstrap/pool_guard.hpp>
using seine::PoolGuard;
#include <seine/bootstrap/reconnector.hpp>
using seine::Reconnector;
#include <seine/bootstrap/server_bootstrap.hpp>
using seine::ServerBootstrap;
#include <seine/bootstrap/socket_activation.hpp>
using seine::ActivatedSocket;
#include <seine/codec/decoder.hpp>
using seine::Decoder;
#include <seine/codec/delimiter.hpp>
using seine::DelimiterDecoder;
#include <seine/codec/fixed_length.hpp>
using seine::FixedLengthDecoder;
#include <seine/codec/length_field.hpp>
using seine::LengthFieldDecoder;
#include <seine/codec/line.hpp>
using seine::LineDecoder;
#include <seine/codec/message_codec.hpp>
using seine::MessageCodec;
#include <seine/codec/proxy_header.hpp>
using seine::ProxyHeader;
#include <seine/codec/proxy_protocol.hpp>
using seine::ProxyProtocolDecoder;
#include <seine/codec/varint_length.hpp>
using seine::VarintLengthDecoder;
#include <seine/handler/chunked_source.hpp>
using seine::ChunkedSource;
#include <seine/handler/chunked_write.hpp>
using seine::ChunkedWriteHandler;
#include <seine/handler/connection_limit.hpp>
using seine::ConnectionLimit;
#include <seine/handler/hex_dump.hpp>
using seine::hex_dump;
#include <seine/handler/idle_state.hpp>
using seine::IdleState;
#include <seine/handler/subnet.hpp>
using seine::Subnet;
#include <seine/handler/ip_filter.hpp>
using seine::IpFilter;
#include <seine/handler/logging.hpp>
using seine::LoggingHandler;
#include <seine/handler/reply_queue.hpp>
using seine::ReplyQueue;
#include <seine/handler/timeout.hpp>
using seine::ReadTimeoutHandler;
#include <seine/handler/traffic_limiter.hpp>
using seine::TrafficLimiter;
#include <seine/handler/traffic_shaper.hpp>
using seine::TrafficShaper;
#include <seine/coro/stream_options.hpp>
using seine::StreamOptions;
#include <seine/coro/moved.hpp>
using seine::moved;
#include <seine/coro/task.hpp>
using seine::Task;
#include <seine/coro/stream.hpp>
using seine::Stream;
#include <seine/coro/connect.hpp>
using seine::connect_stream;
#include <seine/coro/deadline.hpp>
using seine::with_deadline;
#include <seine/coro/offload.hpp>
using seine::offload;
#include <seine/coro/queue.hpp>
using seine::Queue;
#include <seine/coro/serve.hpp>
using seine::serve;
#include <seine/coro/sleep.hpp>
using seine::sleep_for;
#include <seine/coro/spawn.hpp>
using seine::spawn;
#include <seine/coro/task_group.hpp>
using seine::TaskGroup;
#include <seine/testing/decoder_verifier.hpp>
using seine::Decoded;
#include <seine/testing/embedded_channel.hpp>
using seine::EmbeddedChannel;
#include <seine/testing/seeds.hpp>
using seine::SeededRandom;
#include <seine/testing/simulation_options.hpp>
using seine::SimulationOptions;
#include <seine/testing/simulation.hpp>
using seine::Simulation;
#include <seine/dns/resolver.hpp>
using DnsResolver = seine::dns::Resolver;
#include <seine/compress/format.hpp>
using CompressFormat = seine::compress::Format;
#include <seine/compress/compressor.hpp>
using CompressCompressor = seine::compress::Compressor;
#include <seine/compress/decompressor.hpp>
using CompressDecompressor = seine::compress::Decompressor;
#include <seine/compress/handlers.hpp>
using CompressCompressHandler = seine::compress::CompressHandler;
#include <seine/tls/context.hpp>
using TlsServerContext = seine::tls::ServerContext;
#include <seine/tls/handler.hpp>
using TlsStreamHandler = seine::tls::StreamHandler;
#include <seine/tls/alpn.hpp>
using TlsAlpnHandler = seine::tls::AlpnHandler;
#include <seine/http/text.hpp>
using HttpText = seine::http::Text;
#include <seine/http/headers.hpp>
using HttpHeaders = seine::http::Headers;
#include <seine/http/message.hpp>
using HttpVersion = seine::http::Version;
#include <seine/http/aggregator.hpp>
using seine::http::Aggregator;
#include <seine/http/limits.hpp>
using HttpLimits = seine::http::Limits;
#include <seine/http/client_codec.hpp>
using HttpClientCodec = seine::http::ClientCodec;
#include <seine/http/compression.hpp>
using seine::http::is_compressible;
#include <seine/http/cookie.hpp>
using HttpCookie = seine::http::Cookie;
#include <seine/http/date.hpp>
using seine::http::format_date;
#include <seine/http/decompression.hpp>
using HttpDecompressionOptions = seine::http::DecompressionOptions;
#include <seine/http/rules.hpp>
using seine::http::check_request;
#include <seine/http/serve.hpp>
using seine::http::serve;
#include <seine/http/server_codec.hpp>
using HttpServerCodec = seine::http::ServerCodec;
#include <seine/http/static_files.hpp>
using HttpStaticFiles = seine::http::StaticFiles;
#include <seine/http/url.hpp>
using HttpUrl = seine::http::Url;
#include <seine/websocket/message.hpp>
using WebsocketText = seine::websocket::Text;
#include <seine/websocket/options.hpp>
using WebsocketDeflateOptions = seine::websocket::DeflateOptions;
#include <seine/websocket/client.hpp>
using WebsocketClientHandler = seine::websocket::ClientHandler;
#include <seine/websocket/connect.hpp>
using seine::websocket::connect;
#include <seine/websocket/server.hpp>
using WebsocketServerHandler = seine::websocket::ServerHandler;
#include <seine/websocket/stream.hpp>
using WebsocketStream = seine::websocket::Stream;
#include <seine/http2/error.hpp>
using Http2ErrorCode = seine::http2::ErrorCode;
#include <seine/http2/connection.hpp>
using Http2ConnectionHandler = seine::http2::ConnectionHandler;
#include <seine/http2/client.hpp>
using Http2ClientHandler = seine::http2::ClientHandler;
#include <seine/http2/server.hpp>
using Http2ServerHandler = seine::http2::ServerHandler;
#include <seine/http_client/body_pipe.hpp>
using HttpBodyPipe = seine::http::BodyPipe;
#include <seine/http_client/client.hpp>
using HttpClient = seine::http::Client;
#include <seine/redis/command.hpp>
using RedisCommand = seine::redis::Command;
#include <seine/redis/value.hpp>
using RedisValue = seine::redis::Value;
#include <seine/redis/codec.hpp>
using RedisServerCodec = seine::redis::ServerCodec;

#include "check.hpp"

int main() { check(seine::Address::parse("127.0.0.1:80")); }
