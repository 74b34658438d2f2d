// The soak's server: every protocol in one process. It prints its ports. At SIGTERM it
// prints by how many KiB its heap has grown, and ends.

#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>

#include <seine/http/server_codec.hpp>
#include <seine/http2/server.hpp>
#include <seine/seine.hpp>
#include <seine/tls/handler.hpp>
#include <seine/websocket/server.hpp>

#include "buffer/pool.hpp"
#include "soak/program/protocol.hpp"

namespace soak {
namespace {

using namespace seine;

constexpr Duration short_timeout = std::chrono::seconds(1);

template <class T>
struct Echo final : InboundHandler<T> {
  void channel_read(Context& ctx, T message) override { ctx.write(std::move(message)); }
};

struct EchoBody final : InboundHandler<http::RequestHead, Bytes, http::End> {
  void channel_read(Context& ctx, http::RequestHead /*head*/) override {
    // Each new date would join the connection's HPACK table. That is bounded, but a connection that
    // is seldom used takes far longer than the warm-up to fill it.
    ctx.write(http::ResponseHead{.headers = {{"Date", "Thu, 01 Jan 2026 00:00:00 GMT"}}});
  }
  void channel_read(Context& ctx, Bytes piece) override { ctx.write(std::move(piece)); }
  void channel_read(Context& ctx, http::End /*end*/) override { ctx.write(http::End{}); }
};

Task<> echo_session(Stream<Bytes> peer) {
  while (auto frame = co_await peer.read()) co_await peer.write(std::move(*frame));
}

void add_handlers(Pipeline& p, Protocol protocol, Temper temper,
                  const tls::ServerContext& context) {
  tls::ServerHandlerOptions secure;
  http2::ServerOptions web;
  if (temper == Temper::impatient) {
    secure.handshake_timeout = web.http.head_timeout = web.http.send_timeout = short_timeout;
  }
  if (uses_tls(protocol)) p.add_last<tls::ServerHandler>(context, secure);
  if (protocol == Protocol::frames || protocol == Protocol::coroutine) {
    p.add_last<LengthFieldDecoder>();
    p.add_last<LengthFieldEncoder>();
    if (temper == Temper::impatient) p.add_last<ReadTimeoutHandler>(2 * short_timeout);
    if (protocol == Protocol::coroutine) return serve(p, echo_session);
    p.add_last<Echo<Bytes>>();
  } else if (protocol == Protocol::websocket) {
    p.add_last<http::ServerCodec>(web.http);
    p.add_last<websocket::ServerHandler>();
    p.add_last<Echo<websocket::Binary>>();
  } else {
    p.add_last<http2::Negotiator>([](Pipeline& inner) { inner.add_last<EchoBody>(); }, web);
  }
}

/// The KiB that are allocated, besides the loops' pools and receive rings.
long heap_in_use(const EventLoopGroup& loops) {
  const auto empty_pool = [] {
    // The first call marks what is unused, and the second frees it.
    detail::pool::trim();
    detail::pool::trim();
  };
  for (const EventLoop& loop : loops) loop.submit(empty_pool).get();
  const struct mallinfo2 heap = ::mallinfo2();
  return static_cast<long>(heap.uordblks + heap.hblkhd - loops.stats().ring_bytes) / 1024;
}

void run(Transport transport, const char* certificate, const char* key) {
  const tls::ServerContext context(
      {.certificate_file = certificate, .key_file = key, .alpn = {"h2", "http/1.1"}});
  EventLoopGroup loops({.size = 2, .loop = {.transport = transport}});
  std::string ports;
  for (std::size_t i = 0; i < listener_count; ++i) {
    const auto protocol = static_cast<Protocol>(i / 2);
    const auto temper = static_cast<Temper>(i % 2);
    ChannelOptions options{
        .socket = {.send_buffer = socket_buffer, .receive_buffer = socket_buffer}};
    if (temper == Temper::impatient) options.stall_timeout = short_timeout;
    const Channel listener =
        ServerBootstrap{}
            .group(loops)
            .child_options(options)
            .child_handler([=](Pipeline& p) { add_handlers(p, protocol, temper, context); })
            .bind("127.0.0.1", 0)
            .get();
    ports += std::to_string(listener.local_address().port()) + ' ';
  }
  // glibc keeps free pages, which would make the RSS the highest of all bursts so far. That creeps
  // up without any leak.
  loops[0].schedule_with_fixed_delay({}, std::chrono::seconds(1), [] { ::malloc_trim(0); });

  Promise<void> stop(loops[0]);
  const Future<void> stopped = stop.future();
  const Watch signals =
      loops[0].watch_signals({SIGTERM}, [stop = std::move(stop)](int) mutable { stop.try_set(); });
  const long heap_before = heap_in_use(loops);
  std::printf("%s(%s)\n", ports.c_str(), std::string(to_string(loops[0].transport())).c_str());
  std::fflush(stdout);
  stopped.get();
  std::printf("%ld", heap_in_use(loops) - heap_before);
}

}  // namespace
}  // namespace soak

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: soak_server TRANSPORT CERTIFICATE KEY");
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  soak::run(seine::parse_transport(argv[1]).value(), argv[2], argv[3]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "soak_server: %s\n", error.what());
  return 1;
}
