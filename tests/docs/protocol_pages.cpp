// Contexts for the snippets on the pages about the protocols' libraries.

#include "context.hpp"

namespace compression_page {
#include "snippets/compression/without-a-channel.inc"
}  // namespace compression_page

namespace http_page {
using Reader = SomeHandler;
#include "snippets/http/http11.inc"
void ask(seine::Pipeline& p, const seine::Channel& channel) {
#include "snippets/http/the-clients-codec.inc"
}
}  // namespace http_page

namespace http_client_page {
namespace http = seine::http;
struct Disk {
  void write(seine::Bytes piece, seine::ReadPause pause);
};
void fetch() {
#include "snippets/http-client/the-http-client.inc"
}
void stream(const http::Client& client, const std::string& url, Disk& disk) {
#include "snippets/http-client/streaming.inc"
}
void pass_on(seine::Context& ctx, const http::Client& client, const http::RequestHead& head) {
  seine::Bytes piece;
  http::Headers trailers;
#include "snippets/http-client/passing-a-request-on.inc"
}
}  // namespace http_client_page

namespace http_content_page {
using namespace seine::http;
using Application = SomeHandler;
void serve_files(seine::ServerBootstrap& bootstrap) {
#include "snippets/http-content/http-content-urls-cookies-files-and-compression.inc"
}
void follow() {
#include "snippets/http-content/urls.inc"
}
void search(seine::Context& ctx, const Request& request) {
#include "snippets/http-content/queries-and-forms.inc"
}
void log_in(const Request& request, Response& response, std::string_view token) {
#include "snippets/http-content/cookies.inc"
}
}  // namespace http_content_page

namespace http2_page {
using http_page::Hello;
using Reader = SomeHandler;
void serve(seine::ServerBootstrap& bootstrap) {
#include "snippets/http2/http2.inc"
}
void ask(seine::Pipeline& pipeline) {
#include "snippets/http2/a-clients-connection.inc"
}
}  // namespace http2_page

namespace tls_page {
using namespace seine;
using Chat = SomeHandler;
using Echo = SomeHandler;
using OldChat = SomeHandler;
using Session = SomeHandler;
void secure(ServerBootstrap& server_bootstrap, Bootstrap& bootstrap) {
#include "snippets/tls/tls.inc"
}
void choose_protocol(Pipeline& p, const tls::ServerContext& server) {
#include "snippets/tls/alpn-and-plain-text-on-the-same-port.inc"
}
void choose_site(Pipeline& p, const std::vector<tls::ServerContext>& sites) {
#include "snippets/tls/a-context-for-each-server-name.inc"
}
void upgrade(Context& ctx, const Bytes& line, const tls::ServerContext& server) {
#include "snippets/tls/starttls.inc"
}
}  // namespace tls_page

namespace websocket_page {
namespace http = seine::http;
using Chat = SomeHandler;
using Website = SomeHandler;
bool is_known(std::optional<std::string_view> credentials);
#include "snippets/websocket/a-server.inc"
void authorize(ws::ServerOptions& options) {
#include "snippets/websocket/a-server.2.inc"
}
void chat(seine::EventLoopGroup& loops) {
#include "snippets/websocket/a-client.inc"
}
}  // namespace websocket_page
