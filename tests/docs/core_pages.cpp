// Contexts for the snippets on the pages about the core.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <spdlog/logger.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cassert>
#include <cstring>
#include <map>

#include "context.hpp"

namespace readme {
#include "snippets/README/seine.2.inc"
}  // namespace readme

namespace buffers_page {
#include "snippets/buffers/buffers.inc"
#include "snippets/buffers/small-slices-of-large-blocks.inc"
}  // namespace buffers_page

namespace channels_page {
seine::Bytes query_database(const seine::Bytes& key);
#include "snippets/channels/work-that-blocks.inc"
}  // namespace channels_page

namespace codecs_page {
#include "snippets/codecs/codecs.inc"
#include "snippets/codecs/writing-your-own.inc"
void verify() {
#include "snippets/codecs/testing-a-decoder.inc"
}
}  // namespace codecs_page

namespace connecting_page {
using Client = SomeHandler;
void connect(seine::EventLoopGroup& loops) {
#include "snippets/connecting/addresses-and-connecting.inc"
}
void hook(seine::Bootstrap& bootstrap) {
#include "snippets/connecting/the-socket.inc"
}
}  // namespace connecting_page

namespace coroutines_page {
seine::Task<int> count(std::string host);
#include "snippets/coroutines/coroutines.inc"
#include "snippets/coroutines/groups.inc"
}  // namespace coroutines_page

namespace custom_channels_page {
#include "snippets/custom-channels/a-stream-of-a-connection.inc"
class Connection {
  void open(seine::Context& ctx, std::uint32_t id, const seine::Initializer& fill) {
#include "snippets/custom-channels/a-stream-of-a-connection.2.inc"
  }
  std::map<std::uint32_t, std::shared_ptr<Stream>> streams_;
};
}  // namespace custom_channels_page

namespace errors_page {
#include "snippets/errors/errors.inc"
#include "snippets/errors/comparing.inc"
}  // namespace errors_page

namespace files_page {
void send(seine::Context& ctx, const std::string& path) {
#include "snippets/files/sending-files.inc"
}
}  // namespace files_page

namespace groups_page {
#include "snippets/groups-and-links/groups.inc"
#include "snippets/groups-and-links/links.inc"
#include "snippets/groups-and-links/relays.inc"
}  // namespace groups_page

namespace handlers_page {
using namespace seine;
using Echo = SomeHandler;
void filter(ServerBootstrap& bootstrap, const IpFilter& proxies, const IpFilter& clients) {
#include "snippets/handlers/behind-the-proxy-protocol.inc"
}
}  // namespace handlers_page

namespace listeners_page {
void per_loop(const seine::Initializer& fill) {
#include "snippets/listeners/a-listener-per-loop.inc"
}
void activate(const seine::ServerBootstrap& bootstrap) {
#include "snippets/listeners/socket-activation.inc"
}
void hand_over(const seine::ServerBootstrap& bootstrap) {
#include "snippets/listeners/handing-over-to-a-new-process.inc"
}
}  // namespace listeners_page

namespace observability_page {
#include "snippets/observability/the-log.inc"
}  // namespace observability_page

namespace pools_page {
using namespace seine;
Future<void> log_in(const Channel& channel, const std::string& identity);
void in_steps(EventLoopGroup& loops, const Bootstrap& bootstrap) {
#include "snippets/pools/connecting-in-several-steps.inc"
}
void reconnect(EventLoopGroup& loops, const Bootstrap& bootstrap) {
#include "snippets/pools/reconnecting.inc"
}
}  // namespace pools_page

namespace proxy_protocol_page {
#include "snippets/proxy-protocol/behind-a-proxy.inc"
#include "snippets/proxy-protocol/in-front-of-an-upstream.inc"
}  // namespace proxy_protocol_page

namespace simulation_page {
#include "snippets/simulation/from-a-flaky-bug-to-its-replay.inc"
#include "snippets/simulation/from-a-flaky-bug-to-its-replay.2.inc"
void mend(SimulatedHost& client) {
#include "snippets/simulation/from-a-flaky-bug-to-its-replay.3.inc"
}
}  // namespace simulation_page

namespace streams_page {
using namespace std::chrono_literals;
seine::Bytes render(const seine::http::Request& request);
#include "snippets/streams/getting-one.inc"
#include "snippets/streams/http11-and-http2.inc"
}  // namespace streams_page

namespace tuning_page {
using codecs_page::Point;
#include "snippets/tuning/codecs.inc"
}  // namespace tuning_page

namespace udp_page {
void join(seine::DatagramBootstrap& bootstrap) {
#include "snippets/udp/multicast.inc"
}
}  // namespace udp_page

namespace unix_page {
void meet(const seine::ServerBootstrap& server_bootstrap, const seine::Bootstrap& bootstrap) {
#include "snippets/unix-and-local/unix-sockets-and-local-channels.inc"
}
struct OwnUserOnly : seine::Handler {
#include "snippets/unix-and-local/unix-sockets.inc"
};
void pass(seine::Context& ctx, seine::Descriptor file) {
#include "snippets/unix-and-local/passing-descriptors.inc"
}
void square(seine::EventLoopGroup& loops, const seine::Bootstrap& bootstrap) {
#include "snippets/unix-and-local/local-channels.inc"
}
}  // namespace unix_page
