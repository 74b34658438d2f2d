// Contexts for the examples in the headers of tls, http, http2, http_client and websocket.

#include "context.hpp"

using namespace seine;

namespace tls_headers {
using Chat = SomeHandler;
using Echo = SomeHandler;
using OldChat = SomeHandler;
void show(const std::optional<tls::HandshakeComplete>& handshake);

void alpn_handler_example(Pipeline& pipeline, const tls::ServerContext& context) {
#include "snippets/seine/tls/alpn/AlpnHandler.inc"
}
void server_context_example() {
#include "snippets/seine/tls/context/ServerContext.inc"
}
void client_context_example() {
#include "snippets/seine/tls/context/ClientContext.inc"
}
void stream_handler_example(Context& ctx) {
#include "snippets/seine/tls/handler/StreamHandler.inc"
}
void server_handler_example(Pipeline& pipeline, const tls::ServerContext& context) {
#include "snippets/seine/tls/handler/ServerHandler.inc"
}
void client_handler_example(Pipeline& pipeline, const tls::ClientContext& context) {
#include "snippets/seine/tls/handler/ClientHandler.inc"
}
}  // namespace tls_headers

namespace http_headers {
using namespace seine::http;

using Application = SomeHandler;
void search(std::string_view words);

void aggregator_example(Pipeline& pipeline) {
#include "snippets/seine/http/aggregator/Aggregator.inc"
}
void client_codec_example(Pipeline& pipeline, const Channel& channel) {
#include "snippets/seine/http/client_codec/ClientCodec.inc"
}
void response_compressor_example(Pipeline& pipeline) {
#include "snippets/seine/http/compression/ResponseCompressor.inc"
}
void response_decompressor_example(Pipeline& pipeline) {
#include "snippets/seine/http/decompression/ResponseDecompressor.inc"
}
void request_decompressor_example(Pipeline& pipeline) {
#include "snippets/seine/http/decompression/RequestDecompressor.inc"
}
void set_cookie_example(ResponseHead& head, const std::string& token) {
#include "snippets/seine/http/cookie/SetCookie.inc"
}
void headers_example(const RequestHead& request) {
#include "snippets/seine/http/headers/Headers.inc"
}
void status_response_example(Context& ctx) {
#include "snippets/seine/http/message/status_response.inc"
}
void serve_example(Pipeline& pipeline) {
#include "snippets/seine/http/serve/serve.inc"
}
void server_codec_example(Pipeline& pipeline) {
#include "snippets/seine/http/server_codec/ServerCodec.inc"
}
void static_files_example(ServerBootstrap& bootstrap) {
#include "snippets/seine/http/static_files/StaticFiles.inc"
}
void text_example(RequestHead& head) {
#include "snippets/seine/http/text/Text.inc"
}
void url_example() {
#include "snippets/seine/http/url/Url.inc"
}
void query_example(RequestHead& head) {
#include "snippets/seine/http/url/Query.inc"
}
void body_pipe_example(Context& ctx, const Client& client, const std::string& url, Bytes piece) {
#include "snippets/seine/http_client/body_pipe/BodyPipe.inc"
}
void client_example(EventLoopGroup& loops, const std::string& url, FileRegion file) {
#include "snippets/seine/http_client/client/Client.inc"
}
}  // namespace http_headers

namespace http2_headers {
using Hello = SomeHandler;
using Reader = SomeHandler;
using Site = SomeHandler;
void send_again();

void client_handler_example(Pipeline& pipeline) {
#include "snippets/seine/http2/client/ClientHandler.inc"
}
void error_code_example(const Error& error) {
#include "snippets/seine/http2/error/ErrorCode.inc"
}
void server_handler_example(Pipeline& pipeline) {
#include "snippets/seine/http2/server/ServerHandler.inc"
}
void negotiator_example(Pipeline& pipeline, const tls::ServerContext& context) {
#include "snippets/seine/http2/server/Negotiator.inc"
}
}  // namespace http2_headers

namespace websocket_headers {
using websocket::Binary;
using websocket::Text;
using Chat = SomeHandler;
using Website = SomeHandler;

#include "snippets/seine/websocket/message/websocket.inc"
#include "snippets/seine/websocket/stream/Stream.inc"
void client_handler_example(Pipeline& p) {
#include "snippets/seine/websocket/client/ClientHandler.inc"
}
void connect_example(EventLoopGroup& loops) {
#include "snippets/seine/websocket/connect/connect.inc"
}
void server_handler_example(Pipeline& p) {
#include "snippets/seine/websocket/server/ServerHandler.inc"
}
Task<> connect_stream_example() {
#include "snippets/seine/websocket/stream/connect_stream.inc"
}
}  // namespace websocket_headers
